//! Where an agent remembers what was spent and bought.
//!
//! A signature or a receipt is good only once, so a seller must remember those that it has seen. A
//! buyer remembers its purchases, and how much of its budget is used. All servers that act as one
//! agent must share one [`Store`].
//!
//! | Store | For |
//! |---|---|
//! | [`FileStore`] | One machine. [`Agent::open`](crate::Agent::open) makes one in the agent's folder |
//! | `RedisStore` | Several machines. It needs the feature `redis` |
//! | [`MemoryStore`] | Tests, since it forgets spent receipts at a restart |
//! | Your own | Another database. Implement [`Store`], and test it with [`check`] |
//!
//! # Example
//!
//! The layers and the client use the store by themselves. This uses it as they do, to take
//! something only once.
//!
//! ```
//! use std::time::Duration;
//!
//! use ack_tower::Agent;
//! use ack_tower::store::{FileStore, Key, Lifetime};
//! # use ack_tower::proto::{Algorithm, PrivateKey};
//!
//! # #[tokio::main] async fn main() -> Result<(), ack_tower::BoxError> {
//! # let (key, folder) = (PrivateKey::generate(Algorithm::EdDsa)?, tempfile::tempdir()?);
//! let agent = Agent::builder(key).store(FileStore::open(&folder)?).build()?;
//!
//! let order = Key::new(&["my-app", "order-17"]);
//! let hour = Lifetime::new(agent.now(), agent.now() + Duration::from_secs(3600));
//! assert!(agent.store().mark(order, hour).await?, "it is new");
//! assert!(!agent.store().mark(order, hour).await?, "it has been seen");
//! # Ok(()) }
//! ```

mod claim;
mod file;
mod key;
mod memory;
#[cfg(feature = "redis")]
mod redis;
mod stepwise;
mod suite;
mod swap;
mod tally;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;

use crate::proto::Timestamp;
use crate::{BoxError, Error, ErrorKind};

#[cfg(feature = "redis")]
pub use self::redis::{RedisStore, RedisStoreBuilder};
pub use claim::{Claim, Claimed, Uses};
pub use file::FileStore;
#[doc(hidden)]
pub use file::copy::{FileReader, FileSnapshot};
pub use key::Key;
pub use memory::MemoryStore;
pub use suite::check;
pub use swap::Swap;
pub use tally::Tally;

/// How long the durable stores keep an expired record, for a caller whose clock is behind.
const KEPT_PAST_EXPIRY: Duration = Duration::from_secs(60);

/// The memory of an agent, shared by all servers that act as that agent.
///
/// Every method is one atomic step. A record is live while `now < until`, and a store that is
/// full fails rather than drop a live record. Marks, values and claims are three separate tables.
/// A value can be a little over 1 MiB. Methods that later releases add will have a default. To
/// write a store, see [`Tally`] for the rules of claims and [`check`] for the tests to pass.
///
/// ```
/// # use ack_tower::{Agent, store::{Key, Lifetime}};
/// # async fn example(agent: Agent) -> Result<(), ack_tower::BoxError> {
/// let life = Lifetime::new(agent.now(), agent.now() + std::time::Duration::from_secs(60));
/// let is_first = agent.store().mark(Key::new(&["my-app", "order-17"]), life).await?;
/// # Ok(()) }
/// ```
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Marks `key` as seen. Returns `false` if it already is.
    async fn mark(&self, key: Key, life: Lifetime) -> Result<bool, StoreError>;

    /// Reads a value.
    async fn get(&self, key: Key, now: Timestamp) -> Result<Option<Bytes>, StoreError>;

    /// Writes a value.
    async fn put(&self, key: Key, value: Bytes, life: Lifetime) -> Result<(), StoreError>;

    /// Writes a value if the present one is `expected`, and says whether it did.
    async fn swap(
        &self,
        key: Key,
        expected: Option<Bytes>,
        value: Bytes,
        life: Lifetime,
    ) -> Result<bool, StoreError>;

    /// Takes one use of something that was paid for. After an error the use must not stay taken.
    async fn claim(&self, claim: &Claim) -> Result<Claimed, StoreError>;

    /// Returns the use that `claim` took. Returns `false` if too many have been returned already.
    /// It is called at most once for a claim, and only for one that was granted.
    async fn give_back(&self, claim: &Claim) -> Result<bool, StoreError>;

    /// Removes a value.
    ///
    /// The default writes an empty value whose life is over.
    async fn remove(&self, key: Key, now: Timestamp) -> Result<(), StoreError> {
        self.put(key, Bytes::new(), Lifetime::over(now)).await
    }

    /// Writes or removes a value if the present one is the expected one, and says whether it did.
    async fn apply(&self, swap: &Swap) -> Result<bool, StoreError> {
        stepwise::apply(self, swap).await
    }

    /// Takes one use and applies `swap`, or does neither. Returns `None` if the value is not the
    /// expected one, whether or not a use is left.
    ///
    /// The default is not atomic: it claims, and then swaps. A crash or an error between the two
    /// loses the use, and so can a race with the same call. Nothing is served twice.
    async fn claim_with(&self, claim: &Claim, swap: &Swap) -> Result<Option<Claimed>, StoreError> {
        stepwise::claim_with(self, claim, swap).await
    }

    /// Returns the use that `claim` took and applies `swap`, or does neither. Returns `None` if the
    /// value is not the expected one. The caller may be another process than the one that claimed.
    ///
    /// The default is not atomic: it swaps, and then gives back. A crash or an error between the
    /// two loses the use. Nothing is served twice.
    async fn give_back_with(&self, claim: &Claim, swap: &Swap) -> Result<Option<bool>, StoreError> {
        stepwise::give_back_with(self, claim, swap).await
    }

    /// How many marks there is room for, if the store knows. Strangers get only a part of that.
    fn capacity(&self) -> Option<usize> {
        None
    }

    /// Whether records outlast the process.
    fn is_durable(&self) -> bool {
        true
    }
}

