//! A2A from the caller's side.

mod connect;
mod conversation;
mod event;
mod link;
mod moved;
mod outgoing;
mod reader;
mod replies;
mod seal;

pub use connect::Connect;
pub use conversation::Conversation;
pub use event::{Answer, Event, EventStream};
pub(super) use outgoing::Outgoing;
pub(super) use replies::Replies;
pub(super) use seal::sealing;
