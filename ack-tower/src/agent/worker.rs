//! Short-lived agents that act under a part of another's grant.

use std::sync::{Arc, Once, RwLock};
use std::time::Duration;

use super::identity::{Identity, Profile};
use super::{Agent, Shared};
use crate::Error;
use crate::body::Reader;
use crate::proto::grant::{Allowance, Grant, NewGrant};
use crate::proto::{Algorithm, PrivateKey};
use crate::store::MemoryStore;

const LIFETIME: Duration = Duration::from_secs(15 * 60);

impl Agent {
    /// Makes an agent with a new key, which holds a child of `parent` and nothing else of this
    /// agent's. `parent` is an [intermediate](NewGrant::intermediate) for this agent.
    ///
    /// The child is all of `parent` for 15 minutes, unless `narrow` says otherwise. The worker's
    /// DID is a did:key, and its key and store are in memory.
    ///
    /// ```
    /// # use ack_tower::{Agent, client::{Budget, Client}, grant::Grant};
    /// # async fn example(agent: Agent, allowance: Grant) -> Result<(), ack_tower::BoxError> {
    /// let limit = "2 USD".parse()?;
    /// let worker = agent.worker(&allowance, |grant| grant.max_total(&limit)).await?;
    /// let budget = Budget::per_day("2 USD")?;
    /// let client = Client::builder(&worker).wallet("did:web:pay.example.com", budget).build()?;
    /// # Ok(()) }
    /// ```
    pub async fn worker(
        &self,
        parent: &Grant,
        narrow: impl FnOnce(NewGrant) -> NewGrant,
    ) -> Result<Self, Error> {
        let key = PrivateKey::generate(Algorithm::EdDsa)?;
        let did = key.public_key().to_did_key();
        let profile = Profile {
            signer: Arc::new(key),
            other_keys: Vec::new(),
            credential: None,
            controller: None,
            services: Vec::new(),
            bot: None,
        };
        let worker = Self(Arc::new(Shared {
            identity: RwLock::new(Arc::new(Identity::new(&did, profile)?)),
            did,
            origin: None,
            folder: None,
            clock: self.0.clock.clone(),
            store: Arc::new(MemoryStore::new()),
            books: None,
            limits: self.0.limits.clone(),
            reader: Reader::new(&self.0.limits),
            directory: self.0.directory.clone(),
            warned_of_memory: Once::new(),
            parts: Default::default(),
        }));
        self.share_grant(&worker, parent, narrow).await?;
        Ok(worker)
    }

    /// Has a [`worker`](Self::worker) hold a child of one more grant, such as the one for a shop
    /// beside its allowance. Returns that child, whose id revokes it.
    pub async fn share_grant(
        &self,
        worker: &Self,
        parent: &Grant,
        narrow: impl FnOnce(NewGrant) -> NewGrant,
    ) -> Result<Grant, Error> {
        let child = narrow(NewGrant::to(worker.did(), &worker.identity().key).lifetime(LIFETIME));
        let child = self.narrow_grant(parent, &child, &Allowance::constraints()).await?;
        worker.hold_grant(child.clone())?;
        Ok(child)
    }
}
