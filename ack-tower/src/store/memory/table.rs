//! A bounded map whose records expire.
//!
//! Records are spread over many small parts. A part drops its expired records just before it would
//! grow, so no call ever sweeps or rehashes more than a sliver of the table.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use dashmap::DashMap;

use crate::proto::Timestamp;
use crate::store::key::Name;
use crate::store::{Key, Lifetime, StoreError};

const PARTS: u64 = 2048;
/// A value of this many bytes frees as many expired ones, since few such records fill the table.
const LARGE: usize = 4096;

pub(super) struct Table<V> {
    name: &'static str,
    parts: DashMap<u64, Part<V>>,
    /// Secret, so that callers cannot aim their keys at one part.
    spread: RandomState,
    records: Room,
    bytes: Room,
    weigh: fn(&V) -> usize,
    search: Mutex<Search>,
}

struct Part<V> {
    records: HashMap<Name, (Timestamp, V)>,
    /// No record here expires earlier.
    first_expiry: Timestamp,
    /// The latest expiry among the records that were dropped.
    forgotten: Timestamp,
}

/// Where a full table last looked for expired records, and when it last found none.
#[derive(Default)]
struct Search {
    part: u64,
    in_vain_at: Option<Timestamp>,
}

enum Refusal {
    Full,
    Forgotten,
    Failed(StoreError),
}

impl<V: Clone> Table<V> {
    pub(super) fn new(
        name: &'static str,
        records: usize,
        bytes: usize,
        weigh: fn(&V) -> usize,
    ) -> Self {
        Self {
            name,
            parts: DashMap::new(),
            spread: RandomState::new(),
            records: Room(records.into()),
            bytes: Room(bytes.into()),
            weigh,
            search: Mutex::default(),
        }
    }

    pub(super) fn get(&self, key: Key, now: Timestamp) -> Option<V> {
        let part = self.parts.get(&self.part_of(key))?;
        part.records
            .get(&key.name())
            .filter(|(until, _)| now < *until)
            .map(|(_, value)| value.clone())
    }

    /// Stores what `change` makes of the live record, and says whether it made anything.
    pub(super) fn update(
        &self,
        key: Key,
        life: Lifetime,
        change: impl Fn(Option<&V>) -> Option<V>,
    ) -> Result<bool, StoreError> {
        let written = self.replace(key, life, |live| change(live).map(Some), || Ok(true))?;
        Ok(written.is_some())
    }

    /// Replaces the live record with the value or absence that `change` yields, if it yields one.
    ///
    /// `confirm` has the last word, which is returned. It runs at most once, while the record is
    /// locked and when nothing else can fail.
    pub(super) fn replace(
        &self,
        key: Key,
        life: Lifetime,
        change: impl Fn(Option<&V>) -> Option<Option<V>>,
        confirm: impl Fn() -> Result<bool, StoreError>,
    ) -> Result<Option<bool>, StoreError> {
        let mut may_find_room = true;
        loop {
            let cause = match self.try_replace(key, life, &change, &confirm) {
                Ok(confirmed) => return Ok(confirmed),
                Err(Refusal::Full) if may_find_room => {
                    may_find_room = self.make_room(life.now()).is_some();
                    continue;
                }
                Err(Refusal::Failed(error)) => return Err(error),
                Err(Refusal::Full) => "has no room for more",
                Err(Refusal::Forgotten) => "saw the clock run back, and has dropped some of those",
            };
            return Err(StoreError::new(format!("the memory store {cause} {}", self.name)));
        }
    }

