//! The grant that a request was let in on, as the layers further in need it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::Extensions;

use crate::agent::store_failed;
use crate::proto::Timestamp;
use crate::proto::grant::{Grant, GrantName};
use crate::store::{Key, Lifetime};
use crate::{Agent, Code, Refusal};

/// The record of a spent grant holds only the version of its format.
const SPENT: Bytes = Bytes::from_static(b"1");

/// The default is a request without a grant.
#[derive(Clone, Default)]
pub(crate) struct Granted {
    pub(crate) grant: Option<Grant>,
    /// One for each layer that takes a grant only once.
    uses: Vec<Arc<SingleUse>>,
}

struct SingleUse {
    agent: Agent,
    key: Key,
    valid_until: Timestamp,
    /// Whether another request had spent it when this one came.
    was_spent: bool,
    /// Whether this request has.
    is_taken: AtomicBool,
}

impl Granted {
    pub(crate) fn of(extensions: &Extensions) -> Self {
        extensions.get().cloned().unwrap_or_default()
    }

    pub(crate) fn name(&self) -> Option<GrantName> {
        self.grant.as_ref().map(Grant::name)
    }

    pub(crate) fn with(self, grant: &Grant) -> Self {
        Self { grant: Some(grant.clone()), ..self }
    }

    /// Notes that the grant must be spent before anything is settled or run. It writes nothing.
    pub(crate) async fn with_single_use(
        mut self,
        agent: &Agent,
        grant: &Grant,
    ) -> Result<Self, Refusal> {
        let (server, leaf) = (agent.did().canonical(), grant.leaf());
        // An owner can name any DID as an issuer, so one owner's ids are kept from another's.
        let (owner, issuer) = (grant.owner().canonical(), leaf.issuer().canonical());
        let key = Key::new(&["grant", server, owner, issuer, leaf.id()]);
        if self.uses.iter().all(|known| known.key != key) {
            let record = agent.store().get(key, agent.now()).await.map_err(store_failed)?;
            self.uses.push(Arc::new(SingleUse {
                agent: agent.clone(),
                key,
                valid_until: leaf.expires_at() + agent.limits().clock_skew,
                was_spent: record.is_some(),
                is_taken: false.into(),
            }));
        }
        Ok(self.with(grant))
    }

    /// Refuses what was known to be spent when the request came. Only [`Self::spend`] is atomic.
    pub(crate) fn check_unspent(&self) -> Result<(), Refusal> {
        if self.uses.iter().any(|single| single.was_spent) { Err(spent()) } else { Ok(()) }
    }

    /// Whether this request has spent a grant.
    pub(crate) fn has_spent(&self) -> bool {
        self.uses.iter().any(|single| single.is_taken.load(Ordering::Relaxed))
    }

    /// Spends each single use that this request has not spent yet, for good.
    pub(crate) async fn spend(&self) -> Result<(), Refusal> {
        self.check_unspent()?;
        for single in self.uses.iter().filter(|single| !single.is_taken.load(Ordering::Relaxed)) {
            let (agent, now) = (&single.agent, single.agent.now());
            // A slow body could otherwise hold a copy back until the first one's record is gone.
            if now > single.valid_until {
                let detail = "the grant expired while the request was checked";
                return Err(Refusal::new(Code::GrantExpired, detail));
            }
            // The second skew is for another server of this agent whose clock is behind.
            let until = single.valid_until + agent.limits().clock_skew + Duration::from_secs(1);
            let swap = agent.store().swap(single.key, None, SPENT, Lifetime::new(now, until));
            if !swap.await.map_err(store_failed)? {
                return Err(spent());
            }
            single.is_taken.store(true, Ordering::Relaxed);
        }
        Ok(())
    }
}

fn spent() -> Refusal {
    Refusal::new(Code::GrantSpent, "this route takes a grant once, and this one has been used")
}
