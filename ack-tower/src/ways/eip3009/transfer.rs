//! Having an authorization settled, and knowing whether it was.

use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use serde_json::json;

use crate::evm::endpoint::CallError;
use crate::evm::facilitator::Settlement;
use crate::evm::node::State;
use crate::evm::requirements::{Requirements, chain_id};
use crate::evm::{Authorization, Bytes32, Reason, SignedAuthorization, Terms};
use crate::proto::Timestamp;
use crate::proto::json::Object;
use crate::ways::selling::{Acknowledgement, Declined, Outcome, Rejected, Transfer};
use crate::{Code, Refusal};

/// How much longer than was asked an authorization may be valid. Its record lives as long.
const EXTRA_VALIDITY: Duration = Duration::from_secs(3600);
/// A buyer is waiting meanwhile.
const LOOK_UP_TIME: Duration = Duration::from_secs(20);

/// A protocol's way to tell the buyer of a settlement.
#[async_trait]
pub(crate) trait Acknowledge: Send + Sync + 'static {
    async fn acknowledge(&self, transaction: &str) -> Acknowledgement;
}

/// An authorization that is shown for a price.
pub(crate) struct Collection<W> {
    terms: Terms,
    requirements: Requirements,
    pub(super) signed: SignedAuthorization,
    wrapper: W,
    /// Why it is not what the price asks for now.
    pub(crate) mismatch: Option<Declined>,
    /// When the offer that it answers runs out.
    pub(crate) offer_ends: Timestamp,
    /// More members of the payment that the facilitator gets.
    pub(crate) for_facilitator: Object,
    /// What the facilitator is sent, to verify and again to settle.
    request: OnceLock<Bytes>,
}

/// Whose fault a facilitator's refusal is.
#[derive(Debug, PartialEq)]
enum Fault {
    /// The payer's, and found before anything is sent.
    Payer,
    /// The nonce is used.
    Spent,
    /// The facilitator does not serve the seller's terms.
    Terms,
    /// The facilitator's or its node's. It may have sent a transaction.
    Service,
    Unnamed,
}

/// Facilitators word their reasons differently, so these are told by their parts.
fn fault(reason: &Reason) -> Fault {
    let has = |parts: &[&str]| parts.iter().any(|part| reason.as_str().contains(part));
    if has(&["nonce_already_used"]) {
        Fault::Spent
    } else if has(&["unexpected", "failed_to_verify", "transaction", "pending", "unavailable"]) {
        Fault::Service
    } else if has(&["signature", "insufficient", "valid_before", "valid_after"]) {
        Fault::Payer
    } else if has(&["network", "scheme", "requirements", "version", "asset", "token", "recipient"])
        || has(&["amount", "domain", "not_supported"])
    {
        Fault::Terms
    } else {
        Fault::Unnamed
    }
}

pub(crate) fn declined(reason: Reason) -> Rejected {
    Rejected::Declined(because(reason))
}

fn because(reason: Reason) -> Declined {
    Declined { reason: Some(reason.to_string()), detail: reason.sentence().to_owned() }
}

fn spent() -> Rejected {
    Refusal::new(Code::ReceiptSpent, Reason::NONCE_USED.sentence()).into()
}

/// Logs the cause, which the caller does not get to see.
fn outage(cause: impl std::fmt::Display) -> Rejected {
    tracing::error!(%cause, "the facilitator cannot settle");
    let detail = "payments cannot be settled now, and nothing was charged; send the same one again";
    Refusal::new(Code::SettlementUnavailable, detail).into()
}

impl<W> Collection<W> {
    pub(super) fn new(
        terms: Terms,
        requirements: Requirements,
        signed: SignedAuthorization,
        wrapper: W,
    ) -> Self {
        let (offer_ends, for_facilitator, request) =
            (Timestamp::MAX, Object::new(), OnceLock::new());
        let authorization = signed.authorization();
        let mismatch = requirements.check(authorization).err().map(because);
        // A settlement that was begun at an earlier price goes on at that price.
        let (amount, pay_to) = (authorization.value(), authorization.to());
        let requirements = Requirements { amount, pay_to, ..requirements };
        Self {
            terms,
            requirements,
            signed,
            wrapper,
            mismatch,
            offer_ends,
            for_facilitator,
            request,
        }
    }

    /// Always version 2 and the seller's own terms, never what the buyer echoed.
    fn request(&self) -> Bytes {
        let (asset, more) = (self.terms.asset(), &self.for_facilitator);
        self.request.get_or_init(|| self.requirements.request(asset, &self.signed, more)).clone()
    }

    /// The transaction that an answer names, unless it speaks of another payer or chain.
    fn transaction_in(&self, answer: &Settlement) -> Option<Bytes32> {
        let is_ours = answer.payer.is_none_or(|payer| payer == self.signed.authorization().from())
            && chain_id(&json!(answer.network)).map_or(true, |id| id == self.requirements.chain_id);
        answer.transaction.filter(|hash| is_ours && hash.to_bytes() != [0; 32])
    }

