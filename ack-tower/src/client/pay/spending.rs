//! What has been spent against a budget's limits, in the agent's store.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::budget::{Rule, Scope, units};
use super::{Budget, Order};
use crate::client::{ClientError, ClientErrorKind};
use crate::proto::{Amount, Timestamp};
use crate::store::{Key, Lifetime, StoreError};
use crate::{Agent, Error};

const FORMAT: u32 = 1;
/// A period is kept as this many sums, so a payment counts for up to a slice longer than it must.
const SLICES: u64 = 96;

/// The stored record of one limit.
#[derive(Serialize, Deserialize)]
struct Spent {
    v: u32,
    /// Sums by the time at which they stop counting.
    until: BTreeMap<u64, Amount>,
}

/// An order's place in each limit that it counts against.
#[derive(Debug)]
pub(super) struct Share {
    amount: Amount,
    places: Vec<Place>,
}

#[derive(Debug, Clone)]
struct Place {
    key: Key,
    seconds: u64,
    until: u64,
    limit: Amount,
    name: String,
}

fn over(why: String) -> ClientError {
    ClientError::new(ClientErrorKind::OverBudget, why)
}

fn counts_until(now: Timestamp, seconds: u64) -> u64 {
    (now.unix() + 1).next_multiple_of(seconds.div_ceil(SLICES)).saturating_add(seconds)
}

impl Share {
    /// Works out the share, and refuses what no amount of waiting would allow.
    pub(super) fn of(agent: &Agent, budget: &Budget, order: &Order) -> Result<Self, ClientError> {
        let money = order.option.amount();
        let rules: Vec<_> = budget.rules_for(money.currency()).collect();
        let amount = (units(money).filter(|_| !rules.is_empty()))
            .ok_or_else(|| over(format!("the budget does not provide for {money}")))?;
        let mut places: Vec<Place> = Vec::new();
        for Rule { limit, units, scope } in rules {
            match *scope {
                Scope::Payment if amount > *units => {
                    return Err(over(format!("{money} is over the limit of {limit} a payment")));
                }
                Scope::Period { seconds, per_payee } => {
                    let payee = if per_payee { order.payee() } else { String::new() };
                    let (did, currency) =
                        (agent.did().canonical(), limit.currency().to_uppercase());
                    let key = Key::new(&["budget", did, &currency, &seconds.to_string(), &payee]);
                    let whom = if per_payee { " to one payee" } else { "" };
                    let name =
                        format!("{money} would pass the limit of {limit}{whom} in {seconds} s");
                    let until = counts_until(agent.now(), seconds);
                    places.push(Place { key, seconds, until, limit: *units, name });
                }
                _ => {}
            }
        }
        // Of two limits on one record, the lower counts.
        places.sort_by_key(|place| (place.key, place.limit));
        places.dedup_by_key(|place| place.key);
        Ok(Self { amount, places })
    }

    /// Whether there is room now. Nothing is taken.
    pub(super) async fn check(&self, agent: &Agent) -> Result<(), ClientError> {
        for place in &self.places {
            place.add(&mut read(agent, place.key).await?.1, self.amount)?;
        }
        Ok(())
    }

    /// Takes the share from every limit, or from none. A crash on the way counts too much, never
    /// too little.
    pub(super) async fn reserve(&self, agent: &Agent) -> Result<(), ClientError> {
        for (index, place) in self.places.iter().enumerate() {
            if let Err(error) = place.update(agent, |spent| place.add(spent, self.amount)).await {
                self.release_from(agent, &self.places[..index]).await;
                return Err(error);
            }
        }
        Ok(())
    }

    /// Makes the share count from now, for an order that may be paid only now. That needs room
    /// only if it had stopped counting.
    pub(super) async fn renew(&mut self, agent: &Agent) -> Result<(), ClientError> {
        for place in &mut self.places {
            let moved = Place { until: counts_until(agent.now(), place.seconds), ..place.clone() };
            if moved.until > place.until {
                let shift = |spent: &mut Spent| {
                    place.take_off(spent, self.amount);
                    moved.add(spent, self.amount)
                };
                moved.update(agent, shift).await?;
                *place = moved;
            }
        }
        Ok(())
    }

    pub(super) async fn release(&self, agent: &Agent) {
        self.release_from(agent, &self.places).await;
    }

    async fn release_from(&self, agent: &Agent, places: &[Place]) {
        for place in places {
            let take_off = |spent: &mut Spent| {
                place.take_off(spent, self.amount);
                Ok(())
            };
            if let Err(error) = place.update(agent, take_off).await {
                tracing::warn!(%error, "an unpaid order still counts against the budget");
            }
        }
    }
}

impl Place {
    fn add(&self, spent: &mut Spent, amount: Amount) -> Result<(), ClientError> {
        let total = spent.until.values().try_fold(amount, |total, sum| total.checked_add(*sum));
        let sum = spent.until.entry(self.until).or_insert(Amount::ZERO);
        let fits = total.is_some_and(|total| total <= self.limit);
        *sum = sum.checked_add(amount).filter(|_| fits).ok_or_else(|| over(self.name.clone()))?;
        Ok(())
    }

    fn take_off(&self, spent: &mut Spent, amount: Amount) {
        if let Some(sum) = spent.until.get_mut(&self.until) {
            *sum = sum.checked_sub(amount).unwrap_or(Amount::ZERO);
        }
    }

    /// A swap fails only because another succeeded, so the loop ends.
    async fn update(
        &self,
        agent: &Agent,
        change: impl Fn(&mut Spent) -> Result<(), ClientError>,
    ) -> Result<(), ClientError> {
        loop {
            let (before, mut spent) = read(agent, self.key).await?;
            change(&mut spent)?;
            let last = spent
                .until
                .keys()
                .next_back()
                .map_or(Timestamp::from_unix(0), |last| Timestamp::from_unix(*last));
            let life = Lifetime::new(agent.now(), last.max(agent.now() + Duration::from_secs(1)));
            let after = serde_json::to_vec(&spent).map_err(|e| Error::from(StoreError::new(e)))?;
            if agent
                .store()
                .swap(self.key, before, after.into(), life)
                .await
                .map_err(Error::from)?
            {
                return Ok(());
            }
        }
    }
}

/// The record as it is stored, and the sums in it that still count.
async fn read(agent: &Agent, key: Key) -> Result<(Option<bytes::Bytes>, Spent), Error> {
    let now = agent.now();
    let stored = agent.store().get(key, now).await?;
    let mut spent = match &stored {
        None => Spent { v: FORMAT, until: BTreeMap::new() },
        Some(bytes) => (serde_json::from_slice(bytes)
            .ok()
            .filter(|spent: &Spent| spent.v == FORMAT))
        .ok_or_else(|| StoreError::new("a budget's record is damaged or in a newer format"))?,
    };
    spent.until.retain(|until, _| *until > now.unix());
    Ok((stored, spent))
}
