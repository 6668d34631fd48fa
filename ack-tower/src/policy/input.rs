//! What a policy is asked.

use std::fmt;

use serde_json::{Map, Value};

use crate::gate::call::{Call, Message};
use crate::grant::VerifiedGrant;
use crate::proto::{Did, json};

/// Who wants to do what, and to which resource.
///
/// The [`context`](Self::context) and the [`message`](Self::message) are the caller's own word.
/// The rest was verified, or comes from the server's configuration.
///
/// ```
/// # use ack_tower::policy::PolicyInput;
/// let input = PolicyInput::new("delegate", "llm://responses")
///     .with_caller("did:web:Triage.example.com".parse()?)
///     .with_trust(60);
/// assert_eq!(input.to_json()["caller"], "did:web:triage.example.com");
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct PolicyInput {
    action: String,
    resource: String,
    pub(super) caller: Option<Did>,
    pub(super) owner: Option<Did>,
    pub(super) grant: Option<VerifiedGrant>,
    audience: Option<String>,
    capabilities: Vec<String>,
    trust: u8,
    pub(super) context: Map<String, Value>,
    pub(super) call: Call,
}

// It is only read once it is made, so a panic cannot leave it half changed.
impl std::panic::UnwindSafe for PolicyInput {}
impl std::panic::RefUnwindSafe for PolicyInput {}

impl PolicyInput {
    /// A question about an unknown caller, with no capabilities and a trust score of 0.
    pub fn new(action: impl Into<String>, resource: impl Into<String>) -> Self {
        Self {
            action: action.into(),
            resource: resource.into(),
            caller: None,
            owner: None,
            grant: None,
            audience: None,
            capabilities: Vec::new(),
            trust: 0,
            context: Map::new(),
            call: Call::default(),
        }
    }

    /// Sets what the caller wants to do, in place of the method or operation.
    pub fn with_action(self, action: impl Into<String>) -> Self {
        Self { action: action.into(), ..self }
    }

    /// Sets what the action is done to, in place of the path.
    pub fn with_resource(self, resource: impl Into<String>) -> Self {
        Self { resource: resource.into(), ..self }
    }

    /// Names the caller.
    pub fn with_caller(self, caller: Did) -> Self {
        Self { caller: Some(caller), ..self }
    }

    /// Names the caller's owner.
    pub fn with_owner(self, owner: Did) -> Self {
        Self { owner: Some(owner), ..self }
    }

    /// Names whom the request is meant for.
    pub fn with_audience(self, audience: impl Into<String>) -> Self {
        Self { audience: Some(audience.into()), ..self }
    }

    /// Sets the names of what the caller is entitled to do, for the policy to look for.
    pub fn with_capabilities(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { capabilities: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Replaces the trust score. More than 100 counts as 100.
    pub fn with_trust(self, trust: u8) -> Self {
        Self { trust: trust.min(100), ..self }
    }

    /// Sets the facts about the request that the policy reads as its context.
    pub fn with_context(self, context: Map<String, Value>) -> Self {
        Self { context, ..self }
    }

    /// What the caller wants to do.
    pub fn action(&self) -> &str {
        &self.action
    }

    /// What it wants to do that to.
    pub fn resource(&self) -> &str {
        &self.resource
    }

    /// The verified caller. `None` when identity is optional and no proof was sent.
    pub fn caller(&self) -> Option<&Did> {
        self.caller.as_ref()
    }

    /// The owner that the caller's verified credential names.
    pub fn owner(&self) -> Option<&Did> {
        self.owner.as_ref()
    }

    /// The grant that a [`GrantLayer`](crate::GrantLayer) further out has verified.
    pub fn grant(&self) -> Option<&VerifiedGrant> {
        self.grant.as_ref()
    }

    /// Whom the request is meant for: the server's DID, or the audience of a one-shot token.
    pub fn audience(&self) -> Option<&str> {
        self.audience.as_deref()
    }

    /// What the server says that the caller is entitled to do. It is empty until
    /// [`describe`](super::PolicyLayer::describe) or a policy service sets it.
    pub fn capabilities(&self) -> &[String] {
        &self.capabilities
    }

    /// The score that the server has given the caller, from 0 to 100. It is 0 until
    /// [`describe`](super::PolicyLayer::describe) or a policy service sets it.
    pub fn trust(&self) -> u8 {
        self.trust
    }

    /// What the caller claims about the request.
    pub fn context(&self) -> &Map<String, Value> {
        &self.context
    }

    /// The message, when the request sends one over A2A in JSON. One sent over gRPC is not shown.
    pub fn message(&self) -> Option<&Message> {
        self.call.message()
    }

    /// The `input` of a Rego policy: everything but the message. DIDs have their canonical
    /// spelling. What is unknown is left out, because Rego takes `null` for true.
    pub fn to_json(&self) -> Value {
        let did = |did: &Option<Did>| did.as_ref().map(|did| did.canonical().into());
        Value::Object(json::object([
            ("action", Some(self.action().into())),
            ("resource", Some(self.resource().into())),
            ("caller", did(&self.caller)),
            ("owner", did(&self.owner)),
            ("grant", self.grant().map(VerifiedGrant::to_json)),
            ("audience", self.audience().map(Value::from)),
            ("capabilities", Some(self.capabilities().into())),
            ("trust", Some(self.trust.into())),
            ("context", Some(self.context.clone().into())),
        ]))
    }
}

impl fmt::Debug for PolicyInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PolicyInput")
            .field("action", &self.action)
            .field("resource", &self.resource)
            .field("caller", &self.caller)
            .finish_non_exhaustive()
    }
}
