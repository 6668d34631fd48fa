//! Counts open connections, and makes room for a new one at the cost of the longest idle.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::{Instant, timeout};

use super::Activity;

/// Files that the rest of the process needs: its stores, databases and fetches.
const SPARE_FILES: u64 = 128;
const CLOSING_TIME: Duration = Duration::from_millis(100);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(10);

type Open = Arc<Mutex<HashMap<u64, (Activity, oneshot::Sender<()>)>>>;

pub(super) struct Slots {
    count: u32,
    free: Arc<Semaphore>,
    open: Open,
    next_id: u64,
    warned_at: Option<Instant>,
}

/// A connection's entry among those that can be closed for room.
pub(super) struct Entry {
    id: u64,
    open: Open,
    evicted: oneshot::Receiver<()>,
}

fn lock(open: &Open) -> MutexGuard<'_, HashMap<u64, (Activity, oneshot::Sender<()>)>> {
    open.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Slots {
    /// No more than the process has files for, if each connection needs a second one.
    pub(super) fn new(wanted: u32) -> Self {
        let room = open_files().map(|files| (files.saturating_sub(SPARE_FILES) / 2).max(16));
        let count = room.and_then(|room| u32::try_from(room).ok()).unwrap_or(wanted).min(wanted);
        if count < wanted {
            tracing::info!("the limit on open files leaves room for {count} connections");
        }
        let free = Arc::new(Semaphore::new(count as usize));
        Self { count, free, open: Open::default(), next_id: 0, warned_at: None }
    }

    /// `None` if every connection is being served.
    pub(super) async fn take(
        &mut self,
        activity: &Activity,
    ) -> Option<(OwnedSemaphorePermit, Entry)> {
        let permit = match self.free.clone().try_acquire_owned() {
            Ok(permit) => permit,
            Err(_) => self.make_room().await?,
        };
        let (evict, evicted) = oneshot::channel();
        self.next_id += 1;
        lock(&self.open).insert(self.next_id, (activity.clone(), evict));
        Some((permit, Entry { id: self.next_id, open: self.open.clone(), evicted }))
    }

    async fn make_room(&mut self) -> Option<OwnedSemaphorePermit> {
        if self.warned_at.is_none_or(|at| at.elapsed() > BETWEEN_WARNINGS) {
            tracing::warn!("all {} connections are taken; idle ones are closed", self.count);
            self.warned_at = Some(Instant::now());
        }
        {
            let mut open = lock(&self.open);
            let idle =
                open.iter().filter_map(|(id, (activity, _))| Some((activity.idle_since()?, *id)));
            let (_, longest) = idle.min()?;
            open.remove(&longest);
        }
        timeout(CLOSING_TIME, self.free.clone().acquire_owned()).await.ok()?.ok()
    }

    pub(super) async fn all_free(self) {
        drop(self.free.acquire_many(self.count).await);
    }
}

impl Entry {
    pub(super) async fn evicted(&mut self) {
        (&mut self.evicted).await.ok();
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        lock(&self.open).remove(&self.id);
    }
}

#[cfg(unix)]
fn open_files() -> Option<u64> {
    rustix::process::getrlimit(rustix::process::Resource::Nofile).current
}

#[cfg(not(unix))]
fn open_files() -> Option<u64> {
    None
}
