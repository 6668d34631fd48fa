//! Moves the money of a transfer. Each attempt is written down before it is made.

use std::time::Duration;

use http::Response;

use super::kept::{Intent, KeptAnswer, Record, Run, Settling, Stage, Stored, in_progress};
use super::verified::Verified;
use crate::agent::store_failed;
use crate::gate::buffered::BufferedCall;
use crate::proto::{Timestamp, random};
use crate::ways::selling::{Outcome, Rejected, Transfer};
use crate::{Body, Code, Refusal};

/// How long a request waits before each attempt to learn an unknown outcome.
const PAUSES: [Duration; 3] =
    [Duration::from_millis(200), Duration::from_millis(600), Duration::from_millis(1200)];

/// Why a transfer has not paid for its call.
pub(super) enum Unpaid {
    /// It is certain that no money has moved.
    No(Rejected),
    Unknown,
}

impl From<Unpaid> for Rejected {
    fn from(unpaid: Unpaid) -> Self {
        let detail = "it is not known yet whether the payment has settled; send the same one again";
        match unpaid {
            Unpaid::No(rejected) => rejected,
            Unpaid::Unknown => Refusal::new(Code::SettlementUnavailable, detail).into(),
        }
    }
}

impl Verified {
    /// Settles, unless the money has moved. `answer` is stored first, so that it can still be
    /// fetched if the outcome comes late.
    pub(super) async fn settle(&self, run: &Run, answer: Option<KeptAnswer>) -> Result<(), Unpaid> {
        let Some(transfer) = self.unsettled() else { return Ok(()) };
        let since = self.agent.now();
        let attempt = Settling { id: random::uuid().to_string(), since: since.unix() };
        let announce = async {
            let begin = |record: &mut Record| {
                record.stage = Stage::Settling;
                (record.settling, record.answer) = (Some(attempt.clone()), answer.clone());
            };
            if !run.update(begin).await.map_err(store_failed)? {
                return Err(in_progress());
            }
            self.journal.settling(&attempt.id).await
        };
        announce.await.map_err(|refusal| Unpaid::No(refusal.into()))?;
        let mut outcome = transfer.settle(since).await;
        for pause in PAUSES {
            if matches!(outcome, Outcome::Unknown) {
                tokio::time::sleep(pause).await;
                outcome = transfer.reconcile(since, self.agent.now()).await;
            }
        }
        self.note(run, &attempt, outcome, Stage::Running).await
    }

    /// Goes on with a settlement that an earlier request left open, and leaves the record at `next`.
    /// Unless something `can_be_delivered` for it, no money is moved.
    pub(super) async fn resume_settling(
        &self,
        (intent, old): (&Intent<'_>, &Stored),
        transfer: &dyn Transfer,
        (can_be_delivered, next): (bool, Stage),
    ) -> Result<(), Rejected> {
        let attempt = old.record.settling.clone().ok_or_else(in_progress)?;
        let run = intent.take_over(old, |_| {}).await?.ok_or_else(in_progress)?;
        let (since, now) = (Timestamp::from_unix(attempt.since), self.agent.now());
        self.journal.settling(&attempt.id).await?;
        let outcome = match can_be_delivered {
            true => transfer.reconcile(since, now).await,
            false => self.way.look_up(self.paid.token(), since, now).await,
        };
        let noted = self.note(&run, &attempt, outcome, next).await;
        match &noted {
            Err(Unpaid::No(_)) => drop(run.end(Err("it was not settled")).await),
            _ => drop(run.release(|_| {}).await),
        }
        Ok(noted?)
    }

    async fn note(
        &self,
        run: &Run,
        attempt: &Settling,
        outcome: Outcome,
        next: Stage,
    ) -> Result<(), Unpaid> {
        let settlement = match outcome {
            Outcome::Settled(settlement) => settlement,
            Outcome::NotSettled(rejected) => {
                self.journal.not_settled(&attempt.id, rejected.detail()).await;
                return Err(Unpaid::No(rejected));
            }
            Outcome::Unknown => {
                self.journal.settlement_unknown();
                run.release(|_| {}).await.ok();
                return Err(Unpaid::Unknown);
            }
        };
        self.note_settlement(&settlement);
        // The money has moved, so the sale goes on. Store and books both hold the attempt, from
        // which whatever is not written now is found again.
        let done = |record: &mut Record| {
            (record.stage, record.settlement) = (next, Some(settlement.clone()));
        };
        run.update(done).await.map_err(store_failed).ok();
        self.journal.taken().await.ok();
        Ok(())
    }

    /// Tells the buyer of the settlement, in its own protocol.
    pub(super) async fn acknowledge(
        &self,
        call: &BufferedCall,
        mut response: Response<Body>,
    ) -> Response<Body> {
        let Some((transfer, settlement)) = self.transfer.as_ref().zip(self.paid.settlement())
        else {
            return response;
        };
        let said = transfer.acknowledge(settlement).await;
        response.headers_mut().extend(said.headers);
        call.add_tool_meta(response, self.agent.limits().body_bytes, said.tool_meta).await
    }
}
