//! Steps that this process owes a payer because Redis did not answer.
//!
//! A claim without an answer served nobody, yet it may have taken a use or may still arrive. It is
//! undone, and a give-back without an answer is repeated, as soon as Redis can be reached.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::{FutureExt, StreamExt, stream};
use tokio::runtime::Handle;

use super::script::{ClaimStep, Script};
use crate::store::{Claim, Key, StoreError, Swap};

const PAUSE: Duration = Duration::from_millis(100);
const AT_ONCE: usize = 64;
/// With this many purchases waiting, no further claim is sent.
const MOST: usize = 100_000;

pub(super) struct Repairs {
    script: Arc<Script>,
    runtime: Handle,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    owed: HashMap<Key, Vec<Repair>>,
    working: bool,
}

#[derive(Clone)]
struct Repair {
    step: ClaimStep,
    claim: Claim,
    swap: Option<Swap>,
    since: Instant,
}

/// Owes a step when dropped, whether by an error or because the caller stopped waiting.
pub(super) struct Unanswered<'a> {
    repairs: &'a Arc<Repairs>,
    owed: Option<(ClaimStep, &'a Claim, Option<&'a Swap>)>,
}

impl Repairs {
    pub(super) fn new(script: Arc<Script>) -> Self {
        Self { script, runtime: Handle::current(), state: Mutex::default() }
    }

    pub(super) fn unless_answered<'a>(
        self: &'a Arc<Self>,
        step: ClaimStep,
        claim: &'a Claim,
        swap: Option<&'a Swap>,
    ) -> Unanswered<'a> {
        Unanswered { repairs: self, owed: Some((step, claim, swap)) }
    }

    /// Pays what is owed on a purchase first, so that its payer's retry finds the use free.
    pub(super) async fn before_claim(&self, key: Key) -> Result<(), StoreError> {
        self.settle(key).await?;
        if self.state().owed.len() >= MOST {
            return Err(StoreError::new("too many claims still wait for an answer from Redis"));
        }
        Ok(())
    }

    async fn settle(&self, key: Key) -> Result<(), StoreError> {
        let repairs = self.state().owed.get(&key).cloned();
        for Repair { step, claim, swap, .. } in repairs.into_iter().flatten() {
            self.script.on_claim(step, &claim, swap.as_ref()).await?;
            let mut state = self.state();
            let left = state.owed.entry(key).or_default();
            left.retain(|repair| repair.claim.attempt() != claim.attempt());
            if left.is_empty() {
                state.owed.remove(&key);
            }
        }
        Ok(())
    }

    async fn work(self: Arc<Self>) {
        while let Some(keys) = self.next_round() {
            if self.script.link.ready().await.is_ok() {
                let settle = |key| self.settle(key).map(drop);
                stream::iter(keys).for_each_concurrent(AT_ONCE, settle).await;
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    fn next_round(&self) -> Option<Vec<Key>> {
        let mut state = self.state();
        state.owed.retain(|_, repairs| {
            repairs.retain(Repair::still_matters);
            !repairs.is_empty()
        });
        state.working = !state.owed.is_empty();
        state.working.then(|| state.owed.keys().copied().collect())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Repair {
    fn still_matters(&self) -> bool {
        let life = self.claim.life();
        self.since.elapsed() < life.until().since(life.now())
    }
}

impl Unanswered<'_> {
    pub(super) fn answered(mut self) {
        self.owed = None;
    }
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        let Some((step, claim, swap)) = self.owed else { return };
        tracing::warn!(
            record = hex::encode(claim.key().as_bytes()),
            "no answer from Redis about a paid use; this process will return it when it can"
        );
        let repair =
            Repair { step, claim: claim.clone(), swap: swap.cloned(), since: Instant::now() };
        let mut state = self.repairs.state();
        state.owed.entry(claim.key()).or_default().push(repair);
        if !std::mem::replace(&mut state.working, true) {
            self.repairs.runtime.spawn(self.repairs.clone().work());
        }
    }
}
