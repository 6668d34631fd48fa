//! A store in one file.

mod folder;
mod step;
#[cfg(test)]
mod tests;
mod writer;

use std::path::Path;
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::oneshot;

use self::folder::Folder;
use self::step::{Action, Step};
use self::writer::{Job, Writer};
use super::{Claim, Claimed, Key, Lifetime, Store, StoreError};
use crate::proto::Timestamp;
use crate::{Error, ErrorKind};

/// How many calls may wait for the disk.
const QUEUE: usize = 16_384;

/// A store in one file, for one server. What a call changes is on disk before the call returns.
///
/// A thread of its own commits all waiting calls together. Dropping the store closes the file and
/// frees the folder before it returns.
///
/// ```
/// # use ack_tower::store::FileStore;
/// # let folder = tempfile::tempdir()?;
/// let store = FileStore::open(&folder)?;
/// assert!(FileStore::open(&folder).is_err(), "one process at a time");
/// # Ok::<(), ack_tower::BoxError>(())
/// ```
#[derive(Debug)]
pub struct FileStore {
    // The order matters: the queue closes first, which ends the thread.
    jobs: SyncSender<Job>,
    _thread: JoinOnDrop,
}

impl FileStore {
    /// Opens `store.redb` in `dir`, and makes both if they do not exist.
    ///
    /// This blocks while it checks the whole file. It fails if another process uses the folder, or
    /// if the file is damaged or from a newer release. It never replaces a file.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, Error> {
        let folder = Folder::lock(dir.as_ref())?;
        Self::start(Writer::new(Box::new(move || folder.open()))?)
    }

    /// Whether `dir` holds a store, sound or not.
    pub(crate) fn exists(dir: impl AsRef<Path>) -> bool {
        folder::has_file(dir.as_ref())
    }

    fn start(writer: Writer) -> Result<Self, Error> {
        let (jobs, queue) = sync_channel(QUEUE);
        let thread = thread::Builder::new().name("ack-store".into());
        let thread = thread.spawn(move || writer.run(&queue)).map_err(|cause| {
            Error::new(ErrorKind::Store, format!("cannot start the store's thread: {cause}"))
        })?;
        Ok(Self { jobs, _thread: JoinOnDrop(Some(thread)) })
    }

    /// Yields the value that the action read or wrote.
    async fn run(
        &self,
        key: Key,
        life: Lifetime,
        action: Action,
    ) -> Result<Option<Bytes>, StoreError> {
        let stopped = || StoreError::new("the file store's thread has stopped");
        let (reply, answer) = oneshot::channel();
        let mut job = Job { step: Step { key, life, action }, reply };
        loop {
            job = match self.jobs.try_send(job) {
                Ok(()) => break,
                // It is the payer's money, and there is at most one for each claim that was granted.
                Err(TrySendError::Full(job)) if matches!(job.step.action, Action::GiveBack(_)) => {
                    job
                }
                Err(TrySendError::Full(_)) => {
                    return Err(StoreError::new("too many calls are waiting for the disk"));
                }
                Err(TrySendError::Disconnected(_)) => return Err(stopped()),
            };
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        answer.await.map_err(|_| stopped())?
    }
}

#[async_trait]
impl Store for FileStore {
    async fn mark(&self, key: Key, life: Lifetime) -> Result<bool, StoreError> {
        Ok(self.run(key, life, Action::Mark).await?.is_some())
    }

    async fn get(&self, key: Key, now: Timestamp) -> Result<Option<Bytes>, StoreError> {
        self.run(key, Lifetime::new(now, now), Action::Get).await
    }

    async fn put(&self, key: Key, value: Bytes, life: Lifetime) -> Result<(), StoreError> {
        self.run(key, life, Action::Put(value)).await.map(drop)
    }

    async fn swap(
        &self,
        key: Key,
        expected: Option<Bytes>,
        value: Bytes,
        life: Lifetime,
    ) -> Result<bool, StoreError> {
        Ok(self.run(key, life, Action::Swap { expected, value }).await?.is_some())
    }

    async fn claim(&self, claim: &Claim) -> Result<Claimed, StoreError> {
        let written = self.run(claim.key(), claim.life(), Action::Claim(claim.clone())).await?;
        Ok(if written.is_some() { Claimed::Granted } else { Claimed::Exhausted })
    }

    async fn give_back(&self, claim: &Claim) -> Result<bool, StoreError> {
        Ok(self.run(claim.key(), claim.life(), Action::GiveBack(claim.clone())).await?.is_some())
    }
}

#[derive(Debug)]
struct JoinOnDrop(Option<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        if self.0.take().is_some_and(|thread| thread.join().is_err()) {
            tracing::error!("the file store's thread had panicked");
        }
    }
}
