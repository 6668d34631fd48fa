//! The task that takes up payments which are due: retries, expiries, and what a crash left.

use std::sync::{Arc, Weak};
use std::time::Duration;

use ack_axum::proto::Timestamp;
use tokio::sync::Notify;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, sleep, timeout_at};

use super::processor::Processor;
use super::record::Record;
use super::step::Step;
use crate::Error;

const AT_ONCE: usize = 32;
const TICK: Duration = Duration::from_millis(500);
const SETBACKS_EVERY: Duration = Duration::from_secs(300);
/// How long a request waits for the work that it started. The work goes on after it.
const PATIENCE: Duration = Duration::from_secs(3);

/// Runs until the service is shut down or dropped.
pub(super) async fn run(service: Weak<Processor>, wake: Arc<Notify>) {
    let (mut running, mut setbacks_due) = (JoinSet::new(), Instant::now());
    while let Some(service) = service.upgrade() {
        if *service.is_shut.read().await {
            return;
        }
        if Instant::now() >= setbacks_due {
            setbacks_due = Instant::now() + SETBACKS_EVERY;
            let read = timeout_at(setbacks_due, Arc::clone(&service).read_setbacks());
            running.spawn(async { read.await.unwrap_or_default() });
        }
        while running.try_join_next().is_some() {}
        if let Err(error) = take_up_due(service, &mut running).await {
            tracing::warn!(%error, "payments that are due cannot be read");
        }
        tokio::select! {
            () = wake.notified() => {}
            () = sleep(TICK) => {}
            Some(_) = running.join_next() => {}
        }
    }
}

async fn take_up_due(service: Arc<Processor>, running: &mut JoinSet<()>) -> Result<(), Error> {
    let now = service.agent.now();
    for id in service.table.due(now, AT_ONCE.saturating_sub(running.len())).await? {
        if service.table.claim(&id, now, now + service.lease).await? {
            running.spawn(advance(Arc::clone(&service), id));
        }
    }
    Ok(())
}

async fn advance(service: Arc<Processor>, id: String) {
    let is_shut = service.is_shut.read().await;
    if !*is_shut && let Err(error) = service.advance(&id).await {
        tracing::warn!(payment = id, %error, "a payment's progress cannot be stored");
    }
}

impl Processor {
    /// Stores a change, if `change` says that it made one, and starts what follows from it.
    pub(super) async fn change<E: From<Error>>(
        self: &Arc<Self>,
        seen: &Record,
        change: impl FnOnce(&mut Record, Timestamp) -> Result<bool, E>,
    ) -> Result<Record, E> {
        let change = |record: &mut Record| {
            let now = self.agent.now();
            change(record, now).map(|is_changed| is_changed.then_some(now))
        };
        self.table.update(seen, change).await?;
        Ok(self.drive(seen.id()).await?)
    }

    /// Starts work on the payment if it is due by `due_by`. The work is a task of its own, so a
    /// caller who hangs up stops nothing.
    pub(super) async fn start(
        self: &Arc<Self>,
        id: &str,
        due_by: Timestamp,
    ) -> Result<Option<JoinHandle<()>>, Error> {
        let is_open = self.is_shut.try_read().is_ok_and(|is_shut| !*is_shut);
        let (service, id) = (Arc::clone(self), id.to_owned());
        // So is the claim: one that no work follows would hold the payment up for a whole lease.
        let starting = tokio::spawn(async move {
            let until = service.agent.now() + service.lease;
            let is_ours = is_open && service.table.claim(&id, due_by, until).await?;
            Ok(is_ours.then(|| tokio::spawn(advance(service, id))))
        });
        starting.await.map_err(|_| Error::unavailable("the work on the payment did not start"))?
    }

    /// Starts what is due, and waits a little for the outcome, whichever instance is at work.
    pub(super) async fn drive(self: &Arc<Self>, id: &str) -> Result<Record, Error> {
        let deadline = Instant::now() + PATIENCE;
        if let Some(work) = self.start(id, self.agent.now()).await? {
            let _still_running = timeout_at(deadline, work).await;
        }
        loop {
            let record = self.table.get(id).await?;
            let is_first_try = record.step.is_active() && record.progress.attempts == 0;
            if !is_first_try || record.step == Step::Notifying || Instant::now() >= deadline {
                return Ok(record);
            }
            sleep(Duration::from_millis(100)).await;
        }
    }
}
