//! A store in Redis or Valkey.

mod builder;
mod link;
mod repairs;
mod script;
mod settings;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;

use self::repairs::Repairs;
use self::script::{ClaimStep, Script};
use super::{Claim, Claimed, Key, Lifetime, Store, StoreError};
use crate::Error;
use crate::proto::Timestamp;

pub use self::builder::RedisStoreBuilder;

/// A store in Redis or Valkey, one node or a cluster, for several servers that act as one agent.
///
/// Each call is one atomic step and one round trip. Receipts stay spent only if the server runs
/// with `appendonly yes`, `appendfsync always` and `maxmemory-policy noeviction`; connecting logs
/// a warning if it does not. Clones share one connection, which is made anew when it fails.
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
    pub fn builder(url: impl Into<String>) -> RedisStoreBuilder {
        RedisStoreBuilder::new(url.into())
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
        self.script.put(key, &value, life).await
    }

    async fn swap(
        &self,
        key: Key,
        expected: Option<Bytes>,
        value: Bytes,
        life: Lifetime,
    ) -> Result<bool, StoreError> {
        self.script.swap(key, expected.as_deref(), &value, life).await
    }

    async fn claim(&self, claim: &Claim) -> Result<Claimed, StoreError> {
        // While there is no connection nothing is sent, so nothing has to be undone.
        self.script.link.ready().await?;
        self.repairs.before_claim(claim.key()).await?;
        let undo = self.repairs.unless_answered(ClaimStep::Undo, claim);
        let granted = self.script.on_claim(ClaimStep::Take, claim).await?;
        undo.answered();
        Ok(if granted { Claimed::Granted } else { Claimed::Exhausted })
    }

    async fn give_back(&self, claim: &Claim) -> Result<bool, StoreError> {
        let repeat = self.repairs.unless_answered(ClaimStep::GiveBack, claim);
        let returned = self.script.on_claim(ClaimStep::GiveBack, claim).await?;
        repeat.answered();
        Ok(returned)
    }
}
