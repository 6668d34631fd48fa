//! Finds out who is calling a service, and who owns the caller.
//!
//! A caller signs each request with its key, and names itself by a DID, from which the public key
//! can be looked up. [`AckIdLayer`] checks the signature, accepts it only once, and gives the
//! handler a [`VerifiedPeer`]. This protocol is ACK-ID.
//!
//! A DID costs nothing to make, so a signature says only that this is the same caller as before.
//! [`Trust`] says who may call: anybody who signs, listed DIDs, or agents with a credential, in
//! which an identity provider that you trust names their owner.
//!
//! # Example
//!
//! ```
//! use ack_tower::{AckIdLayer, Agent, Body, Refusal, Trust, VerifiedPeer};
//! use http::{Request, Response};
//! use tower::{ServiceBuilder, ServiceExt};
//! # use ack_tower::proto::{Algorithm, PrivateKey};
//!
//! async fn hello(request: Request<Body>) -> Result<Response<Body>, Refusal> {
//!     let peer = VerifiedPeer::from_extensions(request.extensions())?;
//!     Ok(Response::new(Body::from(format!("Hello, {}", peer.did()))))
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), ack_tower::BoxError> {
//! # let new_key = || PrivateKey::generate(Algorithm::EdDsa);
//! let server = Agent::builder(new_key()?).origin("https://api.example.com").build()?;
//! let app = ServiceBuilder::new().layer(AckIdLayer::new(&server, Trust::any())).service_fn(hello);
//!
//! let mut request = Request::get("https://api.example.com/hello").body(String::new())?;
//! assert_eq!(app.clone().oneshot(request.clone()).await?.status(), 401);
//!
//! let caller = Agent::builder(new_key()?).build()?;
//! caller.sign_request(&mut request).await?;
//! assert_eq!(app.clone().oneshot(request.clone()).await?.status(), 200);
//!
//! // Whoever has copied the signed request cannot send it again.
//! assert_eq!(app.oneshot(request).await?.status(), 401);
//! # Ok(()) }
//! ```
//!
//! # The parts of the layer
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
