//! A record that one call works on, and no other.

use std::sync::Arc;

use bytes::Bytes;

use super::lease::{Heartbeat, Holder, LOOK, Lease, Liveness, Lock, Watch};
use super::open_calls::{self, OpenCall};
use super::record::{Record, Stage};
use crate::Agent;
use crate::proto::random;
use crate::store::{Key, Lifetime, StoreError, Swap};

/// Where a record stands.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    /// A call that is known by its request, and is among that request's [`open_calls`].
    Call {
        id: &'a str,
    },
    /// A call that its caller has named.
    Named {
        origin: &'a str,
        key: &'a str,
    },
    Pass {
        name: &'a str,
    },
    Invoice {
        id: &'a str,
    },
}

impl Place<'_> {
    pub(super) fn key(self, agent: &Agent) -> Key {
        let did = agent.did().canonical();
        match self {
            Self::Call { id } => Key::new(&["buyer call", did, id]),
            Self::Named { origin, key } => Key::new(&["buyer named call", did, origin, key]),
            Self::Pass { name } => Key::new(&["buyer pass", did, name]),
            Self::Invoice { id } => Key::new(&["buyer invoice", did, id]),
        }
    }

    /// The record as it now stands, whoever holds it.
    pub(super) async fn read(self, agent: &Agent) -> Result<Option<(Bytes, Record)>, StoreError> {
        let stored = agent.store().get(self.key(agent), agent.now()).await?;
        stored.map(|bytes| Record::read(&bytes).map(|record| (bytes, record))).transpose()
    }
}

/// Every write expects the one before it, so a holder that was taken for dead writes nothing more.
/// Dropping it leaves the record as it was last saved, to whoever makes the same call.
pub(super) struct Held {
    pub(super) record: Record,
    holder: Arc<Holder>,
    key: Key,
    stored: Option<Bytes>,
    /// The call's id, and what the list of open calls is known to say of it.
    listing: Option<(String, Option<OpenCall>)>,
    /// `None` once the store is known not to have it.
    lease: Option<Lease>,
    _guards: (Option<Lock>, Arc<Heartbeat>),
}

/// The outcome of [`Held::wait_for`].
pub(super) enum Found {
    Held(Box<Held>),
    /// It can be used as it is, by any number of calls.
    Shared(Box<Record>),
}

impl Held {
    fn new(holder: &Arc<Holder>, place: Place<'_>, lock: Option<Lock>, record: Record) -> Self {
        let (lease, heartbeat) = holder.lease();
        let listing = if let Place::Call { id } = place { Some((id.into(), None)) } else { None };
        let (holder, key) = (holder.clone(), place.key(&holder.agent));
        let (lease, _guards) = (Some(lease), (lock, heartbeat));
        Self { record, holder, key, stored: None, listing, lease, _guards }
    }

    /// A new call. Nothing is written until it is saved.
    pub(super) fn new_call(holder: &Arc<Holder>, record: Record) -> Self {
        let place = Place::Call { id: &random::uuid().to_string() };
        Self::new(holder, place, holder.try_lock(place.key(&holder.agent)), record)
    }

