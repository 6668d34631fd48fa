//! The layer that asks for a grant.

use std::sync::Arc;
use std::time::Duration;

use http::request::Parts;
use tower_layer::Layer;
use tracing::Span;

use super::Owners;
use super::check::{GrantGuard, Spending};
use super::rules::Rules;
use crate::gate::granted::Granted;
use crate::gate::{Entry, Guard, service};
use crate::id::accept_signatures_without_nonce;
use crate::proto::grant::Constraint;
use crate::{AckIdLayer, Agent, Body, Refusal, Trust};

/// Serves only agents that show a grant from a pinned owner, with the route's scope. Handlers get
/// a [`VerifiedGrant`](super::VerifiedGrant) and a [`VerifiedPeer`](crate::VerifiedPeer).
///
/// Put it outside the policy and payment layers. Inside an [`AckIdLayer`] it uses that layer's
/// caller. With none further out it verifies the caller itself, after the grant, so that a bad
/// grant costs no fetch and no write at all.
///
/// The [module](super) shows a whole call.
///
/// ```
/// # use ack_tower::{Agent, proto::{Algorithm, PrivateKey}};
/// # use ack_tower::grant::{GrantLayer, Owner, Owners};
/// # let folder = tempfile::tempdir()?;
/// # let acmes_key = PrivateKey::generate(Algorithm::EdDsa)?.public_key().clone();
/// let agent = Agent::open("https://shop.example", &folder)?;
/// let owners = Owners::new();
/// owners.pin(Owner::new("did:web:acme.example".parse()?, acmes_key)?);
/// let layer = GrantLayer::new(&agent, &owners).scope("orders:create");
/// # Ok::<(), ack_tower::BoxError>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct GrantLayer {
    guard: Arc<GrantGuard>,
}

impl GrantLayer {
    /// Takes grants to `agent` from `owners`. It needs a [`scope`](Self::scope).
    ///
    /// As the draft of grants wants, the agent's identity layers accept request signatures without
    /// a `nonce` from now on, each once.
    pub fn new(agent: &Agent, owners: &Owners) -> Self {
        accept_signatures_without_nonce(agent);
        let (rules, identity) = (Rules::new(agent, owners), AckIdLayer::new(agent, Trust::any()));
        let (identity, spending) = (identity.guard, Spending::Never);
        Self { guard: Arc::new(GrantGuard { rules, identity, is_optional: false, spending }) }
    }

    /// Asks for these scope words, parted by spaces. One grant must have them all.
    pub fn scope(self, words: impl AsRef<str>) -> Self {
        let words = words.as_ref().split_whitespace().map(str::to_owned);
        self.with(|guard| guard.rules.scopes.extend(words))
    }

    /// Makes a constraint known. A grant with one that is not known is refused.
    pub fn constraint(self, constraint: Constraint) -> Self {
        self.with(|guard| guard.rules.constraints.push(constraint))
    }

    /// The longest life of a grant that counts. The default is 24 h.
    pub fn max_lifetime(self, lifetime: Duration) -> Self {
        self.with(|guard| guard.rules.lifetimes.leaf = lifetime)
    }

    /// The longest life of an intermediate: a grant under which its holder signs narrower ones. The
    /// default is 90 days.
    pub fn max_intermediate_lifetime(self, lifetime: Duration) -> Self {
        self.with(|guard| guard.rules.lifetimes.intermediate = lifetime)
    }

    /// Also serves callers that send no `Grant` header. A wrong grant is still refused.
    pub fn optional(self) -> Self {
        self.with(|guard| guard.is_optional = true)
    }

    /// Takes each grant once, and spends it before any layer further in runs. A route with a price
    /// needs [`single_use_around`](Self::single_use_around).
    pub fn single_use(self) -> Self {
        self.with(|guard| guard.spending = Spending::AtOnce)
    }

    /// Takes each grant once, on a route with these payment or policy layers. A 402 or a denial
    /// does not spend it. It is spent just before a payment is settled or the handler runs, and is
    /// then never given back. A spent grant still fetches a kept answer.
    ///
    /// ```
    /// # use ack_tower::{AckPayLayer, Agent, Price, grant::{GrantLayer, Owners}};
    /// # fn example(agent: Agent, owners: Owners, price: Price) {
    /// let pay = AckPayLayer::new(&agent, price);
    /// let both = GrantLayer::new(&agent, &owners).scope("orders:create").single_use_around(pay);
    /// # }
    /// ```
    pub fn single_use_around<L>(self, layers: L) -> SingleUseLayer<L> {
        SingleUseLayer { grant: self.with(|guard| guard.spending = Spending::Later), layers }
    }

    fn with(mut self, set: impl FnOnce(&mut GrantGuard)) -> Self {
        set(Arc::make_mut(&mut self.guard));
        self
    }
}

service!(GrantLayer, GrantCheck, GrantGuard);

/// A [`GrantLayer`], other layers inside it, and inside those the step that spends the grant.
///
/// [`GrantLayer::single_use_around`] has an example.
#[derive(Debug, Clone)]
#[must_use]
pub struct SingleUseLayer<L> {
    grant: GrantLayer,
    layers: L,
}

impl<S, L: Layer<SingleUse<S>>> Layer<S> for SingleUseLayer<L> {
    type Service = GrantCheck<L::Service>;

    fn layer(&self, inner: S) -> Self::Service {
        let spending = SpendingLayer { guard: Arc::new(Spender) };
        self.grant.layer(self.layers.layer(spending.layer(inner)))
    }
}

/// Spends what no payment layer has spent, as for a call that is free.
#[derive(Debug)]
struct Spender;

struct SpendingLayer {
    guard: Arc<Spender>,
}

service!(SpendingLayer, SingleUse, Spender, SingleUseLayer);

impl Guard for Spender {
    const NAME: &'static str = "single_use";
    type Ticket = ();

    async fn enter(&self, head: &mut Parts, _: &mut Body) -> Result<Entry<()>, Refusal> {
        Granted::of(&head.extensions).spend().await?;
        Ok(Entry::Pass((), Span::none()))
    }
}
