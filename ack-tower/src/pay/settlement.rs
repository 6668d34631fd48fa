//! Moves the money of a transfer. Each attempt is written down before it is made.

use std::time::Duration;

use http::Response;

use super::kept::{Intent, KeptAnswer, Record, Run, Stage, Stored, in_progress};
use super::verified::Verified;
use crate::agent::store_failed;
use crate::gate::buffered::BufferedCall;
use crate::proto::random;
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
        let attempt = random::uuid().to_string();
        let announce = async {
            let begin = |record: &mut Record| {
                record.stage = Stage::Settling;
                (record.settling, record.answer) = (Some(attempt.clone()), answer.clone());
            };
            if !run.update(begin).await.map_err(store_failed)? {
                return Err(in_progress());
            }
            let written = async {
                self.mark_sent().await?;
                self.journal.settling(&attempt).await
            };
            let written = written.await;
            if written.is_err() {
                self.unmark_sent().await;
            }
            written
        };
        announce.await.map_err(|refusal| Unpaid::No(refusal.into()))?;
        let mut outcome = transfer.settle(self.agent.now()).await;
        for pause in PAUSES {
            if matches!(outcome, Outcome::Unknown) {
                tokio::time::sleep(pause).await;
                outcome = transfer.reconcile(self.agent.now()).await;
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
        self.journal.settling(&attempt).await?;
        let outcome = if can_be_delivered {
            self.mark_sent().await?;
            transfer.reconcile(self.agent.now()).await
        } else {
            self.way.look_up(self.paid.token()).await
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
        attempt: &str,
        outcome: Outcome,
        next: Stage,
    ) -> Result<(), Unpaid> {
        let settlement = match outcome {
            Outcome::Settled(settlement) => settlement,
            Outcome::NotSettled(rejected) => {
                self.journal.not_settled(attempt, rejected.detail()).await;
                // One that somebody else has cashed has cost its payer all the same.
                if !matches!(&rejected, Rejected::Refused(why) if why.code() == Code::ReceiptSpent)
                {
                    self.unmark_sent().await;
                }
                return Err(Unpaid::No(rejected));
            }
            Outcome::Unknown => {
                self.journal.settlement_unknown();
                run.release(|_| {}).await.ok();
                return Err(Unpaid::Unknown);
            }
        };
        self.note_settlement(&settlement);
        run.note_settlement(&settlement);
        // The money has moved, so the sale goes on. Store and books both hold the attempt, from
        // which whatever is not written now is found again.
        let is_ours = run.update(|record| record.stage = next).await.map_err(store_failed);
        self.journal.taken().await.ok();
        match is_ours {
            // The request that has taken the call over runs its handler.
            Ok(false) if self.settles_first => Err(Unpaid::Unknown),
            _ => Ok(()),
        }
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
