//! Tells a purchase that another call is working on from one whose process has died.
//!
//! The first must be left alone, since the two calls each want their own answer. The second must
//! be taken over, or the repeated call would pay twice. A date cannot tell them apart right after a
//! kill, so a process that holds anything keeps rewriting a heartbeat, and others watch it.

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};
use tokio::task::JoinHandle;

use crate::Agent;
use crate::proto::{Timestamp, random};
use crate::store::{Key, Lifetime, StoreError};

const BEAT: Duration = Duration::from_millis(500);
/// How long a watcher waits between two looks.
pub(super) const LOOK: Duration = Duration::from_millis(100);
/// After so many looks without a beat, a holder is gone. Looks are counted, and not seconds, so
/// that a machine which stalls does not take its own processes for dead.
const SILENT_LOOKS: u32 = 50;

/// In a record: who works on it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Lease {
    holder: String,
    id: String,
    since: u64,
}

/// The calls of one paying layer and its clones.
pub(super) struct Holder {
    pub(super) agent: Agent,
    id: String,
    locks: Mutex<Locks>,
    heartbeat: Mutex<Weak<Heartbeat>>,
}

#[derive(Default)]
struct Locks {
    by_key: HashMap<Key, Weak<AsyncMutex<()>>>,
    /// At this count the unused ones are cleared away.
    sweep_at: usize,
}

/// Keeps the holder's other calls off one record.
pub(super) type Lock = OwnedMutexGuard<()>;

/// Beats until it is dropped.
pub(super) struct Heartbeat {
    /// The task only polls this. An aborted task is dropped later, and would keep the agent's store
    /// open after the last client is gone.
    beating: Arc<Mutex<Option<BoxFuture<'static, ()>>>>,
    task: JoinHandle<()>,
}

impl Heartbeat {
    fn start(agent: Agent, holder: String) -> Self {
        let beating = Arc::new(Mutex::new(Some(beat(agent, holder).boxed())));
        let polled = beating.clone();
        let task = tokio::spawn(poll_fn(move |context| {
            let mut beating = polled.lock().unwrap_or_else(PoisonError::into_inner);
            beating.as_mut().map_or(Poll::Ready(()), |beating| beating.poll_unpin(context))
        }));
        Self { beating, task }
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        self.task.abort();
        self.beating.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

fn beat_key(agent: &Agent, holder: &str) -> Key {
    Key::new(&["buyer heartbeat", agent.did().canonical(), holder])
}

/// How long a sign of life counts by the clock, which may be another machine's.
fn grace(agent: &Agent) -> Duration {
    LOOK * SILENT_LOOKS + agent.limits().clock_skew
}

impl Holder {
    pub(super) fn new(agent: &Agent) -> Self {
        let (agent, id) = (agent.clone(), random::uuid().to_string());
        Self { agent, id, locks: Mutex::default(), heartbeat: Mutex::default() }
    }

    fn mutex(&self, key: Key) -> Arc<AsyncMutex<()>> {
        let mut locks = self.locks.lock().unwrap_or_else(PoisonError::into_inner);
        if locks.by_key.len() >= locks.sweep_at {
            locks.by_key.retain(|_, mutex| mutex.strong_count() > 0);
            locks.sweep_at = 2 * locks.by_key.len() + 16;
        }
        let known = locks.by_key.entry(key).or_default();
        let mutex = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&mutex);
        mutex
    }

    pub(super) async fn lock(&self, key: Key) -> Lock {
        self.mutex(key).lock_owned().await
    }

    pub(super) fn try_lock(&self, key: Key) -> Option<Lock> {
        self.mutex(key).try_lock_owned().ok()
    }

    /// A new lease, which is alive for as long as the heartbeat is kept.
    pub(super) fn lease(&self) -> (Lease, Arc<Heartbeat>) {
        let mut known = self.heartbeat.lock().unwrap_or_else(PoisonError::into_inner);
        let start = || Arc::new(Heartbeat::start(self.agent.clone(), self.id.clone()));
        let heartbeat = known.upgrade().unwrap_or_else(start);
        *known = Arc::downgrade(&heartbeat);
        let (holder, id) = (self.id.clone(), random::uuid().to_string());
        (Lease { holder, id, since: self.agent.now().unix() }, heartbeat)
    }
}

async fn beat(agent: Agent, holder: String) {
    loop {
        tokio::time::sleep(BEAT).await;
        let life = Lifetime::new(agent.now(), agent.now() + grace(&agent));
        let value = random::uuid().to_string().into();
        if let Err(error) = agent.store().put(beat_key(&agent, &holder), value, life).await {
            tracing::debug!(%error, "other processes cannot see that this one is alive");
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Liveness {
    /// Nobody works on the record.
    Gone,
    /// Its holder has given a sign of life since the watch began.
    Alive,
    /// Look again.
    Unknown,
}

/// What one call has seen of other processes' leases.
#[derive(Default)]
pub(super) struct Watch(HashMap<String, Seen>);

struct Seen {
    beat: Option<Bytes>,
    silent_looks: u32,
    has_beaten: bool,
}

impl Watch {
    /// Takes one look. The holder's own leases count as gone: its calls go by the [`Lock`].
    pub(super) async fn look(
        &mut self,
        holder: &Holder,
        lease: Option<&Lease>,
    ) -> Result<Liveness, StoreError> {
        let Some(lease) = lease.filter(|lease| lease.holder != holder.id) else {
            return Ok(Liveness::Gone);
        };
        let (agent, now) = (&holder.agent, holder.agent.now());
        let beat = agent.store().get(beat_key(agent, &lease.holder), now).await?;
        if beat.is_none() && now > Timestamp::from_unix(lease.since) + grace(agent) {
            return Ok(Liveness::Gone);
        }
        let first = || Seen { beat: beat.clone(), silent_looks: 0, has_beaten: false };
        let seen = self.0.entry(lease.id.clone()).or_insert_with(first);
        if beat.is_some() && beat != seen.beat {
            *seen = Seen { beat, silent_looks: 0, has_beaten: true };
        }
        seen.silent_looks += 1;
        Ok(match seen.has_beaten {
            _ if seen.silent_looks > SILENT_LOOKS => Liveness::Gone,
            true => Liveness::Alive,
            false => Liveness::Unknown,
        })
    }
}
