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
use crate::store::{Key, Lifetime, StoreError};

const PARTS: u64 = 2048;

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
    records: HashMap<Key, (Timestamp, V)>,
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
        part.records.get(&key).filter(|(until, _)| now < *until).map(|(_, value)| value.clone())
    }

    /// Stores what `change` makes of the live record, and says whether it made anything.
    pub(super) fn update(
        &self,
        key: Key,
        life: Lifetime,
        change: impl Fn(Option<&V>) -> Option<V>,
    ) -> Result<bool, StoreError> {
        let mut may_find_room = true;
        loop {
            let cause = match self.try_update(key, life, &change) {
                Ok(changed) => return Ok(changed),
                Err(Refusal::Full) if may_find_room => {
                    may_find_room = self.make_room(life.now());
                    continue;
                }
                Err(Refusal::Full) => "has no room for more",
                Err(Refusal::Forgotten) => "saw the clock run back, and has dropped some of those",
            };
            return Err(StoreError::new(format!("the memory store {cause} {}", self.name)));
        }
    }

    fn try_update(
        &self,
        key: Key,
        life: Lifetime,
        change: impl Fn(Option<&V>) -> Option<V>,
    ) -> Result<bool, Refusal> {
        let mut part = self.parts.entry(self.part_of(key)).or_insert_with(Part::new);
        let old = part.records.get(&key);
        let live = old.filter(|(until, _)| life.now() < *until);
        let Some(value) = change(live.map(|(_, value)| value)) else { return Ok(false) };

        // A slow caller may ask for a record that is live by its time and was dropped by another's.
        if old.is_none() && life.now() < life.until() && life.until() <= part.forgotten {
            return Err(Refusal::Forgotten);
        }
        let added = usize::from(old.is_none());
        let (before, after) = (old.map_or(0, |(_, old)| (self.weigh)(old)), (self.weigh)(&value));
        self.records.take(added)?;
        self.bytes.take(after.saturating_sub(before)).inspect_err(|_| self.records.free(added))?;
        self.bytes.free(before.saturating_sub(after));

        if added == 1 && part.records.len() == part.records.capacity() {
            self.sweep(&mut part, life.now());
            // Left to itself, a map with many removals grows to four times what it holds.
            let mut fitted = HashMap::with_capacity(part.records.len() * 11 / 10 + 1);
            fitted.extend(part.records.drain());
            part.records = fitted;
        }
        part.first_expiry = part.first_expiry.min(life.until());
        part.records.insert(key, (life.until(), value));
        Ok(true)
    }

    /// Sweeps the next part that holds an expired record, and says whether there was one.
    fn make_room(&self, now: Timestamp) -> bool {
        let mut search = self.search.lock().unwrap_or_else(PoisonError::into_inner);
        if search.in_vain_at == Some(now) {
            return false;
        }
        for _ in 0..PARTS {
            search.part = (search.part + 1) % PARTS;
            if self.parts.get_mut(&search.part).is_some_and(|mut part| self.sweep(&mut part, now)) {
                return true;
            }
        }
        search.in_vain_at = Some(now);
        false
    }

    fn sweep(&self, part: &mut Part<V>, now: Timestamp) -> bool {
        if now < part.first_expiry {
            return false;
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
        records > 0
    }

    fn part_of(&self, key: Key) -> u64 {
        self.spread.hash_one(key) % PARTS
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
mod tests {
    use super::*;

    fn key(n: u64) -> Key {
        Key::new(&[&n.to_string()])
    }

    fn life(now: u64, until: u64) -> Lifetime {
        Lifetime::new(Timestamp::from_unix(now), Timestamp::from_unix(until))
    }

    fn marks(records: usize) -> Table<()> {
        Table::new("marks", records, 0, |()| 0)
    }

    fn mark(table: &Table<()>, n: u64, life: Lifetime) -> Result<bool, StoreError> {
        table.update(key(n), life, |seen| seen.is_none().then_some(()))
    }

    #[test]
    fn a_full_table_keeps_live_records_and_reuses_the_room_of_expired_ones() {
        let table = marks(2);
        assert!(mark(&table, 1, life(0, 10)).unwrap());
        assert!(mark(&table, 2, life(0, 20)).unwrap());
        assert!(mark(&table, 3, life(9, 30)).unwrap_err().to_string().contains("no room"));
        assert!(!mark(&table, 1, life(9, 10)).unwrap());
        assert!(mark(&table, 3, life(10, 30)).unwrap());
        assert!(mark(&table, 4, life(10, 30)).is_err());
        assert!(!mark(&table, 2, life(10, 20)).unwrap());
    }

    #[test]
    fn a_record_dropped_by_a_later_time_is_not_new_to_an_earlier_one() {
        let table = marks(2);
        mark(&table, 1, life(0, 10)).unwrap();
        assert!(table.make_room(Timestamp::from_unix(10)));
        assert!(mark(&table, 1, life(9, 10)).unwrap_err().to_string().contains("clock"));
    }

    #[test]
    fn bytes_are_counted_through_growth_refusal_and_expiry() {
        let table = Table::new("values", 3, 10, |size: &usize| *size);
        let put = |n, size, now| table.update(key(n), life(now, now + 5), |_| Some(size)).is_ok();
        assert!(put(1, 6, 0));
        assert!(!put(2, 5, 0) && !put(2, 5, 0) && !put(1, 11, 0));
        assert_eq!(table.get(key(1), Timestamp::from_unix(0)), Some(6));
        assert!(put(1, 5, 0) && put(2, 5, 0));
        assert!(put(3, 10, 5));
    }

    #[test]
    fn a_live_mark_takes_at_most_64_bytes_under_steady_load() {
        let (table, per_second, seconds) = (marks(usize::MAX), 2_000, 50);
        for now in 0..3 * seconds {
            for n in 0..per_second {
                mark(&table, now * per_second + n, life(now, now + seconds)).unwrap();
            }
        }
        // A map has a power of two of slots, fills 7/8 of them, and spends one more byte on each.
        let slots = |capacity: usize| (capacity * 8 / 7).next_power_of_two();
        let parts = slots(table.parts.capacity()) * (size_of::<(u64, Part<()>)>() + 1);
        let records: usize = table.parts.iter().map(|part| slots(part.records.capacity())).sum();
        let bytes = parts + records * (size_of::<(Key, (Timestamp, ()))>() + 1);
        assert!(bytes as u64 <= 64 * per_second * seconds, "{bytes} bytes");
    }
}