    async fn send(&self, now: Timestamp) -> Result<Settlement, CallError> {
        self.terms.0.facilitator.settle(self.request(), now).await
    }

    async fn look_up(&self) -> Outcome {
        look_up(&self.terms, self.signed.authorization()).await
    }
}

#[async_trait]
impl<W: Acknowledge> Transfer for Collection<W> {
    fn meets_price(&self) -> bool {
        self.mismatch.is_none()
    }

    async fn authorise(&self, now: Timestamp) -> Result<(), Rejected> {
        if let Some(mismatch) = &self.mismatch {
            return Err(Rejected::Declined(mismatch.clone()));
        }
        let (settings, authorization) = (&self.terms.0, self.signed.authorization());
        authorization.check_time(now, settings.handler_time).map_err(declined)?;
        if now > self.offer_ends {
            return Err(declined(Reason::VALID_BEFORE));
        }
        if authorization.valid_before() > now + self.requirements.window + EXTRA_VALIDITY {
            return Err(declined(Reason::VALID_TOO_LONG));
        }
        let verdict = settings.facilitator.verify(self.request(), now).await.map_err(outage)?;
        let Some(reason) = verdict.refusal else {
            let is_ours = verdict.payer.is_none_or(|payer| payer == authorization.from());
            return if is_ours { Ok(()) } else { Err(outage("it has verified another payer")) };
        };
        let is_by_key = self.signed.is_signed_by_key(self.terms.asset());
        Err(match fault(&reason) {
            Fault::Spent => spent(),
            // Some facilitators check a contract wallet's signature only by a trial.
            Fault::Service if reason == Reason::SIMULATION && !is_by_key => {
                declined(Reason::SIGNATURE)
            }
            Fault::Service | Fault::Terms => outage(reason),
            Fault::Payer | Fault::Unnamed => declined(reason),
        })
    }

    async fn settle(&self, now: Timestamp) -> Outcome {
        let answer = match self.send(now).await {
            Ok(answer) => answer,
            Err(error @ CallError::NotMade(_)) => return Outcome::NotSettled(outage(error)),
            Err(error) => {
                tracing::warn!(%error, "the outcome of a settlement is unknown");
                return self.look_up().await;
            }
        };
        let Some(reason) = answer.refusal.clone() else {
            return match self.transaction_in(&answer) {
                Some(hash) => Outcome::Settled(hash.to_string()),
                None => self.look_up().await,
            };
        };
        Outcome::NotSettled(match (fault(&reason), answer.transaction) {
            // This was the first attempt, so the transfer was somebody else's doing, and may have
            // paid another server with the same recipient. The same goes for a reverted one.
            (Fault::Spent, _) => spent(),
            (_, Some(_)) if reason == Reason::TRANSACTION => match self.look_up().await {
                Outcome::Settled(_) => spent(),
                _ => outage(reason),
            },
            (Fault::Payer, None) => declined(reason),
            (Fault::Terms, None) => outage(reason),
            _ => {
                tracing::warn!(%reason, "the outcome of a settlement is unknown");
                return self.look_up().await;
            }
        })
    }

    async fn reconcile(&self, now: Timestamp) -> Outcome {
        let known = self.look_up().await;
        if !matches!(known, Outcome::Unknown) {
            return known;
        }
        // The token takes an authorization once, so sending it again is safe. A refusal settles
        // nothing, though: the earlier attempt may still be on its way.
        let settled = self.send(now).await.ok().and_then(|answer| {
            let trusts_name = self.terms.0.node.is_none();
            let is_paid = (answer.refusal.as_ref())
                .is_none_or(|reason| trusts_name && *reason == Reason::NONCE_USED);
            self.transaction_in(&answer).filter(|_| is_paid)
        });
        match settled {
            Some(hash) => Outcome::Settled(hash.to_string()),
            None => self.look_up().await,
        }
    }

    async fn acknowledge(&self, settlement: &str) -> Acknowledgement {
        self.wrapper.acknowledge(settlement).await
    }
}

/// What the chain says, which moves no money.
pub(super) async fn look_up(terms: &Terms, authorization: &Authorization) -> Outcome {
    let Some(node) = &terms.0.node else {
        tracing::warn!("there is no node to ask about a settlement; name one with `Terms::node`");
        return Outcome::Unknown;
    };
    let state = tokio::time::timeout(LOOK_UP_TIME, node.state(terms.asset(), authorization)).await;
    match state.unwrap_or_else(|_| Err(CallError::Unanswered("the node is too slow".into()))) {
        Ok(State::Transferred(hash)) => Outcome::Settled(hash.to_string()),
        Ok(State::Expired) => Outcome::NotSettled(declined(Reason::VALID_BEFORE)),
        Ok(State::Void) => Outcome::NotSettled(declined(Reason::NONCE_USED)),
        Ok(State::Open) => Outcome::Unknown,
        Err(error) => {
            tracing::error!(%error, "cannot find out about a settlement");
            Outcome::Unknown
        }
    }
}
