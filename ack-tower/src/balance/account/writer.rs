//! Writes an account's changes. One task for each busy account makes all that are waiting in one
//! swap, so calls at once do not fight over the record, and a change costs one round trip at most.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout};

use super::record::Record;
use super::{Account, Change, Changed, Outcome};
use crate::Refusal;
use crate::agent::store_failed;
use crate::proto::Timestamp;
use crate::store::{Key, Lifetime, StoreError};

/// How long a reservation waits for running calls to release money.
const MAX_WAIT: Duration = Duration::from_secs(2);
/// How often it looks whether another server has released some.
const POLL: Duration = Duration::from_millis(50);
/// How often a swap is tried while other servers win.
const MAX_TRIES: usize = 500;
/// A server that knows the record always beats one that must read it first. So a busy one pauses
/// after this many swaps, for long enough that another can read and swap.
const SWAPS_IN_A_ROW: u64 = 16;
const CACHE_BYTES: u64 = 16 << 20;

/// One agent's writers, and what they last saw.
struct Writers {
    queues: Mutex<HashMap<Key, mpsc::UnboundedSender<Job>>>,
    known: moka::sync::Cache<Key, Arc<Known>>,
}

/// An account as it was last read or written. It may be out of date, which a swap finds out.
#[derive(Clone)]
struct Known {
    stored: Option<Bytes>,
    /// Its `booked` can be ahead of the stored one, and goes along with the next write.
    record: Record,
    swaps: u64,
}

struct Job {
    change: Change,
    waits_until: Instant,
    reply: oneshot::Sender<Result<Changed, Refusal>>,
}

impl Default for Writers {
    fn default() -> Self {
        let weigher = |_: &Key, known: &Arc<Known>| {
            (512 + 4 * known.stored.as_ref().map_or(0, Bytes::len)).try_into().unwrap_or(u32::MAX)
        };
        let known = moka::sync::Cache::builder().max_capacity(CACHE_BYTES).weigher(weigher).build();
        Self { queues: Mutex::default(), known }
    }
}

impl Writers {
    fn queues(&self) -> MutexGuard<'_, HashMap<Key, mpsc::UnboundedSender<Job>>> {
        self.queues.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn enqueue(self: Arc<Self>, account: &Account, job: Job) {
        let mut queues = self.queues();
        let job = match queues.get(&account.0.key) {
            None => job,
            Some(queue) => match queue.send(job) {
                Ok(()) => return,
                Err(unsent) => unsent.0,
            },
        };
        let (sender, queue) = mpsc::unbounded_channel();
        queues.insert(account.0.key, sender);
        drop(queues);
        let known = self.known.get(&account.0.key);
        let (account, pause) = (account.clone(), None);
        tokio::spawn(Writer { writers: self, account, queue, jobs: vec![job], known, pause }.run());
    }
}

pub(super) async fn submit(account: &Account, change: Change) -> Result<Changed, Refusal> {
    let (reply, answer) = oneshot::channel();
    let job = Job { change, waits_until: Instant::now() + MAX_WAIT, reply };
    account.agent().part::<Writers>().enqueue(account, job);
    answer.await.unwrap_or_else(|_| Err(store_failed(StoreError::new("a balance's writer ended"))))
}

struct Writer {
    writers: Arc<Writers>,
    account: Account,
    queue: mpsc::UnboundedReceiver<Job>,
    jobs: Vec<Job>,
    known: Option<Arc<Known>>,
    pause: Option<Duration>,
}

impl Writer {
    async fn run(mut self) {
        loop {
            match self.write().await {
                Ok(changed) => self.answer(changed).await,
                Err(error) => {
                    let refusal = store_failed(error);
                    for job in self.jobs.drain(..) {
                        let _ = job.reply.send(Err(refusal.clone()));
                    }
                }
            }
            if let Some(pause) = self.pause.take().filter(|_| !self.queue.is_empty()) {
                sleep(pause).await;
            }
            if !self.jobs.is_empty() {
                self.jobs.extend(timeout(POLL, self.queue.recv()).await.ok().flatten());
            } else if self.queue.is_empty() && self.retire() {
                return;
            }
        }
    }