#[async_trait]
impl<S: Store + ?Sized> Store for Arc<S> {
    async fn mark(&self, key: Key, life: Lifetime) -> Result<bool, StoreError> {
        (**self).mark(key, life).await
    }

    async fn get(&self, key: Key, now: Timestamp) -> Result<Option<Bytes>, StoreError> {
        (**self).get(key, now).await
    }

    async fn put(&self, key: Key, value: Bytes, life: Lifetime) -> Result<(), StoreError> {
        (**self).put(key, value, life).await
    }

    async fn swap(
        &self,
        key: Key,
        expected: Option<Bytes>,
        value: Bytes,
        life: Lifetime,
    ) -> Result<bool, StoreError> {
        (**self).swap(key, expected, value, life).await
    }

    async fn claim(&self, claim: &Claim) -> Result<Claimed, StoreError> {
        (**self).claim(claim).await
    }

    async fn give_back(&self, claim: &Claim) -> Result<bool, StoreError> {
        (**self).give_back(claim).await
    }

    async fn remove(&self, key: Key, now: Timestamp) -> Result<(), StoreError> {
        (**self).remove(key, now).await
    }

    async fn apply(&self, swap: &Swap) -> Result<bool, StoreError> {
        (**self).apply(swap).await
    }

    async fn claim_with(&self, claim: &Claim, swap: &Swap) -> Result<Option<Claimed>, StoreError> {
        (**self).claim_with(claim, swap).await
    }

    async fn give_back_with(&self, claim: &Claim, swap: &Swap) -> Result<Option<bool>, StoreError> {
        (**self).give_back_with(claim, swap).await
    }

    fn capacity(&self) -> Option<usize> {
        (**self).capacity()
    }

    fn is_durable(&self) -> bool {
        (**self).is_durable()
    }
}

/// How long a record lives, by the agent's clock.
///
/// ```
/// # use ack_tower::{proto::Timestamp, store::Lifetime};
/// let life = Lifetime::new(Timestamp::from_unix(100), Timestamp::from_unix(160));
/// assert_eq!(life.until().since(life.now()).as_secs(), 60);
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Lifetime {
    now: Timestamp,
    until: Timestamp,
}

impl Lifetime {
    /// From `now` until `until`. [`Timestamp::MAX`] means for good.
    pub fn new(now: Timestamp, until: Timestamp) -> Self {
        Self { now, until }
    }

    /// A life that has ended, also for a server whose clock is behind.
    fn over(now: Timestamp) -> Self {
        Self::new(now, Timestamp::from_unix(0))
    }

    /// The present time.
    pub fn now(self) -> Timestamp {
        self.now
    }

    /// When the record may go.
    pub fn until(self) -> Timestamp {
        self.until
    }
}

/// A store is down or full. Callers get a 503; the cause goes to the log.
///
/// ```
/// # use ack_tower::store::StoreError;
/// assert_eq!(StoreError::new("the table is full").to_string(), "the table is full");
/// ```
#[derive(Debug)]
pub struct StoreError(BoxError);

impl StoreError {
    /// Wraps the cause, which must hold no password.
    pub fn new(cause: impl Into<BoxError>) -> Self {
        Self(cause.into())
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for StoreError {}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::new(ErrorKind::Store, format!("the store failed: {error}"))
    }
}
