//! What has been spent against a budget's limits, in the agent's store.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::budget::{Budget, Rule, Scope, units};
use crate::client::{ClientError, ClientErrorKind};
use crate::proto::{Amount, Money, Timestamp, json};
use crate::store::{Key, Lifetime, StoreError};
use crate::ways::order::Order;
use crate::{Agent, Error};

const FORMAT: u32 = 1;
/// A period is kept as this many sums, so a payment counts for up to a slice longer than it must.
const SLICES: u64 = 96;

/// The stored record of one limit.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Spent {
    v: u32,
    /// Sums by the time at which they stop counting.
    until: BTreeMap<u64, Amount>,
    /// The orders whose share can still be freed, each with the sum that has it. So taking and
    /// freeing a share are safe to repeat after a crash.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    open: BTreeMap<String, u64>,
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
    until: u64,
    limit: Amount,
    name: String,
}

fn over(why: String) -> ClientError {
    ClientError::new(ClientErrorKind::OverBudget, why)
}

fn in_words(seconds: u64) -> String {
    let (count, unit) = match seconds {
        _ if seconds > 86_400 && seconds.is_multiple_of(86_400) => (seconds / 86_400, "day"),
        _ if seconds.is_multiple_of(3600) => (seconds / 3600, "hour"),
        _ if seconds.is_multiple_of(60) => (seconds / 60, "minute"),
        _ => (seconds, "second"),
    };
    format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
}

fn counts_until(now: Timestamp, seconds: u64) -> u64 {
    (now.unix() + 1).next_multiple_of(seconds.div_ceil(SLICES)).saturating_add(seconds)
}

fn key(agent: &Agent, limit: &Money, seconds: u64, payee: &str) -> Key {
    let (did, currency) = (agent.did().canonical(), limit.currency().to_uppercase());
    Key::new(&["budget", did, &currency, &seconds.to_string(), payee])
}

impl Share {
    /// Works out the share, and refuses what no amount of waiting would allow.
    pub(super) fn of(agent: &Agent, budget: &Budget, order: &Order) -> Result<Self, ClientError> {
        let (money, share) = (order.option.amount(), Self::counted(agent, budget, order));
        if share.places.is_empty() {
            return Err(over(format!("the budget does not provide for {money}")));
        }
        let is_passed =
            |rule: &&Rule| matches!(rule.scope, Scope::Payment) && share.amount > rule.units;
        match budget.rules_for(money.currency()).find(is_passed) {
            Some(Rule { limit, .. }) => {
                Err(over(format!("{money} is over the limit of {limit} a payment")))
            }
            None => Ok(share),
        }
    }

    /// The share of an order that has been placed, whatever the limits say now.
    pub(super) fn counted(agent: &Agent, budget: &Budget, order: &Order) -> Self {
        let (money, mut places) = (order.option.amount(), Vec::new());
        let Some(amount) = units(money) else { return Self { amount: Amount::ZERO, places } };
        for Rule { limit, units, scope } in budget.rules_for(money.currency()) {
            let Scope::Period { seconds, per_payee } = *scope else { continue };
            let payee = if per_payee { order.payee() } else { String::new() };
            let whom = if per_payee { " to one payee" } else { "" };
            let period = in_words(seconds);
            let name = format!("{money} would pass the limit of {limit}{whom} in {period}");
            let (key, until) =
                (key(agent, limit, seconds, &payee), counts_until(agent.now(), seconds));
            places.push(Place { key, until, limit: *units, name });
        }
        // Of two limits on one record, the lower counts.
        places.sort_by_key(|place| (place.key, place.limit));
        places.dedup_by_key(|place| place.key);
        Self { amount, places }
    }

    /// Whether there is room now. Nothing is taken.
    pub(super) async fn check(&self, agent: &Agent) -> Result<(), ClientError> {
        for place in &self.places {
            place.add(&mut read(agent, place.key).await?.1, self.amount)?;
        }
        Ok(())
    }

