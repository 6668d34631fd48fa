//! What a metered call writes in the background: renewals of its hold, its charge, and the return
//! of a charge.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, oneshot};
use tokio::time::{Instant, sleep};

use super::account::{Account, CallFacts, Change, Changed, Outcome, Transfer};
use super::keyed::KeyedRun;
use super::meter::Meter;
use crate::Refusal;
use crate::proto::balance::Sum;
use crate::proto::{LineKind, Standing, random};

/// The pause before a write is tried again while the store is down.
const RETRY: Duration = Duration::from_secs(1);

pub(super) struct MeteredCall {
    pub(super) account: Account,
    pub(super) id: String,
    pub(super) meter: Meter,
    facts: CallFacts,
    /// Locked while the charge is being made.
    stage: Mutex<Stage>,
}

#[derive(Clone, Copy)]
enum Stage {
    Open,
    Charged(Sum),
    /// Its answer could not be sent.
    Void,
}

impl MeteredCall {
    pub(super) fn new(account: Account, meter: Meter, facts: CallFacts) -> Self {
        let (id, stage) = (random::uuid().simple().to_string(), Mutex::new(Stage::Open));
        Self { account, id, meter, facts, stage }
    }

    fn reservation(&self) -> Duration {
        self.account.agent().limits().reservation
    }

    pub(super) async fn renew(self: Arc<Self>) {
        loop {
            sleep((self.reservation() / 4).max(Duration::from_millis(100))).await;
            let renewed = self.account.change(Change::Renew { call: self.id.clone() }).await;
            if renewed.is_ok_and(|renewed| renewed.outcome == Outcome::NoHold) {
                return;
            }
        }
    }

    /// Tries until the hold would have lapsed. The caller waits for the first try only.
    pub(super) async fn settle(
        &self,
        is_owed: bool,
        run: Option<&KeyedRun>,
        tell: oneshot::Sender<Standing>,
    ) {
        let mut stage = self.stage.lock().await;
        let is_owed = is_owed && matches!(*stage, Stage::Open);
        let cost = if is_owed { self.meter.due() } else { Sum::ZERO };
        let facts = CallFacts { units: self.meter.units(), ..self.facts.clone() };
        let (mut tell, last_try) = (Some(tell), Instant::now() + self.reservation());
        let mut owed = (cost, run);
        let settled = loop {
            match self.try_settle(&mut owed, facts.clone()).await {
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
                *stage = Stage::Charged(charge);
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

    /// The run's share is worked out once, since a repeat of the call counts on it from then on.
    async fn try_settle(
        &self,
        (cost, run): &mut (Sum, Option<&KeyedRun>),
        facts: CallFacts,
    ) -> Result<Changed, Refusal> {
        if let Some(unnoted) = *run {
            (*cost, *run) = (unnoted.share_of(*cost).await?, None);
        }
        self.account.change(Change::Settle { call: self.id.clone(), cost: *cost, facts }).await
    }

    /// Makes the call free. It returns after the first try, and further ones go on without it.
    pub(super) async fn void(self: Arc<Self>) {
        let Stage::Charged(amount) = std::mem::replace(&mut *self.stage.lock().await, Stage::Void)
        else {
            return;
        };
        let (kind, id, facts) = (LineKind::GiveBack, self.id.clone(), self.facts.clone());
        let (until, last_try) = (
            self.account.agent().now() + self.reservation() * 2,
            Instant::now() + self.reservation(),
        );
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
