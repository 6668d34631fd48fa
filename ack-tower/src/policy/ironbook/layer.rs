//! The extension at the server.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use http::request::Parts;
use http::{HeaderName, Response};
use serde_json::Value;
use tracing::Span;

use super::activation;
use super::book::{DecisionRequest, IronBook};
use super::fields::{Fields, TokenIs};
use crate::gate::{Entry, Framing, Guard, sent_uri, service};
use crate::policy::allowed::Exempt;
use crate::policy::common::{Question, Settings, options};
use crate::policy::{Allowed, Decision};
use crate::proto::Did;
use crate::proto::json::Object;
use crate::{Agent, Body, Code, Refusal, VerifiedPeer};

/// Serves only A2A messages whose one-shot token an [`IronBook`] accepts.
///
/// The caller must activate the extension and send its three metadata fields. The token is
/// submitted once, and taken out of the request. It must belong to the verified caller, or to a
/// DID that is [linked](Self::link) to it. Handlers get an [`Allowed`].
///
/// The caller chooses the action, the resource and the audience of its token, so the policy must
/// say which it expects.
///
/// Put it on the A2A route, inside [`AckIdLayer`](crate::AckIdLayer) and outside
/// [`AckPayLayer`](crate::AckPayLayer). It refuses whatever is not an A2A call.
///
/// ```
/// # use ack_tower::{Agent, BoxError, policy::{IronBook, IronBookLayer}};
/// # fn guard(agent: Agent, book: impl IronBook) -> Result<IronBookLayer, BoxError> {
/// let layer = IronBookLayer::new(&agent, book, "policy_1").link(
///     "did:web:triage.example.com".parse()?,
///     "did:web:agents.identitymachines.com:triage".parse()?,
/// );
/// # Ok(layer) }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct IronBookLayer {
    guard: Arc<TokenCheck>,
}

#[derive(Clone)]
struct TokenCheck {
    settings: Settings,
    book: Arc<dyn IronBook>,
    policy_id: String,
    /// A verified caller, and a DID in Iron Book.
    links: HashSet<(Did, Did)>,
    context: Object,
    checks_messages_only: bool,
}

impl IronBookLayer {
    /// The extension's URI. Declare it in the agent card, as required.
    pub const URI: &str = super::URI;
    /// A description of the extension for the agent card.
    pub const DESCRIPTION: &str = "Each message needs a one-shot Iron Book token";

    /// Asks `book` what the policy `policy_id` makes of each message to `agent`.
    pub fn new(agent: &Agent, book: impl IronBook, policy_id: impl Into<String>) -> Self {
        let check = TokenCheck {
            settings: Settings::new(agent),
            book: Arc::new(book),
            policy_id: policy_id.into(),
            links: HashSet::new(),
            context: Object::new(),
            checks_messages_only: false,
        };
        Self { guard: Arc::new(check) }
    }

    /// Lets the verified `caller` use the tokens of the agent that Iron Book knows as `registered`.
    pub fn link(mut self, caller: Did, registered: Did) -> Self {
        Arc::make_mut(&mut self.guard).links.insert((caller, registered));
        self
    }

    /// Sets a member of the context, in place of whatever the caller claims for it.
    pub fn context(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        Arc::make_mut(&mut self.guard).context.insert(name.into(), value.into());
        self
    }

    /// Serves callers without identity too. Whoever holds an unused token can then spend it.
    pub fn bearer(mut self) -> Self {
        Arc::make_mut(&mut self.guard).settings.needs_identity = false;
        self
    }

    /// Lets operations without a message, such as reading or cancelling a task, by unchecked.
    /// The extension gives them no token, so by default they are refused.
    pub fn messages_only(mut self) -> Self {
        Arc::make_mut(&mut self.guard).checks_messages_only = true;
        self
    }

    options!();
}

service!(IronBookLayer, IronBookCheck, TokenCheck);

impl Guard for TokenCheck {
    const NAME: &'static str = "ironbook";
    /// The headers by which the caller activated the extension.
    type Ticket = Vec<HeaderName>;