    /// Writes a lease into a record that nobody works on. `None` if another was quicker.
    pub(super) async fn take(
        holder: &Arc<Holder>,
        (place, lock): (Place<'_>, &mut Option<Lock>),
        stored: Option<Bytes>,
        record: Record,
    ) -> Result<Option<Self>, StoreError> {
        let mut held = Self::new(holder, place, None, record);
        held.stored = stored;
        if !held.write().await? {
            held.lease = None;
            return Ok(None);
        }
        held._guards.0 = lock.take();
        Ok(Some(held))
    }

    /// Waits until no other call works on the record, and takes it. If there is none, it starts as
    /// `blank`. One that `is_shared` is not waited for.
    pub(super) async fn wait_for(
        holder: &Arc<Holder>,
        place: Place<'_>,
        blank: &Record,
        is_shared: impl Fn(&Record) -> bool,
    ) -> Result<Found, StoreError> {
        let agent = &holder.agent;
        let (mut lock, mut watch) = (Some(holder.lock(place.key(agent)).await), Watch::default());
        loop {
            let (stored, record) = place.read(agent).await?.unzip();
            let record = record.unwrap_or_else(|| blank.clone());
            if is_shared(&record) {
                return Ok(Found::Shared(record.into()));
            }
            if watch.look(holder, record.lease.as_ref()).await? != Liveness::Gone {
                tokio::time::sleep(LOOK).await;
            } else if let Some(held) =
                Self::take(holder, (place, &mut lock), stored, record).await?
            {
                return Ok(Found::Held(held.into()));
            }
        }
    }

    /// The same for a record that is never shared.
    pub(super) async fn acquire(
        holder: &Arc<Holder>,
        place: Place<'_>,
        blank: &Record,
    ) -> Result<Self, StoreError> {
        match Self::wait_for(holder, place, blank, |_| false).await? {
            Found::Held(held) => Ok(*held),
            Found::Shared(_) => Err(StoreError::new("a purchase could not be held")),
        }
    }

    pub(super) fn agent(&self) -> &Agent {
        &self.holder.agent
    }

    /// Whether it is found by its request, and not by a name.
    pub(super) fn is_listed(&self) -> bool {
        self.listing.is_some()
    }

    async fn write(&mut self) -> Result<bool, StoreError> {
        self.record.lease = self.lease.clone();
        let (agent, value) = (&self.holder.agent, self.record.to_bytes());
        let life = Lifetime::new(agent.now(), self.record.kept_until(agent.now()));
        let is_written = agent.store().swap(self.key, self.stored.clone(), value.clone(), life);
        let is_written = is_written.await?;
        if is_written {
            self.stored = Some(value);
        }
        Ok(is_written)
    }

    pub(super) async fn save(&mut self) -> Result<(), StoreError> {
        if !self.write().await? {
            return Err(StoreError::new("another process has taken this purchase over"));
        }
        let Some((id, listed)) = &mut self.listing else { return Ok(()) };
        let call =
            OpenCall { id: id.clone(), is_turned_down: self.record.stage == Stage::TurnedDown };
        if listed.as_ref() != Some(&call) {
            open_calls::set(&self.holder, &self.record.request, &call).await?;
            *listed = Some(call);
        }
        Ok(())
    }

    /// Saves the record for the next call, unless there is nothing in it.
    pub(super) async fn release(self) {
        if self.record.is_blank() { self.remove().await } else { self.keep().await }
    }

    /// Saves the record for the next call.
    pub(super) async fn keep(mut self) {
        let lease = self.lease.take();
        if let Err(error) = self.save().await {
            tracing::warn!(%error, "the record of a purchase is a step behind");
            self.lease = lease;
        }
    }

    pub(super) async fn remove(mut self) {
        let (holder, now) = (self.holder.clone(), self.agent().now());
        let removing = async {
            let Some(stored) = self.stored.clone() else { return Ok(()) };
            let swap = Swap::new(self.key, Some(stored), None, Lifetime::new(now, now));
            let is_removed = holder.agent.store().apply(&swap).await?;
            match &self.listing {
                Some((id, _)) if is_removed => {
                    open_calls::remove(&holder, &self.record.request, id).await
                }
                _ => Ok(()),
            }
        };
        match removing.await {
            Ok(()) => self.lease = None,
            Err(error) => tracing::warn!(%error, "a purchase that has ended is still on record"),
        }
    }
}

/// The holder's other calls can go on at once. Other processes learn of it a moment later.
impl Drop for Held {
    fn drop(&mut self) {
        let (Some(lease), Ok(runtime)) = (self.lease.take(), tokio::runtime::Handle::try_current())
        else {
            return;
        };
        let (agent, key) = (self.agent().clone(), self.key);
        runtime.spawn(async move {
            if let Err(error) = end_lease(&agent, key, &lease).await {
                tracing::warn!(%error, "the purchase of a dropped call is still marked as its own");
            }
        });
    }
}

async fn end_lease(agent: &Agent, key: Key, lease: &Lease) -> Result<(), StoreError> {
    let Some(stored) = agent.store().get(key, agent.now()).await? else { return Ok(()) };
    let mut record = Record::read(&stored)?;
    if record.lease.take().as_ref() == Some(lease) {
        let life = Lifetime::new(agent.now(), record.kept_until(agent.now()));
        agent.store().swap(key, Some(stored), record.to_bytes(), life).await?;
    }
    Ok(())
}
