//! One use of a payment, from taking it to keeping it or giving it back.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::kept::{KeptAnswer, OnLoss, Record, Run, Stage};
use super::settlement::Unpaid;
use super::verified::Verified;
use crate::Refusal;
use crate::gate::presence::{Presence, in_background};
use crate::store::{Claim, StoreError};

/// Which run of the handler this is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Attempt {
    First,
    /// An earlier run's answer was not kept. It may have arrived, so this one gives no use back.
    Again,
}

pub(super) struct Sale {
    pub(super) payment: Verified,
    /// `None` for a receipt without a key.
    pub(super) run: Option<Arc<Run>>,
    pub(super) attempt: Attempt,
    /// Whether the caller can have the handler run again, if this answer is lost.
    can_run_again: bool,
    presence: Presence,
    /// Whether the caller has been told how the call went.
    is_concluded: AtomicBool,
    is_given_back: AtomicBool,
}

impl Sale {
    pub(super) fn new(
        payment: Verified,
        run: Option<Run>,
        attempt: Attempt,
        can_run_again: bool,
        presence: Presence,
    ) -> Arc<Self> {
        match attempt {
            Attempt::First => payment.journal.spent(),
            Attempt::Again => payment.journal.repeated("run_again"),
        }
        let (run, is_concluded, is_given_back) = (run.map(Arc::new), false.into(), false.into());
        Arc::new(Self {
            payment,
            run,
            attempt,
            can_run_again,
            presence,
            is_concluded,
            is_given_back,
        })
    }

    /// Moves the money, unless it has moved. If it certainly has not, the use goes back.
    pub(super) async fn settle(&self, answer: Option<KeptAnswer>) -> Result<(), Unpaid> {
        let Some(run) = &self.run else { return Ok(()) };
        let settled = self.payment.settle(run, answer).await;
        match &settled {
            Ok(()) => {}
            Err(Unpaid::No(_)) => _ = self.give_back(false).await,
            // The request that learns the outcome concludes the sale.
            Err(Unpaid::Unknown) => self.is_concluded.store(true, Ordering::Relaxed),
        }
        settled
    }

    /// An answer is about to go out. This is refused if the seller has refunded the payment.
    pub(super) async fn answered(&self) -> Result<(), Refusal> {
        if self.presence.has_left() && self.payment.paid.idempotency_key().is_none() {
            return Ok(());
        }
        self.is_concluded.store(true, Ordering::Relaxed);
        self.payment.journal.answered().await
    }

    /// Whether the use is back. Only the first call does anything. If it `is_waived`, the limit on
    /// giving back does not count.
    pub(super) async fn give_back(&self, is_waived: bool) -> bool {
        if self.is_given_back.swap(true, Ordering::Relaxed) {
            return false;
        }
        self.is_concluded.store(true, Ordering::Relaxed);
        if let (Attempt::Again, Some(run)) = (self.attempt, &self.run) {
            run.end(Err("its answer was lost, and it failed when it ran again")).await;
            return false;
        }
        let Verified { journal, call_id, .. } = &self.payment;
        let has_paid = self.has_paid();
        // A use that went back would be anybody's, so the buyer is owed its money instead.
        if let Some(run) = self.run.as_ref().filter(|_| has_paid && self.payment.is_public) {
            let why = "it failed after it was settled, and had no key";
            run.end(Err(why)).await;
            journal.unanswered(call_id, why).await.ok();
            return false;
        }
        let outcome = self.return_use(is_waived).await;
        if let Ok(true) = outcome {
            journal.given_back(has_paid).await;
            return true;
        }
        journal.not_given_back(outcome.as_ref().err().map(|error| error as _));
        // The store may yet make a step that has failed.
        if outcome.is_err() {
            return false;
        }
        let why = "it failed too often";
        if let Some(run) = &self.run {
            run.end(Err(why)).await;
        }
        if has_paid {
            journal.unanswered(call_id, why).await.ok();
        }
        false
    }

    async fn return_use(&self, is_waived: bool) -> Result<bool, StoreError> {
        let Verified { agent, claim, transfer, .. } = &self.payment;
        let max = if is_waived { u32::MAX } else { claim.max_give_backs() };
        let claim = Claim::new(claim.key(), claim.uses(), claim.start_by(), max, claim.life())
            .with_attempt(claim.attempt());
        let Some(run) = &self.run else { return agent.store().give_back(&claim).await };
        if transfer.is_none() || !self.has_paid() {
            return run.cancel(Some(&claim)).await;
        }
        // The record must go on saying that the money has moved, so it holds the use itself.
        let is_allowed = AtomicBool::new(false);
        let reopen = |record: &mut Record| {
            is_allowed.store(record.retries < max, Ordering::Relaxed);
            record.stage = if record.retries < max { Stage::Paid } else { Stage::Ended };
            record.answer = None;
            record.retries += u32::from(!is_waived);
        };
        Ok(run.release(reopen).await? && is_allowed.load(Ordering::Relaxed))
    }

    fn has_paid(&self) -> bool {
        self.payment.unsettled().is_none()
    }

    /// What to do if the answer's stream is lost on its way.
    pub(super) fn on_loss(&self) -> OnLoss {
        let Verified { journal, call_id, .. } = &self.payment;
        let final_loss = (!self.can_run_again).then(|| (journal.clone(), call_id.clone()));
        Box::new(move |why| {
            Box::pin(async move {
                if let Some((journal, call_id)) = final_loss {
                    journal.unanswered(&call_id, why).await.ok();
                }
            })
        })
    }
}

impl Drop for Sale {
    fn drop(&mut self) {
        if !self.is_concluded.load(Ordering::Relaxed) && self.has_paid() && !self.can_run_again {
            let why = "the caller left, or the handler never answered";
            let writing = self.payment.journal.unanswered(&self.payment.call_id, why);
            in_background(async { drop(writing.await) });
        }
    }
}
