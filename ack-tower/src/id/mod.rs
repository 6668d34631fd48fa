//! ACK-ID at the server: who is calling, and who owns the caller.
//!
//! [`AckIdLayer`] is all that most services need. It runs [`ProofLayer`], [`ReplayLayer`] and
//! [`HandshakeLayer`], which can also be stacked by hand, in that order, to put other layers
//! between them. Only the last one yields a [`VerifiedPeer`].

mod bot;
mod caller;
mod handshake;
mod layer;
mod marks;
mod message;
mod parts;
mod peer;
mod proof;
mod replay;
mod request_signature;
mod session;
mod signing;
mod strangers;
#[cfg(test)]
mod tests;
mod trust;

pub use bot::{Bots, VerifiedBot};
pub(crate) use layer::AllChecks;
pub use layer::{AckId, AckIdLayer};
pub(crate) use marks::mark_once;
pub use message::{Reply, VerifiedMessage};
pub use parts::{Handshake, HandshakeLayer, Proof, ProofLayer, Replay, ReplayLayer};
pub use peer::VerifiedPeer;
pub(crate) use request_signature::accept_signatures_without_nonce;
pub(crate) use signing::Signing;
pub(crate) use strangers::{Customers, Strangers};
pub use trust::Trust;
