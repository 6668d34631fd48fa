//! Tells a peer from a bot, and both from a caller who shows nothing.

use std::mem::take;

use http::request::Parts;

use super::bot::{Bots, ProvedBot};
use super::proof::{Proved, Prover};
use crate::gate::endpoint::A2aCall;
use crate::proto::headers::ACK_CREDENTIAL;
use crate::proto::httpsig::bot;
use crate::{Body, Code, Refusal};

/// What the first check makes of a request.
#[derive(Clone)]
pub(super) enum Caller {
    Peer(Box<Proved>),
    Bot { proved: Box<ProvedBot>, may_be_anonymous: bool },
    Anonymous,
}

impl Prover {
    pub(super) async fn prove(&self, head: &mut Parts, body: &mut Body) -> Result<Caller, Refusal> {
        if let Some(proved) = self.prove_peer(head, body).await? {
            return Ok(Caller::Peer(Box::new(proved)));
        }
        // A bot's signature need not cover the body, which is all that an A2A call has.
        let is_call = head.extensions.get::<A2aCall>().is_some();
        let is_bot = |_: &&Bots| !is_call && self.is_signed_by_bot(head);
        let Some(bots) = self.bots.as_ref().filter(is_bot) else {
            return self.without_proof("the request has no proof").map(|_| Caller::Anonymous);
        };
        let may_be_anonymous = self.is_optional;
        let (proved, signature) = match Box::pin(bots.prove(&self.agent, head)).await {
            Ok(outcome) => outcome,
            Err(refusal) => return Caller::unproved_bot(refusal, may_be_anonymous),
        };
        if let Some(signature) = signature {
            let bytes = self.agent.reader().read(&head.headers, take(body)).await?;
            *body = bytes.clone().into();
            if let Err(refusal) = signature.check_body(&head.headers, &bytes) {
                return Caller::unproved_bot(refusal, may_be_anonymous);
            }
        }
        Ok(Caller::Bot { proved: Box::new(proved), may_be_anonymous })
    }

    /// Whether this layer has a use for the request as a bot's, should it prove no DID. Whoever
    /// shows a credential wants to be a peer, and is told why it is not.
    pub(super) fn is_signed_by_bot(&self, head: &Parts) -> bool {
        (self.is_optional || self.bots.is_some())
            && !head.headers.contains_key(ACK_CREDENTIAL)
            && bot::is_claimed(&head.headers, self.agent.limits().token_bytes)
    }
}

impl Caller {
    /// Bots sign every request unasked. Where callers need no proof, one that fails leaves its bot
    /// no worse off than a caller without any, unless the server is set up wrong.
    pub(super) fn unproved_bot(refusal: Refusal, may_be_anonymous: bool) -> Result<Self, Refusal> {
        if !may_be_anonymous || refusal.code() == Code::Misconfigured {
            return Err(refusal);
        }
        tracing::debug!(%refusal, "a bot is served as an anonymous caller");
        Ok(Self::Anonymous)
    }
}
