//! A2A messages and calls, in the dialects that real clients speak.

pub(crate) mod call;
mod fields;
mod message;
pub(crate) mod operation;
mod part;
pub(crate) mod progress;
pub mod sse;
pub(crate) mod tokens;
mod write;

pub use message::{Message, Role};
pub use part::{Content, Part};

/// A way of writing A2A as JSON.
///
/// ```
/// # use ack_tower::proto::a2a::{Dialect, Message};
/// assert_eq!(Message::user().to_json(Dialect::JsonRpc03)["role"], "user");
/// assert_eq!(Message::user().to_json(Dialect::Rest1)["role"], "ROLE_USER");
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// A2A 0.3 over JSON-RPC.
    JsonRpc03,
    /// A2A 0.3 over HTTP+JSON, which is the JSON form of its protobuf.
    Rest03,
    /// A2A 1.0 over JSON-RPC.
    JsonRpc1,
    /// A2A 1.0 over HTTP+JSON.
    Rest1,
}

impl Dialect {
    /// Whether calls and results travel in JSON-RPC envelopes.
    pub fn is_json_rpc(self) -> bool {
        matches!(self, Self::JsonRpc03 | Self::JsonRpc1)
    }
}
