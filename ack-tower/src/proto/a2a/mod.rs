//! Messages of Agent2Agent (A2A), a protocol in which agents exchange messages and tasks.
//!
//! A2A has two versions in use, and each can travel as JSON-RPC or as plain HTTP with JSON. These
//! four forms are its dialects. A [`Message`] is read from any [`Dialect`] and written in any, so a
//! handler need not know which one its caller speaks.
//!
//! ```
//! use ack_tower::proto::a2a::{Dialect, Message};
//!
//! let sent = Message::user().with_text("What is my balance?").to_json(Dialect::JsonRpc03);
//! let question = Message::from_json(sent)?;
//! assert_eq!(question.text(), "What is my balance?");
//!
//! let answer = question.reply().with_text("12 USD");
//! assert_eq!(answer.to_json(Dialect::JsonRpc1)["role"], "ROLE_AGENT");
//! # Ok::<(), ack_tower::Refusal>(())
//! ```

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
