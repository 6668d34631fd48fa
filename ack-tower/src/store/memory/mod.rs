//! A store that lasts as long as the process.

mod table;

use std::fmt;

use async_trait::async_trait;
use bytes::Bytes;

use self::table::Table;
use super::{Claim, Claimed, Key, Lifetime, Store, StoreError, Swap, Tally};
use crate::proto::Timestamp;

const DEFAULT_RECORDS: usize = 4_000_000;
const VALUE_BYTES_PER_RECORD: usize = 64;
const LEAST_VALUE_BYTES: usize = 16 << 20;

/// A store in memory, for tests and for one server that sells nothing.
///
/// A restart forgets everything, so a spent receipt would work once more.
///
/// ```
/// # use ack_tower::store::{MemoryStore, Store};
/// let store = MemoryStore::with_capacity(100_000);
/// assert!(!store.is_durable());
/// ```
pub struct MemoryStore {
    marks: Table<()>,
    values: Table<Bytes>,
    claims: Table<Tally>,
    capacity: usize,
}

impl MemoryStore {
    /// A store with a [capacity](Self::with_capacity) of four million records.
    pub fn new() -> Self {
        Self::with_capacity(DEFAULT_RECORDS)
    }

    /// A store with room for `records` marks, as many values and as many purchases.
    ///
    /// All values together may fill 64 bytes times `records`, or 16 MiB if that is more. Memory is
    /// taken as records arrive.
    pub fn with_capacity(records: usize) -> Self {
        let bytes = records.saturating_mul(VALUE_BYTES_PER_RECORD).max(LEAST_VALUE_BYTES);
        Self {
            marks: Table::new("marks", records, 0, |()| 0),
            values: Table::new("values", records, bytes, Bytes::len),
            claims: Table::new("purchases", records, 0, |_| 0),
            capacity: records,
        }
    }

    fn take(&self, claim: &Claim) -> Result<bool, StoreError> {
        self.claims.update(claim.key(), claim.life(), |tally| {
            let mut tally = tally.cloned().unwrap_or_default();
            (tally.take(claim) == Claimed::Granted).then_some(tally)
        })
    }

    fn put_back(&self, claim: &Claim) -> Result<bool, StoreError> {
        self.claims.update(claim.key(), claim.life(), |tally| {
            let mut tally = tally?.clone();
            tally.give_back(claim).then_some(tally)
        })
    }

    /// A purchase is locked while a value is, and never the other way round.
    fn swap_if(
        &self,
        swap: &Swap,
        step: impl Fn() -> Result<bool, StoreError>,
    ) -> Result<Option<bool>, StoreError> {
        let copy = || swap.value().map(|value| Bytes::copy_from_slice(value));
        let change = |present: Option<&Bytes>| (present == swap.expected()).then(copy);
        self.values.replace(swap.key(), swap.life(), change, step)
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

// Values are copied, since a small slice of a large buffer would keep all of that buffer alive.
#[async_trait]
impl Store for MemoryStore {
    async fn mark(&self, key: Key, life: Lifetime) -> Result<bool, StoreError> {
        self.marks.update(key, life, |seen| seen.is_none().then_some(()))
    }

    async fn get(&self, key: Key, now: Timestamp) -> Result<Option<Bytes>, StoreError> {
        Ok(self.values.get(key, now))
    }

    async fn put(&self, key: Key, value: Bytes, life: Lifetime) -> Result<(), StoreError> {
        self.values.update(key, life, |_| Some(Bytes::copy_from_slice(&value))).map(drop)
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
        self.take(claim).map(Claimed::granted_if)
    }

    async fn give_back(&self, claim: &Claim) -> Result<bool, StoreError> {
        self.put_back(claim)
    }

    async fn remove(&self, key: Key, now: Timestamp) -> Result<(), StoreError> {
        self.values.replace(key, Lifetime::over(now), |_| Some(None), || Ok(true)).map(drop)
    }

    async fn apply(&self, swap: &Swap) -> Result<bool, StoreError> {
        Ok(self.swap_if(swap, || Ok(true))?.is_some())
    }

    async fn claim_with(&self, claim: &Claim, swap: &Swap) -> Result<Option<Claimed>, StoreError> {
        Ok(self.swap_if(swap.beside(claim)?, || self.take(claim))?.map(Claimed::granted_if))
    }

    async fn give_back_with(&self, claim: &Claim, swap: &Swap) -> Result<Option<bool>, StoreError> {
        self.swap_if(swap.beside(claim)?, || self.put_back(claim))
    }

    fn capacity(&self) -> Option<usize> {
        Some(self.capacity)
    }

    fn is_durable(&self) -> bool {
        false
    }
}
