//! Books that last as long as the process.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;

use super::{Books, BooksError, Entry, Position, Query};

/// Books in memory, for tests. They grow without a limit, and each read looks at every entry.
///
/// A clone shares the entries. The [module](super) has an example.
#[derive(Clone, Default)]
pub struct MemoryBooks(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    ids: HashSet<String>,
    in_order: BTreeMap<Position, Entry>,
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
                kept.in_order.insert(entry.position(), entry);
            }
        }
        Ok(())
    }

    async fn read(&self, query: &Query) -> Result<Vec<Entry>, BooksError> {
        let kept = self.lock();
        let matching = kept.in_order.values().filter(|entry| query.matches(entry));
        Ok(match query.is_newest_first() {
            true => matching.rev().take(query.limit()).cloned().collect(),
            false => matching.take(query.limit()).cloned().collect(),
        })
    }
}

impl fmt::Debug for MemoryBooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryBooks").field("entries", &self.lock().ids.len()).finish()
    }
}
