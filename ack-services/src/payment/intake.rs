//! The task that stores new payments: all that arrive during one commit share the next.

use std::collections::HashSet;
use std::sync::Weak;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::insertion::{self, Admission};
use super::processor::{Arrival, Processor};
use super::record::Record;
use super::step::Step;
use crate::Error;
use crate::database::Transaction;
use crate::error::QueryResult;
use crate::problem::Problem;

/// How many payments share a commit, and how many more may wait in line.
pub(super) const QUEUE: usize = 64;
/// After a commit that was shared. Another process gets at a SQLite file only while it is free.
const PAUSE: Duration = Duration::from_millis(1);

/// Runs until the service is dropped.
pub(super) async fn run(service: Weak<Processor>, mut queue: mpsc::Receiver<Arrival>) {
    let mut arrivals = Vec::new();
    while let count @ 1.. = queue.recv_many(&mut arrivals, QUEUE).await {
        let Some(service) = service.upgrade() else { return };
        // A task of its own, so that a signer which panics ends no more than this commit.
        let arrivals = std::mem::take(&mut arrivals);
        tokio::spawn(async move { service.store_together(arrivals).await }).await.ok();
        if count > 1 {
            tokio::time::sleep(PAUSE).await;
        }
    }
}

impl Processor {
    /// Stores a new payment, unless there is one in its place, and returns the one that stands.
    pub(super) async fn store(&self, draft: Record) -> Result<Record, Problem> {
        let (answer, answered) = oneshot::channel();
        if self.arrivals.send(Arrival { record: draft.clone(), answer }).await.is_ok()
            && let Ok(answer) = answered.await
        {
            return answer;
        }
        let transaction = self.table.0.lock_all(self.locks_for(&draft).collect()).await?;
        let admission = self.commit(transaction, vec![draft], false).await?.pop();
        admission.ok_or_else(|| Error::unavailable("the payment was not stored"))?.into_answer()
    }

    /// An arrival that gets no answer is stored alone, and takes each step by itself. So one that
    /// the database refuses fails no other.
    async fn store_together(&self, mut arrivals: Vec<Arrival>) {
        let is_shut = self.is_shut.try_read();
        let takes_steps = is_shut.as_ref().is_ok_and(|is_shut| !**is_shut);
        let locks = arrivals.iter().flat_map(|it| self.locks_for(&it.record)).collect();
        let transaction = match self.table.0.lock_all(locks).await {
            Ok(transaction) => transaction,
            Err(error) => {
                for Arrival { answer, .. } in arrivals {
                    answer.send(Err(Error::unavailable(error.to_string()).into())).ok();
                }
                return;
            }
        };
        // One who has hung up meanwhile may since have been told that there is no payment.
        let mut requests = HashSet::new();
        arrivals.retain(|it| !it.answer.is_closed() && requests.insert(it.record.request_key()));
        let (drafts, answers): (_, Vec<_>) =
            arrivals.into_iter().map(|it| (it.record, it.answer)).unzip();
        match self.commit(transaction, drafts, takes_steps).await {
            Ok(admissions) => {
                for (answer, admission) in answers.into_iter().zip(admissions) {
                    answer.send(admission.into_answer()).ok();
                }
            }
            Err(error) => tracing::warn!(%error, "new payments are stored one by one"),
        }
    }

    async fn commit(
        &self,
        mut transaction: Transaction,
        drafts: Vec<Record>,
        takes_steps: bool,
    ) -> Result<Vec<Admission>, Error> {
        let mut admissions = insertion::admit(&mut transaction, drafts).await?;
        let mut new: Vec<_> = admissions.iter_mut().filter_map(Admission::as_new).collect();
        if takes_steps {
            self.take_local_steps(&mut transaction, &mut new).await?;
        }
        insertion::write(&mut transaction, &new).await?;
        transaction.commit().await.db()?;
        for record in new.iter().filter(|record| record.step != Step::Screening) {
            tracing::info!(payment = record.id(), step = ?record.step, "a payment moved on");
            if record.step == Step::Notifying {
                self.wake.notify_one();
            }
        }
        Ok(admissions)
    }
}
