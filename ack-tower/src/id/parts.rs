//! The three identity checks as layers of their own.

use std::sync::Arc;

use http::Response;
use http::request::Parts;
use tracing::Span;

use super::caller::Caller;
use super::layer::options;
use super::proof::Prover;
use super::replay::Fresh;
use super::signing::Signing;
use super::{Bots, Trust, handshake};
use crate::gate::{Entry, Guard, service};
use crate::{Agent, Body, Code, Refusal};

/// The first part of [`AckIdLayer`](super::AckIdLayer): checks a proof's signature and claims,
/// and whether its signer is trusted. It writes nothing to the store.
///
/// ```
/// # use ack_tower::{Agent, Trust};
/// # use ack_tower::id::{HandshakeLayer, ProofLayer, ReplayLayer};
/// # let folder = tempfile::tempdir()?;
/// # let agent = Agent::open("https://api.example.com", &folder)?;
/// // A tuple of layers is a layer, with the first outermost.
/// let stack = (ProofLayer::new(&agent, Trust::any()), ReplayLayer::new(), HandshakeLayer::new());
/// # Ok::<(), ack_tower::BoxError>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct ProofLayer {
    guard: Arc<ProofCheck>,
}

/// The second part of [`AckIdLayer`](super::AckIdLayer): lets each proof through once. It goes
/// inside a [`ProofLayer`], whose agent it uses.
///
/// [`ProofLayer`] has an example.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ReplayLayer {
    guard: Arc<ReplayCheck>,
}

/// The last part of [`AckIdLayer`](super::AckIdLayer): answers handshakes, admits callers and
/// signs replies. It goes inside a [`ReplayLayer`].
///
/// [`ProofLayer`] has an example.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct HandshakeLayer {
    guard: Arc<Admission>,
}

impl ReplayLayer {
    /// Makes the layer, which takes its agent from the [`ProofLayer`] further out.
    pub fn new() -> Self {
        Self::default()
    }
}

impl HandshakeLayer {
    /// Makes the layer, which admits the callers that the two layers further out have checked.
    pub fn new() -> Self {
        Self::default()
    }
}

options!(ProofLayer, ProofCheck);
service!(ProofLayer, Proof, ProofCheck);
service!(ReplayLayer, Replay, ReplayCheck);
service!(HandshakeLayer, Handshake, Admission);

/// Takes what the part before left in the request's extensions.
fn handed_on<T: Send + Sync + 'static>(head: &mut Parts) -> Result<T, Refusal> {
    head.extensions.remove().ok_or_else(|| {
        let detail = "the identity layers are incomplete: stack `ProofLayer`, `ReplayLayer` and \
                      `HandshakeLayer`, the first outermost, or use `AckIdLayer`";
        Refusal::new(Code::Misconfigured, detail)
    })
}

#[derive(Debug, Clone)]
struct ProofCheck(Prover);

impl Guard for ProofCheck {
    const NAME: &'static str = "proof";
    type Ticket = ();

    async fn enter(&self, head: &mut Parts, body: &mut Body) -> Result<Entry<()>, Refusal> {
        let caller = self.0.prove(head, body).await?;
        head.extensions.insert(caller);
        Ok(Entry::Pass((), Span::none()))
    }
}

#[derive(Debug, Default)]
struct ReplayCheck;

impl Guard for ReplayCheck {
    const NAME: &'static str = "replay";
    type Ticket = ();

    async fn enter(&self, head: &mut Parts, _: &mut Body) -> Result<Entry<()>, Refusal> {
        let fresh = handed_on::<Caller>(head)?.spend(head).await?;
        head.extensions.insert(fresh);
        Ok(Entry::Pass((), Span::none()))
    }
}

#[derive(Debug, Default)]
struct Admission;

impl Guard for Admission {
    const NAME: &'static str = "handshake";
    type Ticket = Signing;

    async fn enter(&self, head: &mut Parts, _: &mut Body) -> Result<Entry<Self::Ticket>, Refusal> {
        handshake::admit(handed_on::<Fresh>(head)?, head).await
    }

    async fn leave(&self, signing: Self::Ticket, response: Response<Body>) -> Response<Body> {
        signing.finish(response).await
    }
}
