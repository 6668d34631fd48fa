//! All of the identity checks as one layer.

use std::sync::Arc;

use http::Response;
use http::request::Parts;

use super::proof::Prover;
use super::signing::Signing;
use super::{Bots, Trust, handshake};
use crate::gate::{Entry, Guard, service};
use crate::{Agent, Body, Refusal};

/// Lets in only callers that prove their DID and are trusted, each proof once.
///
/// At an A2A endpoint the proof is a handshake and then a signature in each message, and replies
/// are signed. Everywhere else it is an RFC 9421 signature on the request. Handlers get a
/// [`VerifiedPeer`](super::VerifiedPeer).
///
/// Put it outside the policy and payment layers, and inside a `CorsLayer` or a compression layer.
/// A second identity layer further in reuses this one's result, and applies its own trust.
///
/// ```
/// # use ack_tower::{AckIdLayer, Agent, Trust};
/// # let folder = tempfile::tempdir()?;
/// let agent = Agent::open("https://api.example.com", &folder)?;
/// let layer = AckIdLayer::new(&agent, Trust::issuers(["did:web:id.example.com"])?).a2a("/a2a");
/// # Ok::<(), ack_tower::BoxError>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct AckIdLayer {
    pub(crate) guard: Arc<AllChecks>,
}

#[derive(Debug, Clone)]
pub(crate) struct AllChecks(Prover);

/// The constructor and the options of a layer whose guard wraps a [`Prover`].
macro_rules! options {
    ($layer:ident, $guard:ident) => {
        impl $layer {
            /// Checks callers for `agent`, and serves those that `trust` allows.
            pub fn new(agent: &Agent, trust: Trust) -> Self {
                Self { guard: Arc::new($guard(Prover::new(agent, trust))) }
            }

            /// Declares an A2A JSON-RPC endpoint, for 0.3 and 1.0. The path must match exactly,
            /// either as the client sends it or as a nested router sees it.
            pub fn a2a(self, path: &str) -> Self {
                self.with(|prover| prover.endpoints.add_json_rpc(path))
            }

            /// Declares an A2A HTTP+JSON endpoint, for 0.3 and 1.0. Under `prefix`, every path
            /// that is not an A2A operation is refused.
            pub fn a2a_rest(self, prefix: &str) -> Self {
                self.with(|prover| prover.endpoints.add_rest(prefix))
            }

            /// Also serves callers that show no proof. A wrong proof is still refused, but for a
            /// Web Bot Auth signature, which bots send unasked.
            pub fn optional(self) -> Self {
                self.with(|prover| prover.is_optional = true)
            }

            /// Also serves these bots, on a signature by the Web Bot Auth draft. Handlers get a
            /// [`VerifiedBot`](super::VerifiedBot), and no [`VerifiedPeer`](super::VerifiedPeer).
            /// It does not hold at A2A endpoints.
            pub fn web_bot_auth(self, bots: Bots) -> Self {
                self.with(|prover| prover.bots = Some(bots))
            }

            /// Accepts A2A messages that name no recipient, as the TypeScript SDK 0.11 writes
            /// them. Any other agent that such a message was sent to can then send it here, once.
            pub fn allow_unaddressed(self) -> Self {
                self.with(|prover| prover.allows_unaddressed = true)
            }

            /// Serves gRPC calls on a signature that covers their headers and not their messages,
            /// which stream. Refusals are then a `grpc-status`.
            pub fn grpc_headers_only(self) -> Self {
                self.with(|prover| prover.allows_grpc = true)
            }

            /// Signs the response to each signed request, by RFC 9421. The signature covers the
            /// body if its size is known and within the limit, and otherwise the head alone.
            pub fn sign_responses(self) -> Self {
                self.with(|prover| prover.signs_responses = true)
            }

            fn with(mut self, set: impl FnOnce(&mut Prover)) -> Self {
                set(&mut Arc::make_mut(&mut self.guard).0);
                self
            }
        }
    };
}

pub(super) use options;

options!(AckIdLayer, AllChecks);
service!(AckIdLayer, AckId, AllChecks);

impl Guard for AllChecks {
    const NAME: &'static str = "id";
    type Ticket = Signing;

    async fn enter(
        &self,
        head: &mut Parts,
        body: &mut Body,
    ) -> Result<Entry<Self::Ticket>, Refusal> {
        let fresh = self.0.prove(head, body).await?.spend(head).await?;
        handshake::admit(fresh, head).await
    }

    async fn leave(&self, signing: Self::Ticket, response: Response<Body>) -> Response<Body> {
        signing.finish(response).await
    }
}
