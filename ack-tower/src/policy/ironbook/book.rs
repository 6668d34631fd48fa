//! The calls of Iron Book that the extension needs. The types serialize as its API wants them.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::BoxError;
use crate::policy::Decision;
use crate::proto::{Did, Token};

/// The audience that the vendor's sample agents ask for.
const AUDIENCE: &str = "https://api.identitymachines.com";

/// Issues one-shot tokens, and decides on them.
///
/// `IronBookApi` does so over HTTP, and the `PolicyService` of `ack-services` in process.
///
/// ```
/// # use ack_tower::policy::{DecisionRequest, IronBook, TokenRequest};
/// # async fn example(book: impl IronBook, wish: TokenRequest) -> Result<(), ack_tower::BoxError> {
/// let token = book.token(&wish).await?;
/// let question = DecisionRequest::new(wish.agent().did().clone(), "policy-1");
/// println!("{:?}", book.decide(&token, &question).await?);
/// # Ok(()) }
/// ```
#[async_trait]
pub trait IronBook: Send + Sync + 'static {
    /// A fresh token, good for one decision.
    async fn token(&self, request: &TokenRequest) -> Result<Token, BoxError>;

    /// Uses the token up and decides. A token that is not good is a denial; an error means that
    /// no decision could be had.
    async fn decide(&self, token: &Token, request: &DecisionRequest) -> Result<Decision, BoxError>;
}

#[async_trait]
impl<B: IronBook + ?Sized> IronBook for Arc<B> {
    async fn token(&self, request: &TokenRequest) -> Result<Token, BoxError> {
        (**self).token(request).await
    }

    async fn decide(&self, token: &Token, request: &DecisionRequest) -> Result<Decision, BoxError> {
        (**self).decide(token, request).await
    }
}

/// An agent to be registered.
///
/// ```
/// # use ack_tower::policy::NewAgent;
/// let agent = NewAgent::new("triage", ["delegate"]);
/// ```
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct NewAgent {
    agent_name: String,
    capabilities: Vec<String>,
    #[serde(rename = "developerDID", alias = "developerDid")]
    developer_did: Option<Did>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent_did: Option<Did>,
}

impl NewAgent {
    /// An agent that can do these things. Its DID is made from its name.
    pub fn new(
        name: impl Into<String>,
        capabilities: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let capabilities = capabilities.into_iter().map(Into::into).collect();
        Self { agent_name: name.into(), capabilities, developer_did: None, agent_did: None }
    }

    /// Names who answers for the agent.
    pub fn with_developer(self, developer: Did) -> Self {
        Self { developer_did: Some(developer), ..self }
    }

    /// Registers the agent under a DID that it already has. Only this project's policy service
    /// is known to allow that.
    pub fn with_did(self, did: Did) -> Self {
        Self { agent_did: Some(did), ..self }
    }

    /// What the agent is registered as.
    pub fn name(&self) -> &str {
        &self.agent_name
    }

    /// What the agent can do.
    pub fn capabilities(&self) -> &[String] {
        &self.capabilities
    }

    /// Who answers for the agent.
    pub fn developer(&self) -> Option<&Did> {
        self.developer_did.as_ref()
    }

    /// The DID that the agent already has.
    pub fn did(&self) -> Option<&Did> {
        self.agent_did.as_ref()
    }
}

/// A registered agent. Keep it secret: with an API key, it gets tokens in the agent's name.
///
/// ```
/// # use ack_tower::{policy::Registration, proto::Token};
/// # let vc = "";
/// let triage = Registration::new("did:web:agents.example.com:triage".parse()?, Token::new(vc));
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Registration {
    agent_did: Did,
    developer_did: Option<Did>,
    vc: Token,
}

impl Registration {
    /// A registration that was made earlier, such as in the vendor's portal.
    pub fn new(did: Did, credential: Token) -> Self {
        Self { agent_did: did, developer_did: None, vc: credential }
    }

    /// Names who answers for the agent.
    pub fn with_developer(self, developer: Did) -> Self {
        Self { developer_did: Some(developer), ..self }
    }

    /// The agent's DID in Iron Book.
    pub fn did(&self) -> &Did {
        &self.agent_did
    }

    /// What the API calls `vc`.
    pub fn credential(&self) -> &Token {
        &self.vc
    }
}

/// What an agent wants a token for.
///
/// ```
/// # use ack_tower::policy::{Registration, TokenRequest};
/// # fn wish(triage: Registration) -> TokenRequest {
/// TokenRequest::new(&triage, "delegate", "llm://responses")
/// # }
/// ```
#[derive(Debug, Clone, Serialize, Deserialize)]
#[must_use]
pub struct TokenRequest {
    #[serde(flatten)]
    agent: Registration,
    action: String,
    resource: String,
    audience: String,
}

impl TokenRequest {
    /// A token for `agent` to do `action` to `resource`.
    pub fn new(
        agent: &Registration,
        action: impl Into<String>,
        resource: impl Into<String>,
    ) -> Self {
        let (action, resource) = (action.into(), resource.into());
        Self { agent: agent.clone(), action, resource, audience: AUDIENCE.to_owned() }
    }

    /// Names whom the token is for. The default is the URL that the vendor's samples give.
    pub fn with_audience(self, audience: impl Into<String>) -> Self {
        Self { audience: audience.into(), ..self }
    }

    /// Who asks.
    pub fn agent(&self) -> &Registration {
        &self.agent
    }

    /// What it wants to do.
    pub fn action(&self) -> &str {
        &self.action
    }

    /// What it wants to do that to.
    pub fn resource(&self) -> &str {
        &self.resource
    }

    /// Whom the token is for.
    pub fn audience(&self) -> &str {
        &self.audience
    }
}

/// What is asked about a token.
///
/// ```
/// # use ack_tower::policy::DecisionRequest;
/// let question = DecisionRequest::new("did:web:agents.example.com:triage".parse()?, "guard");
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct DecisionRequest {
    agent_did: Did,
    policy_id: String,
    #[serde(default)]
    context: Map<String, Value>,
}

impl DecisionRequest {
    /// Asks whether a policy allows `agent` what its token is for.
    pub fn new(agent: Did, policy_id: impl Into<String>) -> Self {
        Self { agent_did: agent, policy_id: policy_id.into(), context: Map::new() }
    }

    /// Replaces the context.
    pub fn with_context(self, context: Map<String, Value>) -> Self {
        Self { context, ..self }
    }

    /// The agent that the token must belong to.
    pub fn agent(&self) -> &Did {
        &self.agent_did
    }

    /// The policy that decides.
    pub fn policy_id(&self) -> &str {
        &self.policy_id
    }

    /// The policy's `input.context`.
    pub fn context(&self) -> &Map<String, Value> {
        &self.context
    }
}
