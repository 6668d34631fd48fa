//! One use of a receipt, from taking it to keeping it or giving it back. Each step is an event.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::PaidReceipt;
use crate::agent::store_failed;
use crate::store::{Claim, Claimed};
use crate::{Agent, Refusal};

pub(super) struct Spend {
    agent: Agent,
    pub(super) paid: PaidReceipt,
    claim: Claim,
    is_granted: bool,
    /// Whether there has been an answer, or nothing was taken.
    is_answered: AtomicBool,
    is_given_back: AtomicBool,
}

impl Spend {
    /// `None` if no use is left.
    pub(super) async fn take(
        agent: &Agent,
        paid: PaidReceipt,
        claim: Claim,
    ) -> Result<Option<Arc<Self>>, Refusal> {
        let (is_answered, is_given_back) = Default::default();
        // Made first, so that a caller who hangs up while the store works is logged too.
        let mut spend = Self {
            agent: agent.clone(),
            paid,
            claim,
            is_granted: false,
            is_answered,
            is_given_back,
        };
        let claimed = agent.store().claim(&spend.claim).await;
        if !matches!(claimed, Ok(Claimed::Granted)) {
            spend.answered();
            return claimed.map(|_| None).map_err(store_failed);
        }
        spend.is_granted = true;
        let (payment, payer, amount) = spend.facts();
        tracing::info!(payment, payer, %amount, "use spent");
        count("spent");
        Ok(Some(Arc::new(spend)))
    }

    pub(super) fn answered(&self) {
        self.is_answered.store(true, Ordering::Relaxed);
    }

    /// Only the first call does anything.
    pub(super) async fn give_back(&self) {
        if self.is_given_back.swap(true, Ordering::Relaxed) {
            return;
        }
        let outcome = self.agent.store().give_back(&self.claim).await;
        self.answered();
        let (payment, payer, amount) = self.facts();
        match &outcome {
            Ok(true) => tracing::info!(payment, payer, %amount, "use given back"),
            Ok(false) => tracing::warn!(payment, payer, %amount, "use kept: it failed too often"),
            Err(error) => tracing::error!(payment, payer, %amount, %error, "use not given back"),
        }
        count(if matches!(outcome, Ok(true)) { "given_back" } else { "not_given_back" });
    }

    fn facts(&self) -> (&str, &str, &crate::proto::Money) {
        (self.paid.request_id(), self.paid.payer().as_str(), self.paid.amount())
    }
}

impl Drop for Spend {
    fn drop(&mut self) {
        let (payment, payer, amount) = self.facts();
        match (self.is_answered.load(Ordering::Relaxed), self.is_granted) {
            (true, _) => {}
            (false, true) => {
                tracing::warn!(payment, payer, %amount, "use spent without an answer");
                count("unanswered");
            }
            // Showing a spent receipt and hanging up gets here too, so it is no ground for a refund.
            (false, false) => {
                tracing::info!(payment, payer, %amount, "caller left while a use was being taken");
                count("abandoned");
            }
        }
    }
}

fn count(event: &'static str) {
    metrics::counter!("ack_uses_total", "event" => event).increment(1);
}
