//! Books that last as long as the process.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;

use super::{Books, BooksError, Entry, Position, Query};

/// Books in memory, for tests. They grow without a limit, and a read that names no payment may look
/// at every entry.
///
/// A clone shares the entries. The [module](super) has an example.
#[derive(Clone, Default)]
pub struct MemoryBooks(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    ids: HashSet<String>,
    in_order: BTreeMap<Position, Entry>,
    /// Each sale asks whether its payment has been refunded.
    by_payment: HashMap<String, Vec<Position>>,
}

impl MemoryBooks {
    /// Empty books.
    pub fn new() -> Self {
        Self::default()
    }

    /// Every entry, from the oldest to the newest.
    pub fn entries(&self) -> Vec<Entry> {
        self.lock().in_order.values().cloned().collect()
    }

    fn lock(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Books for MemoryBooks {
    async fn record(&self, entries: &[Entry]) -> Result<(), BooksError> {
        let mut kept = self.lock();
        for entry in entries {
            if kept.ids.insert(entry.id.clone()) {
                let entry = Entry { number: kept.ids.len() as u64, ..entry.clone() };
                if let Some(payment) = entry.payment() {
                    kept.by_payment.entry(payment.into()).or_default().push(entry.position());
                }
                kept.in_order.insert(entry.position(), entry);
            }
        }
        Ok(())
    }

    async fn read(&self, query: &Query) -> Result<Vec<Entry>, BooksError> {
        let kept = self.lock();
        let Some(payments) = query.payments() else {
            return Ok(page(kept.in_order.values(), query));
        };
        let of_each = payments.iter().filter_map(|payment| kept.by_payment.get(payment));
        let mut positions: Vec<_> = of_each.flatten().collect();
        positions.sort_unstable();
        Ok(page(positions.into_iter().filter_map(|at| kept.in_order.get(at)), query))
    }
}

fn page<'a>(oldest_first: impl DoubleEndedIterator<Item = &'a Entry>, query: &Query) -> Vec<Entry> {
    let matching = oldest_first.filter(|entry| query.matches(entry));
    match query.is_newest_first() {
        true => matching.rev().take(query.limit()).cloned().collect(),
        false => matching.take(query.limit()).cloned().collect(),
    }
}

impl fmt::Debug for MemoryBooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryBooks").field("entries", &self.lock().ids.len()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::books::Kind;
    use crate::proto::Timestamp;

    #[tokio::test]
    async fn the_entries_of_some_payments_come_in_the_order_of_all() {
        let books = MemoryBooks::new();
        let written = [
            (Kind::Sale, "b", 5),
            (Kind::Sale, "c", 4),
            (Kind::Sale, "a", 6),
            (Kind::Answered, "a", 3),
            (Kind::Sale, "a", 1),
        ];
        let entries = written.map(|(kind, payment, time)| {
            Entry::of_payment(kind, payment, Timestamp::from_unix(time), "1 USD".parse().unwrap())
        });
        books.record(&entries).await.unwrap();
        let times = async |query: Query| {
            let page = books.read(&query.of_payments(["b", "a", "none"])).await.unwrap();
            page.iter().map(|entry| entry.time().unix()).collect::<Vec<_>>()
        };
        assert_eq!(times(Query::new()).await, [3, 5, 6]);
        assert_eq!(times(Query::new().newest_first().at_most(2)).await, [6, 5]);
        assert_eq!(times(Query::new().of_kinds([Kind::Answered])).await, [3]);
    }
}
