//! One call's hold on a balance, from before its handler runs to its charge.

use std::sync::Arc;

use tokio::sync::oneshot;
use tokio::task::AbortHandle;
use tokio::time::timeout;

use super::account::{Account, CallFacts, Change, Changed, Outcome, Transfer};
use super::charging::MeteredCall;
use super::keyed::KeyedRun;
use super::meter::Meter;
use crate::Refusal;
use crate::gate::Undo;
use crate::gate::presence::in_background;
use crate::proto::Standing;
use crate::proto::balance::Sum;

/// Dropping it charges what was used, since that is a caller who has hung up.
pub(super) struct Reservation {
    call: Arc<MeteredCall>,
    /// The balance as it was last seen, and what the call then held.
    seen: Changed,
    held: Sum,
    /// Whether the store may have a hold to end.
    may_hold: bool,
    /// Whether anything can be owed.
    is_chargeable: bool,
    /// Whether a part of the answer has gone out.
    pub(super) has_sent: bool,
    run: Option<KeyedRun>,
    renewal: Option<AbortHandle>,
}

impl Reservation {
    /// One that holds nothing yet.
    pub(super) fn new(account: Account, meter: Meter, facts: CallFacts) -> Self {
        Self {
            call: Arc::new(MeteredCall::new(account, meter, facts)),
            seen: Changed { outcome: Outcome::NoHold, balance: Sum::ZERO, reserved: Sum::ZERO },
            held: Sum::ZERO,
            may_hold: false,
            is_chargeable: false,
            has_sent: false,
            run: None,
            renewal: None,
        }
    }

    pub(super) fn id(&self) -> &str {
        &self.call.id
    }

    pub(super) fn meter(&self) -> &Meter {
        &self.call.meter
    }

    /// Where the balance stood when it was last seen.
    pub(super) fn standing(&self) -> Standing {
        let call = (self.held > Sum::ZERO).then_some(self.call.id.as_str());
        self.call.account.standing((self.seen.balance, self.seen.reserved), call)
    }

    /// Makes a top-up, and gives this call the first claim on it.
    pub(super) async fn top_up(&mut self, mut transfer: Transfer) -> Result<bool, Refusal> {
        self.may_hold = true;
        transfer.reserve = Some((self.call.id.clone(), self.meter().tariff().reserve));
        Ok(self.call.account.transfer(transfer).await?.is_some())
    }

    /// Reserves what a call needs to start.
    pub(super) async fn take(&mut self) -> Result<Outcome, Refusal> {
        self.may_hold = true;
        let (call, amount) = (self.call.id.clone(), self.meter().tariff().reserve);
        let outcome = self.hold(Change::Reserve { call, amount }).await?;
        self.may_hold = matches!(outcome, Outcome::Done(_));
        Ok(outcome)
    }

    /// The handler is about to run. From now on the hold is renewed, and usage is owed.
    pub(super) fn start(&mut self, run: Option<KeyedRun>) {
        (self.is_chargeable, self.run) = (true, run);
        self.renewal = Some(tokio::spawn(self.call.clone().renew()).abort_handle());
    }

    /// A call that has failed owes nothing, even if the caller hangs up on seeing that.
    pub(super) fn set_failed(&mut self, has_failed: bool) {
        self.is_chargeable = !has_failed;
    }

    /// Sees to it that what has been used is reserved. If that takes a write, it reserves one step
    /// more, or as much of that step as is free.
    pub(super) async fn cover(&mut self) -> Result<Outcome, Refusal> {
        let (tariff, used) = (self.meter().tariff(), self.meter().used());
        let least = used.min(tariff.ceiling);
        if least <= self.held {
            return Ok(Outcome::Done(self.held));
        }
        let most = used.saturating_add(tariff.reserve).min(tariff.ceiling);
        self.hold(Change::Extend { call: self.call.id.clone(), least, most }).await
    }

    async fn hold(&mut self, change: Change) -> Result<Outcome, Refusal> {
        self.seen = self.call.account.change(change).await?;
        if let Outcome::Done(held) = self.seen.outcome {
            self.held = held;
        }
        Ok(self.seen.outcome)
    }

    /// Charges the call if it `is_served`, or else frees its key, and releases the rest. The standing
    /// has no charge if that is not known yet.
    pub(super) async fn settle(mut self, is_served: bool) -> Standing {
        let is_put_off = is_served && self.meter().is_open();
        let settled = self.close(is_served).filter(|_| !is_put_off);
        let told = match settled {
            Some(settled) => settled.await.ok(),
            None => None,
        };
        told.unwrap_or_else(|| Standing {
            charge: (!is_served).then_some(Sum::ZERO),
            ..self.standing()
        })
    }

    /// Makes the call free, whether or not it has been charged by then.
    pub(super) fn undo(&self) -> Undo {
        let call = self.call.clone();
        Undo(Arc::new(move || {
            let undoing = tokio::spawn(call.clone().void());
            Box::pin(async { drop(undoing.await) })
        }))
    }

    /// Only the first call does anything. The work is a task, so that no hang-up can stop it.
    fn close(&mut self, is_served: bool) -> Option<oneshot::Receiver<Standing>> {
        let (renewal, run) = (self.renewal.take(), self.run.take());
        if !std::mem::take(&mut self.may_hold) {
            return None;
        }
        let (call, is_owed, (tell, told)) =
            (self.call.clone(), is_served && self.is_chargeable, oneshot::channel());
        in_background(async move {
            if is_owed && call.meter.is_open() {
                if let Some(run) = &run {
                    run.forbid_repeats().await;
                }
                let _ = timeout(call.account.agent().limits().body_time, call.meter.closed()).await;
            }
            renewal.inspect(AbortHandle::abort);
            if let Some(run) = run.as_ref().filter(|_| !is_owed) {
                run.forget().await;
            }
            call.settle(is_owed, run.as_ref(), tell).await;
        });
        Some(told)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // A handler that panics has failed, unless its stream has begun.
        self.close(self.has_sent || !std::thread::panicking());
    }
}
