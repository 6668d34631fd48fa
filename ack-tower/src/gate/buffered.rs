//! A call with its whole body: what it asks for, what rides along with it, and how to answer it.

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_ENCODING, CONTENT_LENGTH, ETAG};
use http::request::Parts;
use http::{HeaderValue, Method, Response, StatusCode};
use serde_json::{Value, json};

use super::call::Call;
use super::framing::whole;
use super::granted::Granted;
use super::offer::{Offer, ToolAnswer};
use super::served::ErrorForm;
use crate::Body;
use crate::body::events::{self, Events};
use crate::body::{Peeked, Reader, has_type};
use crate::proto::a2a::tokens::{PAYMENT_KEY, PAYMENT_REQUIRED, PAYMENT_STATUS};
use crate::proto::headers::CONTENT_DIGEST;
use crate::proto::json::{self, Object, splice};
use crate::proto::mcp::ToolCall;
use crate::proto::quote;

/// What a tool call may hold beside its name and arguments, and still be no more than those.
const ENVELOPE_BYTES: usize = 256;

/// A call that can be priced and paid for.
pub(crate) struct BufferedCall {
    call: Call,
    pub(crate) method: Method,
    /// The URL that the caller meant.
    pub(crate) target: String,
    pub(crate) body: Bytes,
    /// Names exactly this request, or a message by its parts.
    pub(crate) resource: String,
    pub(crate) error_form: ErrorForm,
    pub(crate) granted: Granted,
    /// An MCP tool call, and its name whatever its id.
    tool: Option<(ToolCall, String)>,
}

impl BufferedCall {
    pub(crate) fn new(reader: &Reader, head: &mut Parts, target: String, body: Bytes) -> Self {
        let (call, method) = (Call::of(&head.extensions), head.method.clone());
        let (error_form, tenant) = match &call {
            Call::Json(call) => (ErrorForm::A2a, call.params.get("tenant")),
            _ => (ErrorForm::of_request(&body), None),
        };
        let resource = match call.message() {
            Some(message) => quote::message_resource(&target, tenant, message),
            None => quote::http_resource(&method, &target, &body),
        };
        // One that cannot be read as a tool call stays bound to its exact body.
        let is_readable = error_form == ErrorForm::JsonRpc
            && reader.admit_tree(json::weight(&body), &mut head.extensions).is_ok();
        let tool = is_readable.then(|| ToolCall::read(&body).ok().flatten()).flatten();
        let tool = tool.map(|tool| {
            let name = quote::tool_resource(&method, &target, &tool);
            (tool, name)
        });
        let granted = Granted::of(&head.extensions);
        Self { call, method, target, body, resource, error_form, granted, tool }
    }

    /// Names an MCP tool call by its name and arguments.
    pub(crate) fn tool_resource(&self) -> Option<&str> {
        Some(&self.tool.as_ref()?.1)
    }

    /// Names the call so that each attempt at it has the same name.
    pub(crate) fn name(&self) -> &str {
        self.tool_resource().unwrap_or(&self.resource)
    }

    /// Whether the body holds little more than [`name`](Self::name) stands for.
    pub(crate) fn is_all_named(&self) -> bool {
        let named = |tool: &ToolCall| json::to_vec(&tool.params).len() + ENVELOPE_BYTES;
        self.tool.as_ref().is_none_or(|(tool, _)| self.body.len() <= named(tool))
    }

    /// Calls with one name and one form can share an answer.
    pub(crate) fn answer_form(&self) -> String {
        match &self.call {
            Call::Json(call) => format!("{:?} {}", call.frame.dialect, call.frame.streams),
            _ => String::new(),
        }
    }

    /// Whether an offer reaches the caller as a message, which only ACK's clients read.
    #[cfg_attr(not(any(feature = "x402", feature = "mpp")), allow(dead_code))]
    pub(crate) fn is_message(&self) -> bool {
        self.call.message().is_some()
    }

    /// A member of a tool call's `_meta`.
    #[cfg_attr(not(any(feature = "x402", feature = "mpp")), allow(dead_code))]
    pub(crate) fn tool_meta(&self, name: &str) -> Option<&Value> {
        json::member(&self.tool.as_ref()?.0.meta, name)
    }

