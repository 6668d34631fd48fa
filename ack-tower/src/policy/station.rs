//! What the two policy layers share: their place in the stack, reading a call, and the audit event.

use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use http::Extensions;
use http::request::Parts;

use super::Decision;
use super::ironbook::grpc;
use crate::gate::Framing;
use crate::gate::endpoint::{A2aCall, Endpoints};
use crate::pay::Priced;
use crate::proto::Did;
use crate::proto::a2a::call::Call;
use crate::proto::a2a::operation::Operation;
use crate::{Agent, Body, BoxError, Code, Refusal, VerifiedPeer};

#[derive(Debug, Clone)]
pub(super) struct Station {
    pub(super) agent: Agent,
    pub(super) endpoints: Endpoints,
    pub(super) serves_grpc: bool,
    pub(super) needs_identity: bool,
    pub(super) timeout: Duration,
}

/// What kind of request has come.
pub(super) enum Asked {
    Http,
    Json(Arc<Call>),
    Grpc(grpc::Method),
}

impl Asked {
    pub(super) fn operation(&self) -> Option<Operation> {
        match self {
            Self::Http => None,
            Self::Json(call) => Some(call.operation),
            Self::Grpc(method) => Some(method.operation),
        }
    }
}

/// What an audit event says of a question.
pub(super) struct Question<'a> {
    pub(super) caller: Option<&'a Did>,
    pub(super) action: &'a str,
    pub(super) resource: &'a str,
    pub(super) iron_book_did: Option<&'a Did>,
    pub(super) policy_id: Option<&'a str>,
}

/// The options of a layer whose guard has the field `station`.
macro_rules! options {
    () => {
        /// Declares an A2A JSON-RPC endpoint, as [`AckIdLayer::a2a`](crate::AckIdLayer::a2a) does.
        /// One that the identity layer declares need not be repeated.
        pub fn a2a(mut self, path: &str) -> Self {
            Arc::make_mut(&mut self.guard).station.endpoints.add_json_rpc(path);
            self
        }

        /// Declares an A2A HTTP+JSON endpoint, as
        /// [`AckIdLayer::a2a_rest`](crate::AckIdLayer::a2a_rest) does. One that the identity layer
        /// declares need not be repeated.
        pub fn a2a_rest(mut self, prefix: &str) -> Self {
            Arc::make_mut(&mut self.guard).station.endpoints.add_rest(prefix);
            self
        }

        /// Declares that the inner service serves A2A over gRPC, 0.3 or 1.0. Refusals of those
        /// calls are a `grpc-status`. A compressed message is refused.
        pub fn a2a_grpc(mut self) -> Self {
            Arc::make_mut(&mut self.guard).station.serves_grpc = true;
            self
        }

        /// How long a decision may take, after which the answer is a 503. The default is 5 s.
        pub fn timeout(mut self, timeout: std::time::Duration) -> Self {
            Arc::make_mut(&mut self.guard).station.timeout = timeout;
            self
        }
    };
}

pub(super) use options;

impl Station {
    pub(super) fn new(agent: &Agent) -> Self {
        Self {
            agent: agent.clone(),
            endpoints: Endpoints::default(),
            serves_grpc: false,
            needs_identity: true,
            timeout: Duration::from_secs(5),
        }
    }

    /// Reads an A2A call in JSON, unless a layer further out has.
    pub(super) async fn read(&self, head: &mut Parts, body: &mut Body) -> Result<Asked, Refusal> {
        if let Some(call) = head.extensions.get::<A2aCall>() {
            return Ok(Asked::Json(call.0.clone()));
        }
        if let Some(method) = grpc::Method::at(head.uri.path()).filter(|_| self.serves_grpc) {
            head.extensions.insert(Framing::Grpc);
            return method.map(Asked::Grpc);
        }
        let Some(endpoint) = self.endpoints.find(head) else { return Ok(Asked::Http) };
        let (call, _) = Box::pin(endpoint.read(self.agent.reader(), head, take(body))).await?;
        Ok(Asked::Json(A2aCall::hand_on(call, head, body).0))
    }

    /// Refuses a stack in which `layer` cannot work, and yields the caller. `switch` is the
    /// layer's option for doing without identity.
    pub(super) fn check_place(
        &self,
        extensions: &Extensions,
        (layer, switch): (&str, &str),
    ) -> Result<Option<VerifiedPeer>, Refusal> {
        let misplaced = |why| Err(Refusal::new(Code::Misconfigured, why));
        if extensions.get::<Priced>().is_some() {
            return misplaced(format!(
                "a caller would pay and then be denied: put `{layer}` outside `AckPayLayer`"
            ));
        }
        match VerifiedPeer::find(extensions) {
            Err(_) if self.needs_identity => misplaced(format!(
                "`{layer}` does not know the caller: put `AckIdLayer` outside it, or do without \
                 identity with `{layer}::{switch}`"
            )),
            peer => Ok(peer.unwrap_or_default()),
        }
    }

    /// Waits for a decision and records it. Only an allow is `Ok`.
    pub(super) async fn judge(
        &self,
        question: Question<'_>,
        deciding: impl Future<Output = Result<Decision, BoxError>>,
    ) -> Result<Decision, Refusal> {
        let too_slow = |_| Err(format!("no decision within {:?}", self.timeout).into());
        let decided = tokio::time::timeout(self.timeout, deciding).await.unwrap_or_else(too_slow);
        let decided = decided.map_err(|error| error.to_string());
        let (outcome, reason) = match &decided {
            Ok(decision) if decision.is_allowed() => ("allow", decision.reason()),
            Ok(decision) => ("deny", decision.reason()),
            Err(error) => ("error", Some(error.as_str())),
        };
        metrics::counter!("ack_policy_decisions_total", "outcome" => outcome).increment(1);
        tracing::info!(
            target: "ack::audit",
            outcome,
            caller = question.caller.map(Did::canonical),
            action = question.action,
            resource = question.resource,
            iron_book_did = question.iron_book_did.map(Did::canonical),
            policy_id = question.policy_id,
            reason,
            "policy decision"
        );
        match decided {
            Ok(decision) if decision.is_allowed() => Ok(decision),
            Ok(denial) => {
                let reason = denial.reason().unwrap_or("the policy does not allow this");
                Err(Refusal::new(Code::PolicyDenied, reason))
            }
            Err(error) => {
                tracing::error!(error, "the policy gave no decision");
                Err(Refusal::new(Code::PolicyUnavailable, "the policy gave no decision; try again"))
            }
        }
    }
}

/// An operation has one name in every dialect, and a send has one whether or not it streams.
pub(super) fn action_of(operation: Operation) -> &'static str {
    let operation = if operation.sends_message() { Operation::Send } else { operation };
    operation.method(crate::proto::a2a::Dialect::JsonRpc1)
}
