//! The layer that asks a [`Policy`].

use std::fmt;
use std::sync::Arc;

use http::request::Parts;
use tracing::Span;

use super::common::{Question, Settings, options};
use super::ironbook::fields::{Fields, TokenIs};
use super::{Allowed, Policy, PolicyInput, target};
use crate::gate::call::Call;
use crate::gate::{Entry, Guard, sent_uri, service};
use crate::{Agent, Body, Refusal, VerifiedPeer};

/// Serves only requests that a [`Policy`] allows.
///
/// A denial is a 403 with the policy's reason. An error or a timeout is a 503. Each decision is a
/// `tracing` event with the target `ack::audit`, and handlers get an [`Allowed`].
///
/// | [`PolicyInput`] | Ordinary route | A2A |
/// |---|---|---|
/// | action | the method | the operation's name in 1.0; any send is `SendMessage` |
/// | resource | the path, unescaped | the same |
/// | context | the query's parameters | the Iron Book extension's `context`, if sent |
///
/// Put it inside [`AckIdLayer`](crate::AckIdLayer) and outside
/// [`AckPayLayer`](crate::AckPayLayer).
///
/// ```
/// # use ack_tower::Agent;
/// # use ack_tower::policy::{PolicyInput, PolicyLayer};
/// # let folder = tempfile::tempdir()?;
/// let agent = Agent::open("https://api.example.com", &folder)?;
/// let layer = PolicyLayer::new(&agent, |input: &PolicyInput| input.action() == "GET");
/// # Ok::<(), ack_tower::BoxError>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct PolicyLayer {
    guard: Arc<PolicyGuard>,
}

type Describer = dyn Fn(PolicyInput, &Parts) -> PolicyInput + Send + Sync;

#[derive(Clone)]
struct PolicyGuard {
    settings: Settings,
    policy: Arc<dyn Policy>,
    action: Option<String>,
    resource: Option<String>,
    describers: Vec<Arc<Describer>>,
}

impl PolicyLayer {
    /// Asks `policy` about each request to `agent`.
    pub fn new(agent: &Agent, policy: impl Policy) -> Self {
        let (settings, policy) = (Settings::new(agent), Arc::new(policy));
        let guard =
            PolicyGuard { settings, policy, action: None, resource: None, describers: Vec::new() };
        Self { guard: Arc::new(guard) }
    }

    /// Gives every request this action.
    pub fn action(mut self, action: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.guard).action = Some(action.into());
        self
    }

    /// Gives every request this resource. Without it, a path that could be read in two ways, such
    /// as one with `..` or `%2F`, is refused.
    pub fn resource(mut self, resource: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.guard).resource = Some(resource.into());
        self
    }

    /// Adds what the server knows to each input, such as the caller's capabilities and trust
    /// score. Several are applied in order.
    ///
    /// ```
    /// # use ack_tower::{Agent, policy::{PolicyInput, PolicyLayer}, proto::Did};
    /// # let folder = tempfile::tempdir()?;
    /// # let agent = Agent::open("https://api.example.com", &folder)?;
    /// let partner: Did = "did:web:partner.example.com".parse()?;
    /// let layer = PolicyLayer::new(&agent, |input: &PolicyInput| input.trust() >= 50).describe(
    ///     move |input, _head| match input.owner() == Some(&partner) {
    ///         true => input.with_trust(80).with_capabilities(["delegate"]),
    ///         false => input,
    ///     },
    /// );
    /// # Ok::<(), ack_tower::BoxError>(())
    /// ```
    pub fn describe(
        mut self,
        describe: impl Fn(PolicyInput, &Parts) -> PolicyInput + Send + Sync + 'static,
    ) -> Self {
        Arc::make_mut(&mut self.guard).describers.push(Arc::new(describe));
        self
    }

    /// Works where no identity layer is further out. The policy then sees no caller.
    pub fn without_identity(mut self) -> Self {
        Arc::make_mut(&mut self.guard).settings.needs_identity = false;
        self
    }

    options!();
}

service!(PolicyLayer, PolicyCheck, PolicyGuard);

impl Guard for PolicyGuard {
    const NAME: &'static str = "policy";
    type Ticket = ();

    async fn enter(&self, head: &mut Parts, body: &mut Body) -> Result<Entry<()>, Refusal> {
        let settings = &self.settings;
        let call = settings.read(head, body).await?;
        let peer = settings.check_place(&head.extensions, ("PolicyLayer", "without_identity"))?;
        let earlier = head.extensions.get::<Allowed>().cloned();
        let earlier = earlier.filter(|allowed| allowed.iron_book_did().is_some());
        let context = match &earlier {
            // It holds what the server set in place of the caller's claims.
            Some(allowed) => allowed.context().clone(),
            None if call.action().is_none() => {
                target::parameters(head.uri.query().unwrap_or_default())
            }
            None => {
                let fields = Fields::read(&settings.agent, &call, TokenIs::Left, head, body);
                fields.await?.into_context()
            }
        };
        let input = self.input(&call, peer.as_ref(), head)?.with_context(context);
        let input = self.describers.iter().fold(input, |input, describe| describe(input, head));

        let iron_book_did = earlier.as_ref().and_then(Allowed::iron_book_did);
        let question = Question {
            caller: peer.as_ref().map(VerifiedPeer::did),
            action: input.action(),
            resource: input.resource(),
            iron_book_did,
            policy_id: None,
        };
        let decision = settings.judge(question, self.policy.decide(&input)).await?;
        head.extensions.insert(Allowed::new(decision, input.context, iron_book_did.cloned()));
        Ok(Entry::Pass((), Span::none()))
    }
}

impl PolicyGuard {
    fn input(
        &self,
        call: &Call,
        peer: Option<&VerifiedPeer>,
        head: &Parts,
    ) -> Result<PolicyInput, Refusal> {
        let action = self.action.as_deref().or(call.action());
        let resource = match &self.resource {
            Some(resource) => resource.clone(),
            None => target::plain_path(sent_uri(head).path())?,
        };
        let mut input = PolicyInput::new(action.unwrap_or(head.method.as_str()), resource)
            .with_audience(self.settings.agent.did().canonical());
        input.caller = peer.map(VerifiedPeer::did).cloned();
        input.owner = peer.and_then(VerifiedPeer::controller).cloned();
        input.grant = head.extensions.get().cloned();
        input.call = call.clone();
        Ok(input)
    }
}

impl fmt::Debug for PolicyGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("PolicyGuard").field("settings", &self.settings))
            .field("action", &self.action)
            .field("resource", &self.resource)
            .finish_non_exhaustive()
    }
}