    /// The receipt that a message brings.
    pub(crate) fn receipt(&self) -> Option<&Value> {
        self.call.receipt()
    }

    /// The idempotency key that a message brings.
    pub(crate) fn key(&self) -> Option<&Value> {
        json::member(self.call.message()?.metadata(), PAYMENT_KEY)
    }

    /// The 402, or its form in the call's transport.
    pub(crate) fn ask(&self, offer: Offer) -> Response<Body> {
        let Offer { body, headers, media_type, to_tool_call } = offer;
        let to_tool_call = to_tool_call.filter(|_| self.tool.is_some());
        let mut response = match (&self.call, self.call.message(), to_tool_call) {
            (Call::Json(call), Some(message), _) => {
                let reply = message.reply().with_data(Value::Object(body));
                let reply = reply.with_metadata(PAYMENT_STATUS, PAYMENT_REQUIRED);
                call.frame.respond(call.frame.answer(&reply))
            }
            (.., Some(answer)) => {
                let answer = json::to_vec(&match answer {
                    ToolAnswer::Result(result) => json!({"jsonrpc": "2.0", "result": result}),
                    ToolAnswer::Error(error) => json!({"jsonrpc": "2.0", "error": error}),
                });
                let id = self.id().unwrap_or(b"null");
                whole("application/json", splice::with(&answer, &["id"], id).unwrap_or(answer))
            }
            _ => {
                let media_type = media_type.unwrap_or("application/json");
                let mut response = whole(media_type, json::to_vec(&body));
                *response.status_mut() = StatusCode::PAYMENT_REQUIRED;
                response
            }
        };
        response.headers_mut().extend(headers);
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        response
    }

    fn id(&self) -> Option<&[u8]> {
        let is_json_rpc = match &self.call {
            Call::Json(call) => call.frame.dialect.is_json_rpc(),
            _ => self.tool.is_some(),
        };
        splice::member(&self.body, "id").filter(|_| is_json_rpc)
    }

    /// Makes the answer to an earlier attempt an answer to this one, which has a new JSON-RPC id.
    pub(crate) async fn readdress(&self, response: Response<Body>, max: usize) -> Response<Body> {
        let Some(id) = self.id().map(<[u8]>::to_vec) else { return response };
        let is_answer = |json: &[u8]| {
            splice::member(json, "id").is_some() && splice::member(json, "method").is_none()
        };
        let edit = move |json: &[u8]| splice::with(json, &["id"], &id).filter(|_| is_answer(json));
        edit_answers(response, max, edit).await
    }

    /// Adds members to the `_meta` of a tool's result.
    pub(crate) async fn add_tool_meta(
        &self,
        response: Response<Body>,
        max: usize,
        members: Object,
    ) -> Response<Body> {
        if self.tool.is_none() || members.is_empty() {
            return response;
        }
        let edit = move |json: &[u8]| {
            splice::member(json, "result")?;
            members.iter().try_fold(json.to_vec(), |json, (name, value)| {
                splice::with(&json, &["result", "_meta", name], &json::to_vec(value))
            })
        };
        edit_answers(response, max, edit).await
    }
}

/// Applies `edit` to a JSON body or to each event, each of up to `max` bytes. `None` leaves it be.
async fn edit_answers(
    response: Response<Body>,
    max: usize,
    edit: impl Fn(&[u8]) -> Option<Vec<u8>> + Send + 'static,
) -> Response<Body> {
    if response.headers().get(CONTENT_ENCODING).is_some_and(|coding| coding != "identity") {
        return response;
    }
    let (mut head, body) = response.into_parts();
    for name in [CONTENT_LENGTH, CONTENT_DIGEST, ETAG] {
        head.headers.remove(name);
    }
    if !has_type(&head.headers, events::MEDIA_TYPE) {
        let body = match body.peek(max).await {
            Peeked::Whole(json) => edit(&json).map_or(json, Bytes::from).into(),
            Peeked::Other(body) => body,
        };
        return Response::from_parts(head, body);
    }
    Response::from_parts(
        head,
        Events::new(body, max).edited(move |data| edit(&data).unwrap_or(data)),
    )
}
