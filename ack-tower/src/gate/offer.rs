//! The answer that asks for payment.

use http::HeaderMap;
use serde_json::Value;

use crate::proto::json::Object;

/// What the ways to pay put into one 402. Each adds its part, and leaves the others' alone.
#[derive(Default)]
pub(crate) struct Offer {
    /// Members of the JSON body. An A2A message gets them as a data part.
    pub(crate) body: Object,
    /// Use `append`, since several ways can share a header.
    pub(crate) headers: HeaderMap,
    /// The body's media type, if it is not `application/json`.
    pub(crate) media_type: Option<&'static str>,
    /// What an MCP tool call gets in a 200, in place of the 402.
    pub(crate) to_tool_call: Option<ToolAnswer>,
}

/// A JSON-RPC answer without its envelope.
#[cfg_attr(not(all(feature = "x402", feature = "mpp")), allow(dead_code))]
pub(crate) enum ToolAnswer {
    Result(Value),
    Error(Value),
}