    async fn enter(
        &self,
        head: &mut Parts,
        body: &mut Body,
    ) -> Result<Entry<Self::Ticket>, Refusal> {
        let mut names = Vec::from(activation::NAMES);
        names.retain(|name| activation::is_listed(&head.headers, name));
        Ok(match self.check(head, body, !names.is_empty()).await {
            Ok(()) => Entry::Pass(names, Span::none()),
            Err(refusal) => {
                let response = Framing::of(&head.extensions).refuse(refusal);
                Entry::Answer(self.leave(names, response).await)
            }
        })
    }

    async fn leave(&self, names: Self::Ticket, mut response: Response<Body>) -> Response<Body> {
        names.into_iter().for_each(|name| activation::list(response.headers_mut(), name));
        response
    }
}

impl TokenCheck {
    async fn check(
        &self,
        head: &mut Parts,
        body: &mut Body,
        is_active: bool,
    ) -> Result<(), Refusal> {
        let (settings, agent) = (&self.settings, &self.settings.agent);
        let call = settings.read(head, body).await?;
        let caller = self.caller(head)?;
        let action = call.action().ok_or_else(|| {
            let detail = "this path is not a declared A2A endpoint, and `IronBookLayer` serves \
                          no other";
            Refusal::new(Code::UnknownOperation, detail)
        })?;
        if call.sends_message() && !is_active {
            let detail = format!("list {} in the header `A2A-Extensions`", super::URI);
            return Err(Refusal::new(Code::ExtensionRequired, detail));
        }
        let fields = Fields::read(agent, &call, TokenIs::Removed, head, body).await?;
        let path = sent_uri(head).path().to_owned();
        let question = Question {
            caller: caller.as_ref(),
            action,
            resource: &path,
            iron_book_did: None,
            policy_id: Some(&self.policy_id),
        };
        if !call.sends_message() {
            if self.checks_messages_only {
                head.extensions.insert(Exempt);
                return Ok(());
            }
            let reason = "only a message can bring a token; the server can let other operations \
                          by with `messages_only`";
            return settings.judge(question, async { Ok(Decision::deny(reason)) }).await.map(drop);
        }

        let (did, token, mut context) = fields.complete()?;
        agent.check_size("token", &token)?;
        context.extend(self.context.clone());
        let request = DecisionRequest::new(did.clone(), &self.policy_id).with_context(context);
        let deciding = async {
            match caller.as_ref().filter(|caller| !self.may_act_as(caller, &did)) {
                Some(caller) => Ok(Decision::deny(format!(
                    "the caller is {caller}, and the server has no link from it to {did}"
                ))),
                None => self.book.decide(&token, &request).await,
            }
        };
        let question = Question { iron_book_did: Some(&did), ..question };
        let decision = settings.judge(question, deciding).await?;
        head.extensions.insert(Allowed::new(decision, request.context().clone(), Some(did)));
        Ok(())
    }

    fn caller(&self, head: &Parts) -> Result<Option<Did>, Refusal> {
        let peer = self.settings.check_place(&head.extensions, ("IronBookLayer", "bearer"))?;
        if head.extensions.get::<Allowed>().and_then(Allowed::iron_book_did).is_some() {
            let detail = "this route has two `IronBookLayer`s, and a token is good once";
            return Err(Refusal::new(Code::Misconfigured, detail));
        } else if peer.is_none() && self.settings.needs_identity {
            return Err(Refusal::new(Code::ProofMissing, "a token needs a proof of identity"));
        }
        Ok(peer.as_ref().map(VerifiedPeer::did).cloned())
    }

    fn may_act_as(&self, caller: &Did, registered: &Did) -> bool {
        caller == registered || self.links.contains(&(caller.clone(), registered.clone()))
    }
}

impl fmt::Debug for TokenCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("TokenCheck").field("settings", &self.settings))
            .field("policy_id", &self.policy_id)
            .finish_non_exhaustive()
    }
}
