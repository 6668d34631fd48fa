//! One request to an A2A endpoint, and the shape that its answer must have.

use std::sync::Arc;

use http::Method;
use serde::Serialize;
use serde_json::Value;

use super::fields::Fields;
use super::operation::Operation;
use super::write::Written;
use super::{Dialect, Message};
use crate::proto::error::quoted;
use crate::proto::json::{self, Json, Named, Object, Tree};
use crate::proto::refusal::{Code, Refusal};

/// How the caller expects to be answered.
#[derive(Debug, Clone)]
pub(crate) struct Frame {
    pub(crate) dialect: Dialect,
    pub(crate) streams: bool,
    /// The JSON-RPC id, or null.
    pub(crate) id: Value,
}

impl Frame {
    /// The best guess for a JSON-RPC body that was refused, so that the caller sees why.
    pub(crate) fn guess(body: &[u8]) -> Self {
        let envelope: Value = serde_json::from_slice(body).unwrap_or_default();
        let known = envelope["method"].as_str().and_then(Operation::from_method);
        Self {
            dialect: known.map_or(Dialect::JsonRpc03, |(_, dialect)| dialect),
            streams: known.is_some_and(|(operation, _)| operation.streams()),
            id: envelope.get("id").filter(|id| is_id(id)).cloned().unwrap_or_default(),
        }
    }

    /// The JSON of an answer that is one message.
    pub(crate) fn answer(&self, message: &Message) -> Vec<u8> {
        self.wrap("message", Written(message, self.dialect))
    }

    /// The JSON of an answer or event. `kind` is the payload's name in 1.0.
    pub(super) fn wrap(&self, kind: &'static str, payload: impl Serialize) -> Vec<u8> {
        #[derive(Serialize)]
        struct Envelope<'a, T> {
            jsonrpc: &'a str,
            id: &'a Value,
            result: T,
        }
        let result = Named((self.dialect != Dialect::JsonRpc03).then_some(kind), payload);
        match self.dialect.is_json_rpc() {
            true => json::to_vec(&Envelope { jsonrpc: "2.0", id: &self.id, result }),
            false => json::to_vec(&result),
        }
    }

    /// The message, task or update in an answer or event, with its name in 1.0. `None` for an error.
    pub(crate) fn payload<'a>(
        &self,
        answer: Json<'a>,
    ) -> Result<Option<(&'static str, Json<'a>)>, &'static str> {
        const KINDS: [(&str, &str, &[&str]); 4] = [
            ("message", "message", &["message", "msg"]),
            ("task", "task", &["task"]),
            ("statusUpdate", "status-update", &["statusUpdate", "status_update"]),
            ("artifactUpdate", "artifact-update", &["artifactUpdate", "artifact_update"]),
        ];
        if is_error(answer) {
            return Ok(None);
        }
        let result = if self.dialect.is_json_rpc() { answer.get("result") } else { answer };
        if !result.is_object() {
            return Err("it has no result");
        }
        let unknown = "its result is not a message, a task or an update";
        if self.dialect == Dialect::JsonRpc03 {
            let untagged = if result.find("messageId").is_some() { "message" } else { "" };
            let tag = result.get("kind").as_str().unwrap_or(untagged);
            let (kind, ..) =
                KINDS.into_iter().find(|(_, known, _)| *known == tag).ok_or(unknown)?;
            return Ok(Some((kind, result)));
        }
        let mut members = result.members().filter(|(_, value)| !value.is_null());
        let only = members.next().filter(|(_, only)| only.is_object() && members.next().is_none());
        let (name, payload) = only.ok_or(unknown)?;
        let kind = KINDS.into_iter().find(|(.., names)| names.contains(&name));
        Ok(Some((kind.ok_or(unknown)?.0, payload)))
    }
}

/// Whether an answer or event is an error, in JSON-RPC or in an HTTP+JSON stream.
pub(crate) fn is_error(answer: Json<'_>) -> bool {
    let has_code = answer.get("code").as_number().is_some();
    !answer.get("error").is_null() || (has_code && answer.get("message").as_str().is_some())
}

fn is_id(id: &Value) -> bool {
    id.is_string() || id.is_number()
}

/// A request that has been read.
#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) frame: Frame,
    pub(crate) operation: Operation,
    /// Only a send has one.
    pub(crate) message: Option<Arc<Message>>,
    /// The parameters, less the message.
    pub(crate) params: Object,
}

