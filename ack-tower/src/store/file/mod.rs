//! A store in one file.

pub(super) mod copy;
#[cfg(test)]
mod disk_tests;
mod folder;
#[cfg(test)]
mod sharing_tests;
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

use self::folder::{Access, Folder};
use self::step::{Outcome, Step};
use self::writer::{Job, Writer};
use super::{Claim, Claimed, Key, Lifetime, Store, StoreError, Swap};
use crate::proto::Timestamp;
use crate::{Error, ErrorKind};

/// How many calls may wait for the disk.
const QUEUE: usize = 16_384;

/// A store in one file, for one machine. What a call changes is on disk before the call returns.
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
        Self::open_with(dir.as_ref(), Access::Alone)
    }

    /// Like [`open`](Self::open), for any number of processes that all open the folder this way.
    ///
    /// They take turns for one commit at a time, and a crash of one does not disturb the others.
    /// Commits cost more, and one that fails is not undone, so a failing disk can lose a use. It
    /// needs Linux, macOS or Windows.
    ///
    /// ```
    /// # use ack_tower::store::FileStore;
    /// # let folder = tempfile::tempdir()?;
    /// let (one, another) = (FileStore::open_shared(&folder)?, FileStore::open_shared(&folder)?);
    /// # Ok::<(), ack_tower::BoxError>(())
    /// ```
    pub fn open_shared(dir: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_with(dir.as_ref(), Access::Shared)
    }

    fn open_with(dir: &Path, access: Access) -> Result<Self, Error> {
        let folder = Folder::lock(dir, access)?;
        Self::start(Writer::new(Box::new(move || folder.open()), access)?)
    }

    /// Gives `dir` an empty store if it has none. Several processes may do so at once.
    pub(crate) fn create(dir: &Path) -> Result<(), Error> {
        Folder::lock(dir, Access::Shared).map(drop)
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

    async fn run(&self, step: Step) -> Result<Outcome, StoreError> {
        let stopped = || StoreError::new("the file store's thread has stopped");
        let (reply, answer) = oneshot::channel();
        let mut job = Job { step, reply };
        loop {
            job = match self.jobs.try_send(job) {
                Ok(()) => break,
                // It is the payer's money, and there is at most one for each claim that was granted.
                Err(TrySendError::Full(job)) if matches!(job.step, Step::GiveBack(..)) => job,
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
        Ok(self.run(Step::Mark(key, life)).await? == Outcome::Written)
    }

    async fn get(&self, key: Key, now: Timestamp) -> Result<Option<Bytes>, StoreError> {
        match self.run(Step::Get(key, now)).await? {
            Outcome::Read(value) => Ok(value),
            _ => Ok(None),
        }
    }

    async fn put(&self, key: Key, value: Bytes, life: Lifetime) -> Result<(), StoreError> {
        self.run(Step::Put(key, Some(value), life)).await.map(drop)
    }

    async fn swap(
        &self,
        key: Key,
        expected: Option<Bytes>,
        value: Bytes,
        life: Lifetime,
    ) -> Result<bool, StoreError> {
        self.apply(&Swap::new(key, expected, Some(value), life)).await
    }

    async fn claim(&self, claim: &Claim) -> Result<Claimed, StoreError> {
        let outcome = self.run(Step::Claim(claim.clone(), None)).await?;
        Ok(Claimed::granted_if(outcome == Outcome::Written))
    }

    async fn give_back(&self, claim: &Claim) -> Result<bool, StoreError> {
        Ok(self.run(Step::GiveBack(claim.clone(), None)).await? == Outcome::Written)
    }

    async fn remove(&self, key: Key, now: Timestamp) -> Result<(), StoreError> {
        self.run(Step::Put(key, None, Lifetime::over(now))).await.map(drop)
    }

    async fn apply(&self, swap: &Swap) -> Result<bool, StoreError> {
        Ok(self.run(Step::Swap(swap.clone())).await? == Outcome::Written)
    }

    async fn claim_with(&self, claim: &Claim, swap: &Swap) -> Result<Option<Claimed>, StoreError> {
        let step = Step::Claim(claim.clone(), Some(swap.beside(claim)?.clone()));
        Ok(self.run(step).await?.taken().map(Claimed::granted_if))
    }

    async fn give_back_with(&self, claim: &Claim, swap: &Swap) -> Result<Option<bool>, StoreError> {
        let step = Step::GiveBack(claim.clone(), Some(swap.beside(claim)?.clone()));
        Ok(self.run(step).await?.taken())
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