    /// Gives the account up, unless a job has just come.
    fn retire(&self) -> bool {
        let key = self.account.0.key;
        if let Some(known) = self.known.as_ref().filter(|known| known.stored.is_some()) {
            self.writers.known.insert(key, known.clone());
        }
        let mut queues = self.writers.queues();
        self.queue.is_empty() && queues.remove(&key).is_some()
    }

    /// Applies all jobs. Yields what came of each.
    async fn write(&mut self) -> Result<Vec<Changed>, StoreError> {
        let agent = self.account.agent().clone();
        // Jobs are taken in before a read and never after it, so that it is fresh for all of them.
        self.gather();
        let (mut known, mut is_fresh) = match self.known.take() {
            Some(known) => (known, false),
            None => (self.read(None).await?, true),
        };
        for _ in 0..MAX_TRIES {
            let (mut record, now) = (known.record.clone(), agent.now());
            let apply = |job: &Job| {
                let outcome = job.change.apply(&mut record, now, agent.limits().reservation);
                Changed { outcome, balance: record.balance(), reserved: record.reserved() }
            };
            let changed: Vec<_> = self.jobs.iter().map(apply).collect();
            if record != known.record {
                if agent.books().is_none() {
                    record.booked = record.last();
                }
                let (value, started) = (record.write(), Instant::now());
                let (key, life) = (self.account.0.key, Lifetime::new(now, Timestamp::MAX));
                if agent.store().swap(key, known.stored.clone(), value.clone(), life).await? {
                    let swaps = known.swaps + 1;
                    self.pause = (swaps % SWAPS_IN_A_ROW == 0).then(|| started.elapsed() * 3);
                    self.known = Some(Arc::new(Known { stored: Some(value), record, swaps }));
                    return Ok(changed);
                }
            } else if is_fresh {
                self.known = Some(known);
                return Ok(changed);
            }
            // Nothing is refused on the word of a record that may be old.
            self.gather();
            (known, is_fresh) = (self.read(Some(&known)).await?, true);
        }
        Err(StoreError::new("other servers keep changing a balance"))
    }

    async fn read(&self, earlier: Option<&Arc<Known>>) -> Result<Arc<Known>, StoreError> {
        let agent = self.account.agent();
        let stored = agent.store().get(self.account.0.key, agent.now()).await?;
        if let Some(same) = earlier.filter(|earlier| earlier.stored == stored) {
            return Ok(same.clone());
        }
        let mut record = Record::read(stored.as_ref())?;
        let booked = earlier.map_or(0, |earlier| earlier.record.booked);
        record.booked = record.booked.max(booked.min(record.last()));
        Ok(Arc::new(Known { stored, record, swaps: 0 }))
    }

    /// Takes in new jobs. What releases money goes before what waits for it, which keeps its order.
    fn gather(&mut self) {
        self.jobs.extend(std::iter::from_fn(|| self.queue.try_recv().ok()));
        self.jobs.retain(|job| !(job.change.can_wait() && job.reply.is_closed()));
        self.jobs.sort_by_key(|job| job.change.can_wait());
    }

    /// Leaves the jobs that go on waiting. A charge is told only after the books were given it.
    async fn answer(&mut self, changed: Vec<Changed>) {
        let needs_books = (self.jobs.iter().zip(&changed))
            .any(|(job, changed)| job.change.needs_books(changed.outcome));
        let mut after_books = Vec::new();
        for (job, changed) in std::mem::take(&mut self.jobs).into_iter().zip(changed) {
            let is_blocked =
                matches!(changed.outcome, Outcome::Held | Outcome::Crowded | Outcome::Unbooked);
            if !job.change.can_wait() {
                after_books.push((job.reply, changed));
            } else if is_blocked && Instant::now() < job.waits_until {
                self.jobs.push(job);
            } else {
                let _ = job.reply.send(Ok(changed));
            }
        }
        // If the books are down, the lines wait in the record.
        if let Some(known) = self.known.as_mut().filter(|_| needs_books)
            && self.account.book(&known.record).await.is_ok()
        {
            let record = &mut Arc::make_mut(known).record;
            record.booked = record.last();
        }
        for (reply, changed) in after_books {
            let _ = reply.send(Ok(changed));
        }
    }
}
