use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use async_trait::async_trait;
use bytes::Bytes;

use super::*;
use crate::store::{Claim, Claimed, FileStore, MemoryStore, Swap, Tally, Uses};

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

/// Has the required methods only, and is down after so many calls.
struct Plain(MemoryStore, AtomicUsize);

impl Plain {
    async fn up(&self) -> Result<&MemoryStore, StoreError> {
        tokio::task::yield_now().await;
        let left = self.1.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1));
        left.map(|_| &self.0).map_err(|_| StoreError::new("down"))
    }
}

#[async_trait]
impl Store for Plain {
    async fn mark(&self, key: Key, life: Lifetime) -> Result<bool, StoreError> {
        self.up().await?.mark(key, life).await
    }

    async fn get(&self, key: Key, now: Timestamp) -> Result<Option<Bytes>, StoreError> {
        self.up().await?.get(key, now).await
    }

    async fn put(&self, key: Key, value: Bytes, life: Lifetime) -> Result<(), StoreError> {
        self.up().await?.put(key, value, life).await
    }

    async fn swap(
        &self,
        key: Key,
        old: Option<Bytes>,
        new: Bytes,
        life: Lifetime,
    ) -> Result<bool, StoreError> {
        self.up().await?.swap(key, old, new, life).await
    }

    async fn claim(&self, claim: &Claim) -> Result<Claimed, StoreError> {
        self.up().await?.claim(claim).await
    }

    async fn give_back(&self, claim: &Claim) -> Result<bool, StoreError> {
        self.up().await?.give_back(claim).await
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_with_the_required_methods_alone_passes() {
    check(Plain(MemoryStore::new(), usize::MAX.into())).await.unwrap();
}

fn one_use() -> Claim {
    let life = Lifetime::new(Timestamp::from_unix(100), Timestamp::MAX);
    Claim::new(fresh_key(), Uses::Count(std::num::NonZeroU32::MIN), Timestamp::MAX, 1, life)
}

#[tokio::test]
async fn wherever_the_default_methods_stop_no_value_speaks_of_a_free_use() {
    for calls in 0..=5 {
        let (store, claim) = (Plain(MemoryStore::new(), calls.into()), one_use());
        let (key, life) = (claim.key().beside(&[]), claim.life());
        let _ = store.claim_with(&claim, &Swap::new(key, None, Some("a".into()), life)).await;
        let last =
            store.give_back_with(&claim, &Swap::new(key, Some("a".into()), None, life)).await;
        assert_eq!(last.is_ok(), calls == 5);
        let has_value = store.0.get(key, life.now()).await.unwrap().is_some();
        let is_free = store.0.claim(&claim).await.unwrap() == Claimed::Granted;
        assert!(!(has_value && is_free), "after {calls} calls");
    }
}

#[tokio::test]
async fn a_value_removed_by_default_is_gone_for_a_slower_clock_too() {
    let (store, key) = (Plain(MemoryStore::new(), usize::MAX.into()), fresh_key());
    store.remove(key, Timestamp::from_unix(100)).await.unwrap();
    assert_eq!(store.get(key, Timestamp::from_unix(99)).await.unwrap(), None);
}

#[tokio::test]
async fn a_value_that_is_not_beside_the_purchase_is_refused() {
    let claim = one_use();
    let elsewhere = Swap::new(fresh_key(), None, None, claim.life());
    let error = MemoryStore::new().claim_with(&claim, &elsewhere).await.unwrap_err();
    assert!(error.to_string().contains("beside"));
}