fn parse_json(body: &[u8]) -> Result<Tree, Refusal> {
    Tree::parse(body).map_err(|error| {
        Refusal::new(Code::InvalidJson, format!("the body is not usable JSON: {error}"))
    })
}

impl Call {
    pub(crate) fn from_json_rpc(method: &Method, body: &[u8]) -> Result<Self, Refusal> {
        let invalid = |why: &str| Refusal::new(Code::InvalidRequest, why);
        if method != Method::POST {
            return Err(invalid("a JSON-RPC endpoint takes only POST"));
        }
        let tree = parse_json(body)?;
        let mut envelope = Fields::of(tree.root(), "the body").map_err(|_| {
            invalid("the body must be one JSON-RPC request; batches are not served")
        })?;
        if envelope.take("jsonrpc").and_then(Json::as_str) != Some("2.0") {
            return Err(invalid("`jsonrpc` must be \"2.0\""));
        }
        let id = envelope.take("id").map(Json::to_value).filter(is_id);
        let id = id.ok_or_else(|| invalid("`id` must be a string or a number"))?;
        let method = envelope.take("method").and_then(Json::as_str);
        let method = method.ok_or_else(|| invalid("`method` must be a string"))?;
        let params = envelope.take("params").and_then(Json::given);
        let (operation, dialect) = Operation::from_method(method).ok_or_else(|| {
            Refusal::new(Code::UnknownOperation, format!("{} is not an A2A method", quoted(method)))
        })?;
        Self::new(Frame { dialect, streams: operation.streams(), id }, operation, params)
    }

    pub(crate) fn from_rest(
        frame: Frame,
        operation: Operation,
        body: &[u8],
    ) -> Result<Self, Refusal> {
        let tree = (!body.is_empty()).then(|| parse_json(body)).transpose()?;
        Self::new(frame, operation, tree.as_ref().map(Tree::root))
    }

    fn new(frame: Frame, operation: Operation, params: Option<Json<'_>>) -> Result<Self, Refusal> {
        let mut params = params
            .map(|params| Fields::of(params, "the parameters"))
            .transpose()?
            .unwrap_or_default();
        if !operation.sends_message() {
            return Ok(Self { frame, operation, message: None, params: params.rest() });
        }
        let (_, message) = (params.take_named(&["message", "request"])?)
            .ok_or_else(|| Refusal::unreadable("the parameters have no `message`"))?;
        let message = Some(Arc::new(Message::read(message)?));
        let object = |object: Object| (!object.is_empty()).then(|| object.into());
        let known = json::object([
            ("configuration", object(params.object("configuration")?)),
            ("metadata", object(params.object("metadata")?)),
            ("tenant", params.text(&["tenant"])?.map(Value::from)),
        ]);
        // A2A says to ignore other members. None is handed on, since no signature covers it.
        Ok(Self { frame, operation, message, params: known })
    }

    /// Whether the call names a webhook, which no message signature covers.
    pub(crate) fn sets_webhook(&self) -> bool {
        let settings = self.params.get("configuration").and_then(Value::as_object);
        settings
            .into_iter()
            .flatten()
            .any(|(name, value)| !value.is_null() && name.to_uppercase().contains("PUSH"))
    }

    /// The call in its dialect's clean form. A server that gets this cannot read anything else
    /// into it than was checked.
    pub(crate) fn to_body(&self) -> Vec<u8> {
        self.body_around(
            self.message.as_deref().map(|message| Written(message, self.frame.dialect)),
        )
    }

    /// The same with this JSON as its message.
    pub(crate) fn body_around(&self, message: Option<impl Serialize>) -> Vec<u8> {
        #[derive(Serialize)]
        struct Params<'a, T> {
            #[serde(skip_serializing_if = "Option::is_none")]
            message: Option<T>,
            #[serde(flatten)]
            rest: &'a Object,
        }
        #[derive(Serialize)]
        struct Envelope<'a, T> {
            jsonrpc: &'a str,
            id: &'a Value,
            method: &'a str,
            params: T,
        }
        let (Frame { dialect, id, .. }, params) =
            (&self.frame, Params { message, rest: &self.params });
        if !dialect.is_json_rpc() {
            return json::to_vec(&params);
        }
        let method = self.operation.method(*dialect);
        json::to_vec(&Envelope { jsonrpc: "2.0", id, method, params })
    }
}
