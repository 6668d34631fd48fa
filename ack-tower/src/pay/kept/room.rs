//! Bounds how much of the store the answers of one process take. The oldest go first.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use super::record::{Stage, Stored};
use crate::Agent;
use crate::gate::presence::in_background;
use crate::proto::Timestamp;
use crate::store::{Key, StoreError};

/// What a store needs for a record, beside its bytes.
const OVERHEAD: usize = 128;
/// A larger record first loses only its answer, so that the call can still be told apart.
const SMALL: usize = 2048;
/// A store in memory gets this fraction of the room.
const IN_MEMORY: usize = 8;

#[derive(Default)]
struct Room(Mutex<Taken>);

#[derive(Default)]
struct Taken {
    oldest_first: VecDeque<(Key, usize, Timestamp)>,
    bytes: usize,
}

/// Counts a record that has ended, and makes room for it.
pub(super) fn count(agent: &Agent, key: Key, stored: &Stored) {
    let (limits, now) = (agent.limits(), agent.now());
    let max = limits.all_kept_answer_bytes / if agent.store().is_durable() { 1 } else { IN_MEMORY };
    let (room, size) = (agent.part::<Room>(), stored.bytes.len() + OVERHEAD);
    let mut taken = room.0.lock().unwrap_or_else(PoisonError::into_inner);
    taken.oldest_first.push_back((key, size, now + limits.kept_answer_time));
    taken.bytes += size;
    while let Some(&(key, size, until)) = taken.oldest_first.front()
        && (taken.bytes > max || until <= now)
    {
        taken.oldest_first.pop_front();
        taken.bytes -= size;
        if until > now {
            let agent = agent.clone();
            in_background(async move {
                if let Err(error) = evict(&agent, key).await {
                    tracing::warn!(%error, "an old answer stays until its time is over");
                }
            });
        }
    }
}

async fn evict(agent: &Agent, key: Key) -> Result<(), StoreError> {
    // A call that runs again is counted anew when it ends.
    let stored = Stored::read(agent, key).await?;
    let Some(old) = stored.filter(|stored| stored.record.stage == Stage::Ended) else {
        return Ok(());
    };
    let shrunk = (old.bytes.len() > SMALL && old.record.answer.is_some()).then(|| {
        let mut record = old.record.clone();
        (record.answer, record.loss) = (None, Some("its answer made room for newer ones".into()));
        Stored::new(record)
    });
    let is_done =
        agent.store().apply(&Stored::swap(agent, key, Some(&old), shrunk.as_ref())).await?;
    if let Some(shrunk) = shrunk.filter(|_| is_done) {
        count(agent, key, &shrunk);
    }
    Ok(())
}
