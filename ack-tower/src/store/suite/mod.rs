//! The behaviour that every store must show.

mod claims;
mod records;
mod swaps;
#[cfg(test)]
mod tests;

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;

use super::{Key, Lifetime, Store, StoreError};
use crate::proto::{Clock, SystemClock, Timestamp, random};
use crate::{BoxError, Error, ErrorKind};

/// Tests a store against the rules of [`Store`], and names the first that it breaks.
///
/// Run it on Tokio's multi-threaded runtime, and on a store that nothing else uses: it writes
/// some hundred records and moves the time that it passes to the store ahead.
///
/// ```
/// # use ack_tower::store::{self, MemoryStore};
/// # #[tokio::main] async fn main() -> Result<(), ack_tower::Error> {
/// store::check(MemoryStore::new()).await?;
/// # Ok(()) }
/// ```
pub async fn check(store: impl Store) -> Result<(), Error> {
    let suite = &mut Suite { store: Arc::new(store), now: SystemClock.now() };
    let checks = async {
        records::marks(suite).await?;
        records::values(suite).await?;
        records::races(suite).await?;
        claims::separate_tables(suite).await?;
        claims::counts(suite).await?;
        claims::periods(suite).await?;
        swaps::removal(suite).await?;
        swaps::with_claims(suite).await?;
        swaps::races(suite).await?;
        for seed in 0..SEEDS {
            let seeded = |cause| format!("{cause} (seed {seed})");
            claims::sequence(suite, Dice::new(seed)).await.map_err(seeded)?;
            claims::interleaving(suite, Dice::new(seed)).await.map_err(seeded)?;
        }
        Ok(())
    };
    let failed = |cause: BoxError| format!("the store fails a check: {cause}");
    checks.await.map_err(|cause| Error::new(ErrorKind::Store, failed(cause)))
}

const SEEDS: u32 = 24;

type Outcome = Result<(), BoxError>;

struct Suite {
    store: Arc<dyn Store>,
    /// Never runs back, since a store may drop what has expired by any time that it was told.
    now: Timestamp,
}

impl Suite {
    fn wait(&mut self, seconds: u64) {
        self.now = self.after(seconds);
    }

    fn after(&self, seconds: u64) -> Timestamp {
        self.now + Duration::from_secs(seconds)
    }

    fn life(&self, seconds: u64) -> Lifetime {
        Lifetime::new(self.now, self.after(seconds))
    }

    /// Runs `count` tasks at once and adds up their results.
    async fn race<F>(
        &self,
        count: u32,
        mut task: impl FnMut(Arc<dyn Store>) -> F,
    ) -> Result<u32, BoxError>
    where
        F: Future<Output = Result<u32, StoreError>> + Send + 'static,
    {
        let tasks = (0..count).map(|_| tokio::spawn(task(self.store.clone())));
        Ok(try_join_all(tasks).await?.into_iter().sum::<Result<_, _>>()?)
    }
}

fn fresh_key() -> Key {
    Key::new(&["check", &random::uuid().to_string()])
}

fn expect<T: PartialEq + Debug>(
    got: Result<T, impl Into<BoxError>>,
    wanted: T,
    rule: &str,
) -> Outcome {
    match got {
        Ok(got) if got == wanted => Ok(()),
        Ok(got) => Err(format!("{rule}: got {got:?}, not {wanted:?}").into()),
        Err(cause) => Err(format!("{rule}: {}", cause.into()).into()),
    }
}

/// Choices that depend on a seed alone.
struct Dice {
    seed: u32,
    rolls: u32,
}

impl Dice {
    fn new(seed: u32) -> Self {
        Self { seed, rolls: 0 }
    }

    fn below(&mut self, limit: u8) -> u32 {
        self.rolls += 1;
        let hash = Key::new(&[&self.seed.to_string(), &self.rolls.to_string()]);
        (hash.as_bytes()[0] % limit).into()
    }
}
