//! A bounded cache in which one lookup at a time runs for each key.

use std::hash::Hash;
use std::sync::Arc;

use dashmap::DashMap;
use tokio::sync::OnceCell;

use crate::Refusal;
use crate::proto::Timestamp;

const MAX_BYTES: u64 = 64 << 20;
/// What a key, a refusal and the bookkeeping weigh at most.
const ENTRY_BYTES: usize = 1024;

/// The outcome of a lookup. A stale entry stays until its room is needed.
#[derive(Debug, Clone)]
pub(crate) struct Entry<V> {
    pub(crate) value: Result<V, Refusal>,
    pub(crate) looked_up: Timestamp,
    pub(crate) fresh_until: Timestamp,
}

type Flights<K, V> = DashMap<K, Arc<OnceCell<Entry<V>>>>;

pub(super) struct Cache<K, V> {
    entries: moka::sync::Cache<K, Entry<V>>,
    /// moka's own single flight panics when enough waiters in a row are cancelled, and callers
    /// can cause that by hanging up.
    flights: Flights<K, V>,
}

impl<K, V> Cache<K, V>
where
    K: Hash + Eq + Clone + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    pub(super) fn new(weight: fn(&V) -> usize) -> Self {
        let weigher = move |_: &K, entry: &Entry<V>| {
            (ENTRY_BYTES + entry.value.as_ref().map_or(0, weight)).try_into().unwrap_or(u32::MAX)
        };
        let entries = moka::sync::Cache::builder().max_capacity(MAX_BYTES).weigher(weigher).build();
        Self { entries, flights: DashMap::new() }
    }

    /// The cached entry if it `will_do`, or else the outcome of a lookup, which is given the old
    /// entry. Callers that come while a lookup runs share its outcome.
    pub(super) async fn get<F: Future<Output = Entry<V>>>(
        &self,
        key: &K,
        will_do: impl Fn(&Entry<V>) -> bool,
        look_up: impl FnOnce(Option<Entry<V>>) -> F,
    ) -> Entry<V> {
        if let Some(entry) = self.entries.get(key).filter(&will_do) {
            return entry;
        }
        let _sweep = Sweep { flights: &self.flights, key };
        let flight = self.flights.entry(key.clone()).or_default().clone();
        let lead = async || {
            let entry = match self.entries.get(key) {
                Some(landed) if will_do(&landed) => landed,
                old => look_up(old).await,
            };
            self.entries.insert(key.clone(), entry.clone());
            self.flights.remove(key);
            entry
        };
        // Boxed, so that the requests that hit the cache do not carry the lookup's state.
        Box::pin(flight.get_or_init(lead)).await.clone()
    }
}

/// Removes a flight that all of its callers have left.
struct Sweep<'a, K: Hash + Eq, V> {
    flights: &'a Flights<K, V>,
    key: &'a K,
}

impl<K: Hash + Eq, V> Drop for Sweep<'_, K, V> {
    fn drop(&mut self) {
        self.flights.remove_if(self.key, |_, flight| Arc::strong_count(flight) == 1);
    }
}
