//! What the two policy layers share: their place in the stack, reading a call, and the audit event.

use std::time::Duration;

use http::Extensions;
use http::request::Parts;

use super::Decision;
use crate::gate::call::{Call, Transports};
use crate::pay::Priced;
use crate::proto::Did;
use crate::{Agent, Body, BoxError, Code, Refusal, VerifiedPeer};

#[derive(Debug, Clone)]
pub(super) struct Settings {
    pub(super) agent: Agent,
    pub(super) transports: Transports,
    pub(super) needs_identity: bool,
    pub(super) timeout: Duration,
}

/// What an audit event says of a question.
pub(super) struct Question<'a> {
    pub(super) caller: Option<&'a Did>,
    pub(super) action: &'a str,
    pub(super) resource: &'a str,
    pub(super) iron_book_did: Option<&'a Did>,
    pub(super) policy_id: Option<&'a str>,
}

/// The options of a layer whose guard has the field `settings`.
macro_rules! options {
    () => {
        /// Declares an A2A JSON-RPC endpoint, as [`AckIdLayer::a2a`](crate::AckIdLayer::a2a) does.
        /// One that the identity layer declares need not be repeated.
        pub fn a2a(mut self, path: &str) -> Self {
            Arc::make_mut(&mut self.guard).settings.transports.endpoints.add_json_rpc(path);
            self
        }

        /// Declares an A2A HTTP+JSON endpoint, as
        /// [`AckIdLayer::a2a_rest`](crate::AckIdLayer::a2a_rest) does. One that the identity layer
        /// declares need not be repeated.
        pub fn a2a_rest(mut self, prefix: &str) -> Self {
            Arc::make_mut(&mut self.guard).settings.transports.endpoints.add_rest(prefix);
            self
        }

        /// Declares that the inner service serves A2A over gRPC, 0.3 or 1.0. Refusals of those
        /// calls are a `grpc-status`. A compressed message is refused.
        pub fn a2a_grpc(mut self) -> Self {
            Arc::make_mut(&mut self.guard).settings.transports.serves_grpc = true;
            self
        }

        /// How long a decision may take, after which the answer is a 503. The default is 5 s.
        pub fn timeout(mut self, timeout: std::time::Duration) -> Self {
            Arc::make_mut(&mut self.guard).settings.timeout = timeout;
            self
        }
    };
}

pub(super) use options;

impl Settings {
    pub(super) fn new(agent: &Agent) -> Self {
        Self {
            agent: agent.clone(),
            transports: Transports::default(),
            needs_identity: true,
            timeout: Duration::from_secs(5),
        }
    }

    pub(super) async fn read(&self, head: &mut Parts, body: &mut Body) -> Result<Call, Refusal> {
        self.transports.read(self.agent.reader(), head, body).await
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