    /// Makes the order with this id count from now, once, in every limit. One that counts already
    /// needs no more room. After an error it may count in some, until it is released.
    pub(super) async fn reserve(&self, agent: &Agent, id: &str) -> Result<(), ClientError> {
        for place in &self.places {
            let take = |spent: &mut Spent| {
                if spent.open.get(id).is_none_or(|until| *until < place.until) {
                    spent.take_off(id, self.amount);
                    place.add(spent, self.amount)?;
                    spent.open.insert(id.to_owned(), place.until);
                }
                Ok(())
            };
            place.update(agent, take).await?;
        }
        Ok(())
    }

    /// Frees whatever the order with this id has reserved.
    pub(super) async fn release(&self, agent: &Agent, id: &str) {
        if let Err(error) = self.edit(agent, |spent| spent.take_off(id, self.amount)).await {
            tracing::warn!(%error, "an unpaid order still counts against the budget");
        }
    }

    /// Forgets the order's id, and goes on counting its money.
    pub(super) async fn make_final(&self, agent: &Agent, id: &str) {
        if let Err(error) = self.edit(agent, |spent| _ = spent.open.remove(id)).await {
            tracing::debug!(%error, "a paid order stays named in the budget until its period ends");
        }
    }

    async fn edit(&self, agent: &Agent, edit: impl Fn(&mut Spent)) -> Result<(), ClientError> {
        for place in &self.places {
            let change = |spent: &mut Spent| {
                edit(spent);
                Ok(())
            };
            place.update(agent, change).await?;
        }
        Ok(())
    }
}

/// For each currency, the least that is left under any limit for a period.
pub(super) async fn remaining(agent: &Agent, budget: &Budget) -> Result<Vec<Money>, Error> {
    let mut found: Vec<Money> = Vec::new();
    for rule in &budget.rules {
        let Scope::Period { seconds, per_payee: false } = rule.scope else { continue };
        let (_, spent) = read(agent, key(agent, &rule.limit, seconds, "")).await?;
        let left = spent.until.values().try_fold(rule.units, |left, sum| left.checked_sub(*sum));
        let left = rule.money(left.unwrap_or(Amount::ZERO))?;
        match found.iter_mut().find(|known| known.currency() == left.currency()) {
            Some(known) if left < *known => *known = left,
            Some(_) => {}
            None => found.push(left),
        }
    }
    Ok(found)
}

impl Spent {
    fn take_off(&mut self, id: &str, amount: Amount) {
        if let Some(sum) = self.open.remove(id).and_then(|until| self.until.get_mut(&until)) {
            *sum = sum.checked_sub(amount).unwrap_or(Amount::ZERO);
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

    /// A swap fails only because another succeeded, so the loop ends.
    async fn update(
        &self,
        agent: &Agent,
        change: impl Fn(&mut Spent) -> Result<(), ClientError>,
    ) -> Result<(), ClientError> {
        loop {
            let (before, mut spent) = read(agent, self.key).await?;
            let unchanged = spent.clone();
            change(&mut spent)?;
            let last = Timestamp::from_unix(spent.until.keys().next_back().map_or(0, |last| *last));
            let life = Lifetime::new(agent.now(), last.max(agent.now() + Duration::from_secs(1)));
            let after = json::to_vec(&spent).into();
            if spent == unchanged || agent.store().swap(self.key, before, after, life).await? {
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
        None => Spent { v: FORMAT, until: BTreeMap::new(), open: BTreeMap::new() },
        Some(bytes) => (serde_json::from_slice(bytes)
            .ok()
            .filter(|spent: &Spent| spent.v == FORMAT))
        .ok_or_else(|| StoreError::new("a budget's record is damaged or in a newer format"))?,
    };
    spent.until.retain(|until, _| *until > now.unix());
    spent.open.retain(|_, until| *until > now.unix());
    Ok((stored, spent))
}
