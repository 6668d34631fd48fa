//! A resolver and a store that can be watched and switched off.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use ack_axum::proto::{Did, DidDocument, Timestamp};
use ack_axum::resolve::{Fetcher, Resolver};
use ack_axum::store::{Claim, Claimed, Key, Lifetime, MemoryStore, Store, StoreError};
use ack_axum::{Code, Refusal, async_trait};
use bytes::Bytes;
use serde_json::Value;

/// Knows the documents that were published to it, and never asks the network.
#[derive(Default)]
pub(crate) struct Documents {
    known: Mutex<HashMap<Did, DidDocument>>,
    lookups: AtomicUsize,
    is_down: AtomicBool,
}

impl Documents {
    pub(crate) fn publish(&self, document: Value) {
        let document = DidDocument::from_json(&document).unwrap();
        self.known.lock().unwrap().insert(document.id().clone(), document);
    }

    pub(crate) fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, Ordering::SeqCst);
    }

    pub(crate) fn lookups(&self) -> usize {
        self.lookups.load(Ordering::SeqCst)
    }
}

#[async_trait]
impl Resolver for Documents {
    async fn resolve(&self, did: &Did, _: &Fetcher) -> Result<DidDocument, Refusal> {
        self.lookups.fetch_add(1, Ordering::SeqCst);
        if self.is_down.load(Ordering::SeqCst) {
            return Err(Refusal::new(Code::DidUnavailable, "the host is down"));
        }
        let found = self.known.lock().unwrap().get(did).cloned();
        found.ok_or_else(|| Refusal::new(Code::DidNotFound, "no such document"))
    }
}

/// A memory store that notes its writes.
#[derive(Default)]
pub(crate) struct SpyStore {
    inner: MemoryStore,
    written: Mutex<Vec<(&'static str, Key)>>,
    failing: Mutex<&'static str>,
    kept_until: AtomicU64,
}

impl SpyStore {
    /// Makes the method of this name fail. `""` mends it.
    pub(crate) fn fail(&self, method: &'static str) {
        *self.failing.lock().unwrap() = method;
    }

    /// The method and key of each call that changed something.
    pub(crate) fn written(&self) -> Vec<(&'static str, Key)> {
        self.written.lock().unwrap().clone()
    }

    /// How many claims have been granted, whether or not they were given back.
    pub(crate) fn uses_taken(&self) -> usize {
        self.written().iter().filter(|(method, _)| *method == "claim").count()
    }

    /// When the last mark or claim may be forgotten.
    pub(crate) fn kept_until(&self) -> u64 {
        self.kept_until.load(Ordering::SeqCst)
    }

    async fn run<T>(
        &self,
        (method, key): (&'static str, Key),
        step: impl Future<Output = Result<T, StoreError>>,
        has_written: fn(&T) -> bool,
    ) -> Result<T, StoreError> {
        // Lets other requests in between, as a real store does.
        tokio::task::yield_now().await;
        if *self.failing.lock().unwrap() == method {
            return Err(StoreError::new("no route to 10.1.2.3"));
        }
        let outcome = step.await?;
        self.written.lock().unwrap().extend(has_written(&outcome).then_some((method, key)));
        Ok(outcome)
    }
}

#[async_trait]
impl Store for SpyStore {
    async fn mark(&self, key: Key, life: Lifetime) -> Result<bool, StoreError> {
        self.kept_until.store(life.until().unix(), Ordering::SeqCst);
        self.run(("mark", key), self.inner.mark(key, life), |done| *done).await
    }

    async fn get(&self, key: Key, now: Timestamp) -> Result<Option<Bytes>, StoreError> {
        self.run(("get", key), self.inner.get(key, now), |_| false).await
    }

    async fn put(&self, key: Key, value: Bytes, life: Lifetime) -> Result<(), StoreError> {
        self.run(("put", key), self.inner.put(key, value, life), |()| true).await
    }

    async fn swap(
        &self,
        key: Key,
        expected: Option<Bytes>,
        value: Bytes,
        life: Lifetime,
    ) -> Result<bool, StoreError> {
        self.run(("swap", key), self.inner.swap(key, expected, value, life), |done| *done).await
    }

    async fn claim(&self, claim: &Claim) -> Result<Claimed, StoreError> {
        self.kept_until.store(claim.life().until().unix(), Ordering::SeqCst);
        let is_granted = |claimed: &Claimed| *claimed == Claimed::Granted;
        self.run(("claim", claim.key()), self.inner.claim(claim), is_granted).await
    }

    async fn give_back(&self, claim: &Claim) -> Result<bool, StoreError> {
        self.run(("give_back", claim.key()), self.inner.give_back(claim), |done| *done).await
    }
}
