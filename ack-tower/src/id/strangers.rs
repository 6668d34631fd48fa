//! Keeps strangers from filling the store with replay marks and handshakes.
//!
//! Strangers share a quota. Only once that is used up is a caller asked after: one that has paid,
//! holds a balance or is trusted by another layer then goes on without it.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use async_trait::async_trait;
use http::request::Parts;
use moka::sync::Cache;

use super::{Trust, VerifiedPeer};
use crate::proto::{Did, Timestamp};
use crate::{Agent, Code, Refusal};

const REMEMBERED_CUSTOMERS: u64 = 100_000;
const REMEMBERED_FOR: Duration = Duration::from_secs(86_400);
/// A value counts as one record for each such part of it, as it does in the memory store.
const BYTES_PER_RECORD: usize = 64;

/// Tells a customer from a stranger.
#[async_trait]
pub(crate) trait Customers: Send + Sync + 'static {
    async fn include(&self, agent: &Agent, peer: &VerifiedPeer, head: &Parts) -> bool;
}

/// What a proof is about to leave in the store, and until when.
#[derive(Clone, Copy)]
pub(super) enum Record {
    Mark(Timestamp),
    Handshake { bytes: usize, until: Timestamp },
}

/// One for each agent in a process.
pub(crate) struct Strangers {
    marks: Mutex<Quota>,
    handshakes: Mutex<Quota>,
    remembered: Cache<Did, ()>,
    trusts: Mutex<Vec<Weak<Trust>>>,
    customers: Mutex<HashMap<String, Arc<dyn Customers>>>,
}

#[derive(Default)]
struct Quota {
    used: usize,
    by_expiry: BTreeMap<Timestamp, usize>,
}

impl Quota {
    fn take(&mut self, records: usize, (now, until): (Timestamp, Timestamp), most: usize) -> bool {
        while let Some(first) = self.by_expiry.first_entry().filter(|first| *first.key() <= now) {
            self.used -= first.remove();
        }
        let has_room = self.used < most;
        if has_room {
            self.used += records;
            *self.by_expiry.entry(until).or_default() += records;
        }
        has_room
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Default for Strangers {
    fn default() -> Self {
        let remembered = Cache::builder().max_capacity(REMEMBERED_CUSTOMERS);
        let remembered = remembered.time_to_live(REMEMBERED_FOR).build();
        let (marks, handshakes, trusts, customers) = Default::default();
        Self { marks, handshakes, remembered, trusts, customers }
    }
}

impl Strangers {
    pub(crate) fn of(agent: &Agent) -> Arc<Self> {
        agent.part()
    }

    /// `customers` takes the place of those that had this name.
    pub(crate) fn except(&self, name: String, customers: impl Customers) {
        lock(&self.customers).insert(name, Arc::new(customers));
    }

    /// Whom a layer trusts is no stranger to the agent's other layers, while that layer lasts.
    pub(super) fn except_trusted(&self, trust: &Arc<Trust>) {
        if !trust.is_any() {
            let mut trusts = lock(&self.trusts);
            trusts.retain(|trust| trust.strong_count() > 0);
            trusts.push(Arc::downgrade(trust));
        }
    }

    pub(crate) fn remember(&self, customer: &Did) {
        if !self.remembered.contains_key(customer) {
            self.remembered.insert(customer.clone(), ());
        }
    }

    /// For a caller that the layer itself has no reason to trust.
    pub(super) async fn admit(
        &self,
        agent: &Agent,
        (peer, head): (&VerifiedPeer, &Parts),
        record: Record,
    ) -> Result<(), Refusal> {
        if self.remembered.contains_key(peer.did()) {
            return Ok(());
        }
        let Err(refusal) = self.take(agent, record) else { return Ok(()) };
        if !Box::pin(self.knows(agent, peer, head)).await {
            return Err(refusal);
        }
        self.remember(peer.did());
        Ok(())
    }

    pub(super) fn take(&self, agent: &Agent, record: Record) -> Result<(), Refusal> {
        let most =
            agent.store().capacity().map_or(agent.limits().stranger_records, |all| all - all / 4);
        let (quota, records, until) = match record {
            Record::Mark(until) => (&self.marks, 1, until),
            Record::Handshake { bytes, until } => {
                (&self.handshakes, 1 + bytes / BYTES_PER_RECORD, until)
            }
        };
        let detail = "the server's room for unknown callers is full; try again in a few minutes";
        (lock(quota).take(records, (agent.now(), until), most).then_some(()))
            .ok_or_else(|| Refusal::new(Code::StoreUnavailable, detail))
    }

    async fn knows(&self, agent: &Agent, peer: &VerifiedPeer, head: &Parts) -> bool {
        let trusts: Vec<_> = lock(&self.trusts).iter().filter_map(Weak::upgrade).collect();
        for trust in trusts {
            if trust.reconsider(agent, peer.clone()).await.is_ok() {
                return true;
            }
        }
        let all: Vec<_> = lock(&self.customers).values().cloned().collect();
        for customers in all {
            if customers.include(agent, peer, head).await {
                return true;
            }
        }
        false
    }
}

struct ByFunction<F>(F);

#[async_trait]
impl<F, Fut> Customers for ByFunction<F>
where
    F: Fn(VerifiedPeer) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = bool> + Send,
{
    async fn include(&self, _: &Agent, peer: &VerifiedPeer, _: &Parts) -> bool {
        self.0(peer.clone()).await
    }
}

impl Agent {
    /// Names more callers who are still served while strangers flood a layer with [`Trust::any`].
    /// Those who have paid this agent, hold a balance with it or are trusted by one of its layers
    /// are served anyway.
    ///
    /// `is_customer` runs only during a flood, and then for each request of a stranger, so keep it
    /// cheap. It takes the place of an earlier one with this `name`, and must not hold the agent.
    ///
    /// ```
    /// # fn example(agent: ack_tower::Agent) {
    /// agent.add_customers("partners", async |peer| peer.did().as_str() == "did:web:a.example");
    /// # }
    /// ```
    pub fn add_customers<F, Fut>(&self, name: &str, is_customer: F)
    where
        F: Fn(VerifiedPeer) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = bool> + Send,
    {
        Strangers::of(self).except(format!("own {name}"), ByFunction(is_customer));
    }
}
