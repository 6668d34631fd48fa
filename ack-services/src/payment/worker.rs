//! The task that takes up payments which are due: retries, expiries, and what a crash left.

use std::sync::{Arc, Weak};
use std::time::Duration;

use ack_axum::proto::Timestamp;
use tokio::sync::Notify;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, sleep, timeout_at};

use super::Inner;
use super::record::{Record, Step};
use crate::Error;

const AT_ONCE: usize = 32;
const TICK: Duration = Duration::from_millis(500);
/// How long a request waits for the work that it started. The work goes on after it.
const PATIENCE: Duration = Duration::from_secs(3);

/// Runs until the service is shut down or dropped.
pub(super) async fn run(service: Weak<Inner>, wake: Arc<Notify>) {
    let mut running = JoinSet::new();
    while let Some(service) = service.upgrade() {
        if *service.is_shut.read().await {
            return;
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

async fn take_up_due(service: Arc<Inner>, running: &mut JoinSet<()>) -> Result<(), Error> {
    let now = service.agent.now();
    for id in service.table.due(now, AT_ONCE.saturating_sub(running.len())).await? {
        if service.table.claim(&id, now, now + service.lease).await? {
            running.spawn(advance(Arc::clone(&service), id));
        }
    }
    Ok(())
}

async fn advance(service: Arc<Inner>, id: String) {
    let is_shut = service.is_shut.read().await;
    if !*is_shut && let Err(error) = service.advance(&id).await {
        tracing::warn!(payment = id, %error, "a payment's progress cannot be stored");
    }
}

impl Inner {
    /// Starts work on the payment if it is due by `due_by`. The work is a task of its own, so a
    /// caller who hangs up stops nothing.
    pub(super) async fn start(
        self: &Arc<Self>,
        id: &str,
        due_by: Timestamp,
    ) -> Result<Option<JoinHandle<()>>, Error> {
        let is_open = self.is_shut.try_read().is_ok_and(|is_shut| !*is_shut);
        let is_ours =
            is_open && self.table.claim(id, due_by, self.agent.now() + self.lease).await?;
        Ok(is_ours.then(|| tokio::spawn(advance(Arc::clone(self), id.to_owned()))))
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
