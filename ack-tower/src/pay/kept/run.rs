//! This process's hold on the record of a call, for as long as it works on that call.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::task::AbortHandle;

use super::record::{KeptAnswer, Record, Stage, Stored};
use super::room;
use crate::Agent;
use crate::gate::presence::in_background;
use crate::store::{Claim, Key, StoreError};

/// A running call. Its lease is renewed until it ends, and given up if it is dropped before.
pub(crate) struct Run {
    held: Arc<Held>,
    heartbeat: AbortHandle,
    /// The size up to which its answer is kept. `None` keeps none.
    pub(super) max_bytes: Option<usize>,
}

struct Held {
    agent: Agent,
    key: Key,
    /// `None` once the record is gone, or another run has taken it over.
    stored: Mutex<Option<Stored>>,
    is_open: AtomicBool,
    settlement: OnceLock<String>,
}

impl Run {
    pub(super) fn new(agent: &Agent, key: Key, stored: Stored, max_bytes: Option<usize>) -> Self {
        let (stored, is_open) = (Mutex::new(Some(stored)), true.into());
        let held = Arc::new(Held {
            agent: agent.clone(),
            key,
            stored,
            is_open,
            settlement: OnceLock::new(),
        });
        Self { heartbeat: tokio::spawn(held.clone().beat()).abort_handle(), held, max_bytes }
    }

    /// Changes the record. `false` means that it is no longer this run's.
    pub(crate) async fn update(&self, edit: impl Fn(&mut Record)) -> Result<bool, StoreError> {
        self.held.update(edit).await
    }

    /// Every change from now on writes this too, so that one write which fails does not lose it.
    pub(crate) fn note_settlement(&self, settlement: &str) {
        self.held.settlement.get_or_init(|| settlement.to_owned());
    }

    /// Changes the record, and leaves it to the next request.
    pub(crate) async fn release(&self, edit: impl Fn(&mut Record)) -> Result<bool, StoreError> {
        self.held.is_open.store(false, Ordering::Relaxed);
        self.held.release(edit).await
    }

    /// Removes the record, so that the same key starts anew. With a claim, its use goes back in
    /// the same step, and `false` means that neither has happened.
    pub(crate) async fn cancel(&self, claim: Option<&Claim>) -> Result<bool, StoreError> {
        self.held.change(|_| None, claim).await
    }

    /// Stores the answer, or why there is none. `false` if the run was over already.
    pub(crate) async fn end(&self, outcome: Result<KeptAnswer, &str>) -> bool {
        let Held { agent, key, stored, is_open, .. } = &*self.held;
        if !is_open.load(Ordering::Relaxed) {
            return false;
        }
        let ending = self.release(|record| {
            record.stage = Stage::Ended;
            record.answer = outcome.clone().ok();
            record.loss = outcome.as_ref().err().map(|why| (*why).to_owned());
        });
        match ending.await {
            Ok(is_ours) => {
                stored.lock().await.iter().for_each(|stored| room::count(agent, *key, stored));
                is_ours
            }
            Err(error) => {
                tracing::error!(%error, "an answer was not kept");
                true
            }
        }
    }

    pub(super) fn agent(&self) -> &Agent {
        &self.held.agent
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.heartbeat.abort();
        if self.held.is_open.load(Ordering::Relaxed) {
            let held = self.held.clone();
            // If this fails, the lease runs out by itself.
            in_background(async move { drop(held.release(|_| {}).await) });
        }
    }
}

impl Held {
    async fn beat(self: Arc<Self>) {
        let renew = |record: &mut Record| {
            if record.lease_until != 0 {
                record.renew_lease(&self.agent);
            }
        };
        loop {
            tokio::time::sleep(self.agent.limits().lease.max(Duration::from_secs(1)) / 3).await;
            if !self.is_open.load(Ordering::Relaxed) {
                return;
            }
            if let Err(error) = self.update(renew).await {
                tracing::warn!(%error, "a running call's lease was not renewed");
            }
        }
    }

    async fn release(&self, edit: impl Fn(&mut Record)) -> Result<bool, StoreError> {
        self.update(|record| {
            edit(record);
            record.lease_until = 0;
        })
        .await
    }

    async fn update(&self, edit: impl Fn(&mut Record)) -> Result<bool, StoreError> {
        let edited = |mut record: Record| {
            edit(&mut record);
            record.settlement = record.settlement.or_else(|| self.settlement.get().cloned());
            Some(record)
        };
        self.change(edited, None).await
    }

    async fn change(
        &self,
        edit: impl Fn(Record) -> Option<Record>,
        give_back: Option<&Claim>,
    ) -> Result<bool, StoreError> {
        let (agent, store) = (&self.agent, self.agent.store());
        let mut current = self.stored.lock().await;
        while let Some(old) = current.as_ref() {
            let new = edit(old.record.clone()).map(Stored::new);
            let swap = Stored::swap(agent, self.key, Some(old), new.as_ref());
            let outcome = match give_back {
                Some(claim) => store.give_back_with(claim, &swap).await?,
                None => store.apply(&swap).await?.then_some(true),
            };
            match outcome {
                Some(true) => *current = new,
                Some(false) => {}
                // A write of ours that seemed to fail may have been made.
                None => {
                    let is_ours = |found: &Stored| {
                        found.record.owner == old.record.owner && found.bytes != old.bytes
                    };
                    *current = Stored::read(agent, self.key).await?.filter(is_ours);
                    continue;
                }
            }
            return Ok(outcome == Some(true));
        }
        Ok(false)
    }
}
