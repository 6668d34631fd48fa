//! A call of a tool in the Model Context Protocol.

use super::json::{self, Json, Object, Tree};
use super::refusal::{Code, Refusal};

/// The members of any JSON-RPC message. Some servers would read `Method` as `method`.
const ENVELOPE: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];

/// A `tools/call` request.
pub(crate) struct ToolCall {
    /// The parameters, less `_meta`.
    pub(crate) params: Object,
    /// What clients add to each attempt, such as a progress token or a payment.
    pub(crate) meta: Object,
}

impl ToolCall {
    /// `None` for an empty body and for any other JSON-RPC message. A body in which another reader
    /// might find a tool call is refused.
    pub(crate) fn read(body: &[u8]) -> Result<Option<Self>, Refusal> {
        with_params(body, |params| Self {
            params: json::object_of(params.members().filter(|(name, _)| *name != "_meta")),
            meta: params.get("_meta").to_object(),
        })
    }

    /// The same, for the tool's name alone.
    pub(crate) fn name_in(body: &[u8]) -> Result<Option<String>, Refusal> {
        with_params(body, |params| params.get("name").as_str().unwrap_or_default().to_owned())
    }
}

fn with_params<T>(body: &[u8], read: impl FnOnce(Json<'_>) -> T) -> Result<Option<T>, Refusal> {
    if body.is_empty() {
        return Ok(None);
    }
    let invalid = |why: &str| Err(Refusal::new(Code::InvalidRequest, why));
    let tree = Tree::parse(body).map_err(|error| {
        Refusal::new(Code::InvalidJson, format!("the body is not usable JSON: {error}"))
    })?;
    let (message, params) = (tree.root(), tree.root().get("params"));
    if !message.is_object() || message.members().any(|(name, _)| !ENVELOPE.contains(&name)) {
        return invalid("the body must be one JSON-RPC message; batches are not served");
    }
    if message.get("method").as_str() != Some("tools/call") {
        return Ok(None);
    }
    let names = params.members().filter(|(name, _)| name.eq_ignore_ascii_case("name"));
    if params.get("name").as_str().is_none() || names.count() != 1 {
        return invalid("a tool call must have one `name`");
    }
    Ok(Some(read(params)))
}
