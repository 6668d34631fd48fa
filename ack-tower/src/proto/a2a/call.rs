//! One request to an A2A endpoint, and the shape that its answer must have.

use http::Method;
use serde_json::{Value, json};

use super::fields::Fields;
use super::operation::Operation;
use super::{Dialect, Message};
use crate::proto::error::quoted;
use crate::proto::json::{self, Object};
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
    pub(crate) fn answer(&self, message: &Message) -> Value {
        self.wrap("message", message.to_json(self.dialect))
    }

    /// The JSON of an answer or event. `kind` is the payload's name in 1.0.
    pub(super) fn wrap(&self, kind: &'static str, payload: Value) -> Value {
        let result = match self.dialect {
            Dialect::JsonRpc03 => payload,
            _ => json::object([(kind, Some(payload))]).into(),
        };
        if !self.dialect.is_json_rpc() {
            return result;
        }
        let mut envelope = json!({"jsonrpc": "2.0", "id": self.id});
        envelope["result"] = result;
        envelope
    }

    /// The message, task or update in an answer or event, with its name in 1.0. `None` for an error.
    pub(crate) fn payload<'a>(
        &self,
        answer: &'a mut Value,
    ) -> Result<Option<(&'static str, &'a mut Object)>, &'static str> {
        const KINDS: [(&str, &str, &[&str]); 4] = [
            ("message", "message", &["message", "msg"]),
            ("task", "task", &["task"]),
            ("statusUpdate", "status-update", &["statusUpdate", "status_update"]),
            ("artifactUpdate", "artifact-update", &["artifactUpdate", "artifact_update"]),
        ];
        if is_error(answer) {
            return Ok(None);
        }
        let result =
            if self.dialect.is_json_rpc() { answer.get_mut("result") } else { Some(answer) };
        let result = result.and_then(Value::as_object_mut).ok_or("it has no result")?;
        let unknown = "its result is not a message, a task or an update";
        if self.dialect == Dialect::JsonRpc03 {
            let untagged = if result.contains_key("messageId") { "message" } else { "" };
            let tag = result.get("kind").and_then(Value::as_str).unwrap_or(untagged);
            let (kind, ..) =
                KINDS.into_iter().find(|(_, known, _)| *known == tag).ok_or(unknown)?;
            return Ok(Some((kind, result)));
        }
        let mut members = result.iter_mut().filter(|(_, value)| !value.is_null());
        let (Some((name, Value::Object(payload))), None) = (members.next(), members.next()) else {
            return Err(unknown);
        };
        let kind = KINDS.into_iter().find(|(.., names)| names.contains(&name.as_str()));
        Ok(Some((kind.ok_or(unknown)?.0, payload)))
    }
}

/// Whether an answer or event is an error, in JSON-RPC or in an HTTP+JSON stream.
pub(crate) fn is_error(answer: &Value) -> bool {
    let is_rest03_error = answer["code"].is_number() && answer["message"].is_string();
    !answer["error"].is_null() || is_rest03_error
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
    pub(crate) message: Option<Message>,
    /// The parameters, less the message.
    pub(crate) params: Object,
}

fn parse_json(body: &[u8]) -> Result<Value, Refusal> {
    json::parse(body).map_err(|error| {
        Refusal::new(Code::InvalidJson, format!("the body is not usable JSON: {error}"))
    })
}

impl Call {
    pub(crate) fn from_json_rpc(method: &Method, body: &[u8]) -> Result<Self, Refusal> {
        let invalid = |why: &str| Refusal::new(Code::InvalidRequest, why);
        if method != Method::POST {
            return Err(invalid("a JSON-RPC endpoint takes only POST"));
        }
        let Value::Object(mut envelope) = parse_json(body)? else {
            return Err(invalid("the body must be one JSON-RPC request; batches are not served"));
        };
        if envelope.remove("jsonrpc").is_none_or(|version| version != "2.0") {
            return Err(invalid("`jsonrpc` must be \"2.0\""));
        }
        let id = envelope.remove("id").filter(is_id);
        let id = id.ok_or_else(|| invalid("`id` must be a string or a number"))?;
        let Some(Value::String(method)) = envelope.remove("method") else {
            return Err(invalid("`method` must be a string"));
        };
        let params = envelope.remove("params").filter(|params| !params.is_null());
        Fields(envelope).finish("the request").map_err(|refusal| invalid(refusal.detail()))?;
        let (operation, dialect) = Operation::from_method(&method).ok_or_else(|| {
            Refusal::new(
                Code::UnknownOperation,
                format!("{} is not an A2A method", quoted(&method)),
            )
        })?;
        Self::new(Frame { dialect, streams: operation.streams(), id }, operation, params)
    }

    pub(crate) fn from_rest(
        frame: Frame,
        operation: Operation,
        body: &[u8],
    ) -> Result<Self, Refusal> {
        Self::new(frame, operation, (!body.is_empty()).then(|| parse_json(body)).transpose()?)
    }

    fn new(frame: Frame, operation: Operation, params: Option<Value>) -> Result<Self, Refusal> {
        let mut params = Fields::of(params.unwrap_or_else(|| json!({})), "the parameters")?;
        if !operation.sends_message() {
            return Ok(Self { frame, operation, message: None, params: params.0 });
        }
        let (_, message) = (params.take_named(&["message", "request"])?)
            .ok_or_else(|| Refusal::unreadable("the parameters have no `message`"))?;
        let message = Some(Message::from_json(message)?);
        let object = |object: Object| (!object.is_empty()).then(|| object.into());
        let known = json::object([
            ("configuration", object(params.object("configuration")?)),
            ("metadata", object(params.object("metadata")?)),
            ("tenant", params.text(&["tenant"])?.map(Value::from)),
        ]);
        params.finish("the parameters")?;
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
        self.body_around(self.message.as_ref().map(|message| message.to_json(self.frame.dialect)))
    }

    /// The same with this JSON as its message.
    pub(crate) fn body_around(&self, message: Option<Value>) -> Vec<u8> {
        let dialect = self.frame.dialect;
        let mut params = self.params.clone();
        params.extend(message.map(|message| ("message".to_owned(), message)));
        if !dialect.is_json_rpc() {
            return json::to_vec(&params.into());
        }
        let method = self.operation.method(dialect);
        let mut envelope = json!({"jsonrpc": "2.0", "id": self.frame.id, "method": method});
        envelope["params"] = params.into();
        json::to_vec(&envelope)
    }
}
