//! A store in Redis or Valkey.

mod builder;
mod link;
mod repairs;
mod script;
mod settings;
#[cfg(test)]
mod tests;
mod topology;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;

use self::repairs::Repairs;
use self::script::{ClaimStep, Script};
use super::{Claim, Claimed, Key, Lifetime, Store, StoreError, Swap};
use crate::Error;
use crate::proto::{Timestamp, random};

pub use self::builder::RedisStoreBuilder;

/// A store in Redis or Valkey, one node, a cluster or behind sentinels, for several servers that act as one agent.
///
/// Each call is one atomic step and one round trip. Receipts stay spent only if the server runs
/// with `appendonly yes`, `appendfsync always` and `maxmemory-policy noeviction`; connecting logs
/// a warning if it does not. Clones share one connection, which is made anew when it fails.
///
/// Needs the feature `redis`.
///
/// ```no_run
/// # use ack_tower::store::RedisStore;
/// # async fn run() -> Result<(), ack_tower::Error> {
/// let store = RedisStore::connect("rediss://agent:password@redis.example.com").await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct RedisStore {
    script: Arc<Script>,
    repairs: Arc<Repairs>,
}

impl RedisStore {
    /// Connects with the default settings of [`builder`](Self::builder).
    pub async fn connect(url: impl Into<String>) -> Result<Self, Error> {
        Self::builder(url).connect().await
    }

    /// Settings for the server at `redis://user:password@host:port/database`, or `rediss://` for
    /// TLS. All but the host may be left out. Any node of a cluster leads to the others.
    ///
    /// In the query, `sentinel=NAME` says that the host is a sentinel, `node=host:port` names one
    /// more sentinel or node, and `wait=N` counts a change only once N replicas have it.
    pub fn builder(url: impl Into<String>) -> RedisStoreBuilder {
        RedisStoreBuilder::new(url.into())
    }

    async fn take(&self, claim: &Claim, swap: Option<&Swap>) -> Result<Option<bool>, StoreError> {
        // While there is no connection nothing is sent, so nothing has to be undone.
        self.script.link.ready().await?;
        self.repairs.before_claim(claim.key()).await?;
        let reversed = swap.map(|swap| swap.reversed(claim));
        let undo = self.repairs.unless_answered(ClaimStep::Undo, claim, reversed.as_ref());
        let granted = self.script.on_claim(ClaimStep::Take, claim, swap).await?;
        undo.answered();
        Ok(granted)
    }

    async fn put_back(
        &self,
        claim: &Claim,
        swap: Option<&Swap>,
    ) -> Result<Option<bool>, StoreError> {
        let repeat = self.repairs.unless_answered(ClaimStep::GiveBack, claim, swap);
        let returned = self.script.on_claim(ClaimStep::GiveBack, claim, swap).await?;
        repeat.answered();
        Ok(returned)
    }
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (address, prefix) = (&self.script.link.address, &self.script.prefix);
        f.debug_struct("RedisStore").field("address", address).field("prefix", prefix).finish()
    }
}

#[async_trait]
impl Store for RedisStore {
    async fn mark(&self, key: Key, life: Lifetime) -> Result<bool, StoreError> {
        self.script.mark(key, life).await
    }

    async fn get(&self, key: Key, now: Timestamp) -> Result<Option<Bytes>, StoreError> {
        Ok(self.script.get(key, now).await?.map(Bytes::from))
    }

    async fn put(&self, key: Key, value: Bytes, life: Lifetime) -> Result<(), StoreError> {
        self.script.put(key, Some(&value), life).await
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
        Ok(Claimed::granted_if(self.take(claim, None).await? == Some(true)))
    }

    async fn give_back(&self, claim: &Claim) -> Result<bool, StoreError> {
        Ok(self.put_back(claim, None).await? == Some(true))
    }

    async fn remove(&self, key: Key, now: Timestamp) -> Result<(), StoreError> {
        self.script.put(key, None, Lifetime::over(now)).await
    }

    async fn apply(&self, swap: &Swap) -> Result<bool, StoreError> {
        self.script.swap(swap).await
    }

    async fn claim_with(&self, claim: &Claim, swap: &Swap) -> Result<Option<Claimed>, StoreError> {
        Ok(self.take(claim, Some(swap.beside(claim)?)).await?.map(Claimed::granted_if))
    }

    async fn give_back_with(&self, claim: &Claim, swap: &Swap) -> Result<Option<bool>, StoreError> {
        // Two servers may both try this for one claim. Each try has a name of its own, so that the
        // second is not taken for a repeat of the first, and the value lets only one through.
        let this_try = claim.clone().with_attempt(random::uuid().as_u128());
        self.put_back(&this_try, Some(swap.beside(claim)?)).await
    }
}
