//! Makes each top-up, give-back and refund once.
//!
//! The record lists its latest transfers, which is what makes each atomic. One leaves that list only
//! when a later transfer has written a marker for it, so the record stays small.

use super::record::Record;
use super::{Account, Change, Names, Outcome, Transfer, directory};
use crate::Refusal;
use crate::agent::store_failed;
use crate::proto::balance::Sum;
use crate::proto::{LineKind, Timestamp};
use crate::store::{Key, Lifetime, StoreError};

/// How often a transfer starts over because others overtook it.
const MAX_TRIES: usize = 32;

impl Account {
    /// Makes a transfer unless one of its kind and id has been made, and yields the amount of the
    /// one that stands. A refund is not made if less than its amount is free.
    pub(in crate::balance) async fn transfer(
        &self,
        transfer: Transfer,
    ) -> Result<Option<Sum>, Refusal> {
        for _ in 0..MAX_TRIES {
            // The record is read first: what leaves its list after that has a later line.
            let (stored, record) = self.load().await.map_err(store_failed)?;
            if let Some(amount) = self.marked(&transfer).await.map_err(store_failed)? {
                return Ok(Some(amount));
            }
            self.mark_listed(&record).await.map_err(store_failed)?;
            if stored.is_none() && transfer.kind == LineKind::TopUp {
                let Names { agent, caller, name, zero, .. } = &*self.0;
                let listed = (caller.clone(), name.clone(), zero.currency().into());
                directory::add(agent, listed).await.map_err(store_failed)?;
            }
            let change = Change::Transfer { transfer: transfer.clone(), seen: record.last() };
            match self.change(change).await?.outcome {
                Outcome::Outdated => {}
                Outcome::Done(amount) => return Ok(Some(amount)),
                _ => return Ok(None),
            }
        }
        Err(store_failed(StoreError::new("too many transfers race for one balance")))
    }

    fn marker(&self, name: &str) -> Key {
        Key::new(&["balance-transfer", &self.id(), name])
    }

    /// The amount in the transfer's marker, if it has one.
    async fn marked(&self, transfer: &Transfer) -> Result<Option<Sum>, StoreError> {
        let (agent, key) = (self.agent(), self.marker(&transfer.name()));
        let Some(marker) = agent.store().get(key, agent.now()).await? else { return Ok(None) };
        let amount = str::from_utf8(&marker).ok().and_then(|text| text.parse().ok());
        amount.map(Some).ok_or_else(|| StoreError::new("the marker of a transfer is damaged"))
    }

    async fn mark_listed(&self, record: &Record) -> Result<(), StoreError> {
        let (store, now) = (self.agent().store(), self.agent().now());
        for made in &record.transfers {
            if made.n > record.marked && made.until > now.unix() {
                let life = Lifetime::new(now, Timestamp::from_unix(made.until));
                store.put(self.marker(&made.id), made.amount.to_string().into(), life).await?;
            }
        }
        Ok(())
    }
}
