//! One call's hold on a balance, from before its handler runs to its charge.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, oneshot};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout};

use super::account::{Account, CallFacts, Change, Changed, Outcome, Transfer};
use super::meter::Meter;
use crate::Refusal;
use crate::gate::Undo;
use crate::gate::presence::in_background;
use crate::proto::balance::Sum;
use crate::proto::{LineKind, Standing, random};

/// The pause before a charge is tried again while the store is down.
const RETRY: Duration = Duration::from_secs(1);

/// Dropping it charges what was used, since that is a caller who has hung up.
pub(super) struct Reservation {
    call: Arc<Call>,
    /// The balance as it was last seen, and what the call then held.
    seen: Changed,
    held: Sum,
    /// Whether the store may have a hold to end.
    may_hold: bool,
    /// Whether anything can be owed.
    is_chargeable: bool,
    renewal: Option<AbortHandle>,
}

struct Call {
    account: Account,
    id: String,
    meter: Meter,
    facts: CallFacts,
    /// Locked while the charge is being made.
    fate: Mutex<Fate>,
}

#[derive(Clone, Copy)]
enum Fate {
    Open,
    Charged(Sum),
    /// Its answer could not be sent.
    Void,
}

impl Reservation {
    /// One that holds nothing yet.
    pub(super) fn new(account: Account, meter: Meter, facts: CallFacts) -> Self {
        let (id, fate) = (random::uuid().simple().to_string(), Mutex::new(Fate::Open));
        Self {
            call: Arc::new(Call { account, id, meter, facts, fate }),
            seen: Changed { outcome: Outcome::NoHold, balance: Sum::ZERO, reserved: Sum::ZERO },
            held: Sum::ZERO,
            may_hold: false,
            is_chargeable: false,
            renewal: None,
        }
    }

    pub(super) fn id(&self) -> &str {
        &self.call.id
    }

    pub(super) fn meter(&self) -> &Meter {
        &self.call.meter
    }

    pub(super) fn held(&self) -> Sum {
        self.held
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
        self.call.account.transfer(transfer).await
    }

    /// Reserves what a call needs to start.
    pub(super) async fn take(&mut self) -> Result<Outcome, Refusal> {
        self.may_hold = true;
        let (call, amount) = (self.call.id.clone(), self.meter().tariff().reserve);
        let outcome = self.hold(Change::Reserve { call, amount }).await?;
        self.may_hold = matches!(outcome, Outcome::Done(_));
        Ok(outcome)
    }

    /// The handler is about to run. From now on the hold is renewed, and usage is owed unless the
    /// call `is_free`.
    pub(super) fn start(&mut self, is_free: bool) {
        self.is_chargeable = !is_free;
        self.renewal = Some(tokio::spawn(self.call.clone().renew()).abort_handle());
    }

    /// The call has failed, so nothing is owed, even if the caller hangs up on seeing that.
    pub(super) fn waive(&mut self) {
        self.is_chargeable = false;
    }

    /// Reserves what has been used and one step more, or as much of that step as is free.
    pub(super) async fn extend(&mut self) -> Result<Outcome, Refusal> {
        let (tariff, used) = (self.meter().tariff(), self.meter().used());
        let least = used.min(tariff.ceiling);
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

    /// Charges the call if it `is_served`, and releases the rest. The standing has no charge if that
    /// is not known yet.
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
        let renewal = self.renewal.take();
        if !std::mem::take(&mut self.may_hold) {
            return None;
        }
        let (call, is_owed, (tell, told)) =
            (self.call.clone(), is_served && self.is_chargeable, oneshot::channel());
        in_background(async move {
            if is_owed && call.meter.is_open() {
                let _ = timeout(call.account.agent().limits().body_time, call.meter.closed()).await;
            }
            renewal.inspect(AbortHandle::abort);
            call.settle(is_owed, tell).await;
        });
        Some(told)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // A handler that panics has failed.
        self.close(!std::thread::panicking());
    }
}

impl Call {
    fn lease(&self) -> Duration {
        self.account.agent().limits().reservation
    }

    async fn renew(self: Arc<Self>) {
        loop {
            sleep((self.lease() / 4).max(Duration::from_millis(100))).await;
            let renewed = self.account.change(Change::Renew { call: self.id.clone() }).await;
            if renewed.is_ok_and(|renewed| renewed.outcome == Outcome::NoHold) {
                return;
            }
        }
    }

    /// Tries until the hold would have lapsed. The caller waits for the first try only.
    async fn settle(&self, is_owed: bool, tell: oneshot::Sender<Standing>) {
        let mut fate = self.fate.lock().await;
        let is_owed = is_owed && matches!(*fate, Fate::Open);
        let cost = if is_owed { self.meter.due() } else { Sum::ZERO };
        let facts = CallFacts { units: self.meter.units(), ..self.facts.clone() };
        let (mut tell, last_try) = (Some(tell), Instant::now() + self.lease());
        let settled = loop {
            let change = Change::Settle { call: self.id.clone(), cost, facts: facts.clone() };
            match self.account.change(change).await {
                Ok(settled) => break Some(settled),
                Err(_) if Instant::now() < last_try => tell = None,
                Err(_) => break None,
            }
            sleep(RETRY).await;
        };
        let (call, caller) = (self.id.as_str(), self.account.caller().as_str());
        let charge = match settled.map(|settled| settled.outcome) {
            Some(Outcome::Done(charge)) => Some(charge),
            _ => (cost == Sum::ZERO).then_some(cost),
        };
        match charge {
            Some(Sum::ZERO) => count("released"),
            Some(charge) => {
                *fate = Fate::Charged(charge);
                tracing::info!(call, caller, amount = %self.account.money(charge), "call charged");
                count("charged");
            }
            None => {
                let amount = self.account.money(cost);
                tracing::warn!(call, caller, %amount, "call may not have been charged");
                count("lost");
            }
        }
        if let Some((tell, settled)) = tell.zip(settled) {
            let standing = self.account.standing((settled.balance, settled.reserved), Some(call));
            let _ = tell.send(Standing { charge, ..standing });
        }
    }

    async fn void(self: Arc<Self>) {
        let Fate::Charged(amount) = std::mem::replace(&mut *self.fate.lock().await, Fate::Void)
        else {
            return;
        };
        let (kind, id, facts) = (LineKind::GiveBack, self.id.clone(), self.facts.clone());
        let (until, last_try) =
            (self.account.agent().now() + self.lease() * 2, Instant::now() + self.lease());
        let transfer = Transfer { kind, id, amount, until, facts, reserve: None };
        if self.account.transfer(transfer.clone()).await.is_ok() {
            return count("given_back");
        }
        tokio::spawn(async move {
            while Instant::now() < last_try {
                sleep(RETRY).await;
                if self.account.transfer(transfer.clone()).await.is_ok() {
                    return count("given_back");
                }
            }
            let (caller, amount) = (self.account.caller().as_str(), self.account.money(amount));
            tracing::error!(call = self.id, caller, %amount, "charge not given back");
            count("not_given_back");
        });
    }
}

pub(super) fn count(event: &'static str) {
    metrics::counter!("ack_metered_total", "event" => event).increment(1);
}
