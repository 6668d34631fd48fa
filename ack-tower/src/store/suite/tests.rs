use std::collections::HashMap;
use std::sync::Mutex;

use async_trait::async_trait;
use bytes::Bytes;

use super::*;
use crate::store::{Claim, Claimed, FileStore, MemoryStore, Tally};

#[tokio::test(flavor = "multi_thread")]
async fn the_memory_store_passes() {
    check(MemoryStore::new()).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_file_store_passes() {
    let dir = tempfile::tempdir().unwrap();
    check(FileStore::open(&dir).unwrap()).await.unwrap();
}

/// Reads a tally and writes it back in two steps.
#[derive(Default)]
struct Racy(MemoryStore, Mutex<HashMap<Key, Tally>>);

impl Racy {
    async fn change<T>(&self, claim: &Claim, step: fn(&mut Tally, &Claim) -> T) -> T {
        let mut tally = self.1.lock().unwrap().get(&claim.key()).cloned().unwrap_or_default();
        let answer = step(&mut tally, claim);
        tokio::task::yield_now().await;
        self.1.lock().unwrap().insert(claim.key(), tally);
        answer
    }
}

#[async_trait]
impl Store for Racy {
    async fn mark(&self, key: Key, life: Lifetime) -> Result<bool, StoreError> {
        self.0.mark(key, life).await
    }

    async fn get(&self, key: Key, now: Timestamp) -> Result<Option<Bytes>, StoreError> {
        self.0.get(key, now).await
    }

    async fn put(&self, key: Key, value: Bytes, life: Lifetime) -> Result<(), StoreError> {
        self.0.put(key, value, life).await
    }

    async fn swap(
        &self,
        key: Key,
        old: Option<Bytes>,
        new: Bytes,
        life: Lifetime,
    ) -> Result<bool, StoreError> {
        self.0.swap(key, old, new, life).await
    }

    async fn claim(&self, claim: &Claim) -> Result<Claimed, StoreError> {
        Ok(self.change(claim, Tally::take).await)
    }

    async fn give_back(&self, claim: &Claim) -> Result<bool, StoreError> {
        Ok(self.change(claim, Tally::give_back).await)
    }
}

#[tokio::test]
async fn a_store_whose_claim_is_not_atomic_fails() {
    let error = check(Racy::default()).await.unwrap_err().to_string();
    assert!(error.contains("claims at once") && error.contains("seed"), "{error}");
}