    fn try_replace(
        &self,
        key: Key,
        life: Lifetime,
        change: impl Fn(Option<&V>) -> Option<Option<V>>,
        confirm: impl Fn() -> Result<bool, StoreError>,
    ) -> Result<Option<bool>, Refusal> {
        let mut part = self.parts.entry(self.part_of(key)).or_insert_with(Part::new);
        let old = part.records.get(&key.name());
        let live = old.filter(|(until, _)| life.now() < *until);
        let Some(value) = change(live.map(|(_, value)| value)) else { return Ok(None) };
        let added = usize::from(old.is_none() && value.is_some());

        // A slow caller may ask for a record that is live by its time and was dropped by another's.
        if added == 1 && life.now() < life.until() && life.until() <= part.forgotten {
            return Err(Refusal::Forgotten);
        }
        let before = old.map_or(0, |(_, old)| (self.weigh)(old));
        let after = value.as_ref().map_or(0, self.weigh);
        let growth = after.saturating_sub(before);
        self.records.take(added)?;
        self.bytes.take(growth).inspect_err(|_| self.records.free(added))?;
        let confirmed = confirm();
        if !matches!(confirmed, Ok(true)) {
            self.records.free(added);
            self.bytes.free(growth);
            return confirmed.map(Some).map_err(Refusal::Failed);
        }
        self.bytes.free(before.saturating_sub(after));
        let Some(value) = value else {
            self.records.free(part.records.remove(&key.name()).map_or(0, |_| 1));
            return Ok(Some(true));
        };

        if added == 1 && part.records.len() == part.records.capacity() {
            self.sweep(&mut part, life.now());
            // Left to itself, a map with many removals grows to four times what it holds.
            let mut fitted = HashMap::with_capacity(part.records.len() * 11 / 10 + 1);
            fitted.extend(part.records.drain());
            part.records = fitted;
        }
        part.first_expiry = part.first_expiry.min(life.until());
        part.records.insert(key.name(), (life.until(), value));
        drop(part);

        let mut to_free = if growth >= LARGE { growth } else { 0 };
        while to_free > 0 {
            to_free = self.make_room(life.now()).map_or(0, |freed| to_free.saturating_sub(freed));
        }
        Ok(Some(true))
    }

    /// Sweeps the next part that holds an expired record, if any, and yields the bytes freed.
    fn make_room(&self, now: Timestamp) -> Option<usize> {
        let mut search = self.search.lock().unwrap_or_else(PoisonError::into_inner);
        if search.in_vain_at == Some(now) {
            return None;
        }
        let freed = (0..PARTS).find_map(|_| {
            search.part = (search.part + 1) % PARTS;
            self.sweep(&mut *self.parts.get_mut(&search.part)?, now)
        });
        if freed.is_none() {
            search.in_vain_at = Some(now);
        }
        freed
    }

    fn sweep(&self, part: &mut Part<V>, now: Timestamp) -> Option<usize> {
        if now < part.first_expiry {
            return None;
        }
        let (mut records, mut bytes) = (0, 0);
        for (_, (until, value)) in part.records.extract_if(|_, (until, _)| *until <= now) {
            part.forgotten = part.forgotten.max(until);
            records += 1;
            bytes += (self.weigh)(&value);
        }
        let expiries = part.records.values().map(|(until, _)| *until);
        part.first_expiry = expiries.min().unwrap_or(Timestamp::MAX);
        self.records.free(records);
        self.bytes.free(bytes);
        (records > 0).then_some(bytes)
    }

    fn part_of(&self, key: Key) -> u64 {
        self.spread.hash_one(key.name()) % PARTS
    }
}

impl<V> Part<V> {
    fn new() -> Self {
        let forgotten = Timestamp::from_unix(0);
        Self { records: HashMap::new(), first_expiry: Timestamp::MAX, forgotten }
    }
}

/// How much of a limit is left.
struct Room(AtomicUsize);

impl Room {
    fn take(&self, amount: usize) -> Result<(), Refusal> {
        if amount > 0 {
            let left = |left: usize| left.checked_sub(amount);
            self.0.fetch_update(Relaxed, Relaxed, left).map_err(|_| Refusal::Full)?;
        }
        Ok(())
    }

    fn free(&self, amount: usize) {
        if amount > 0 {
            self.0.fetch_add(amount, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests;
