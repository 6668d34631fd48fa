//! A call of a tool in the Model Context Protocol.

use super::json::{self, Object, Tree};
use super::refusal::{Code, Refusal};

/// The members of any JSON-RPC message. Some servers would read `Method` as `method`.
const ENVELOPE: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];

/// A `tools/call` request.
pub(crate) struct ToolCall {
    pub(crate) name: String,
    /// The parameters, less `_meta`.
    pub(crate) params: Object,
    /// What clients add to each attempt, such as a progress token or a payment.
    pub(crate) meta: Object,
}

impl ToolCall {
    /// `None` for an empty body and for any other JSON-RPC message. A body in which another reader
    /// might find a tool call is refused.
    pub(crate) fn read(body: &[u8]) -> Result<Option<Self>, Refusal> {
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
        let (Some(name), 1) = (params.get("name").as_str(), names.count()) else {
            return invalid("a tool call must have one `name`");
        };
        Ok(Some(Self {
            name: name.to_owned(),
            params: json::object_of(params.members().filter(|(name, _)| *name != "_meta")),
            meta: params.get("_meta").to_object(),
        }))
    }
}
