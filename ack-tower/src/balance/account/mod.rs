//! A caller's balance in the agent's store.
//!
//! It is one record that changes only by compare-and-swap, so any [`Store`](crate::store::Store)
//! will do. A change and its line are written together, and the lines are then copied to the books,
//! which take each once. So a crash can delay an entry, but cannot lose or double it.

mod change;
mod directory;
mod line;
mod record;
mod transfer;
mod writer;

use std::sync::Arc;

use bytes::Bytes;

use crate::agent::store_failed;
use crate::books::{Entry, Kind};
use crate::proto::balance::Sum;
use crate::proto::{Did, LineKind, Money, Standing, Statement, StatementLine};
use crate::store::{Key, StoreError};
use crate::{Agent, Refusal};

pub(super) use change::{Change, Outcome, Transfer};
pub(super) use record::CallFacts;
use record::Record;

/// A handle on one caller's balance.
#[derive(Debug, Clone)]
pub(super) struct Account(Arc<Names>);

#[derive(Debug)]
struct Names {
    agent: Agent,
    caller: Did,
    name: String,
    /// Nothing of the currency.
    zero: Money,
    key: Key,
}

/// What came of a change, and how it left the balance.
#[derive(Debug, Clone, Copy)]
pub(super) struct Changed {
    pub(super) outcome: Outcome,
    pub(super) balance: Sum,
    pub(super) reserved: Sum,
}

impl Account {
    pub(super) fn new(agent: &Agent, caller: &Did, name: &str, zero: &Money) -> Self {
        let seller = agent.did().canonical();
        let key = Key::new(&["balance", seller, caller.canonical(), name, zero.currency()]);
        let (agent, caller, name, zero) =
            (agent.clone(), caller.clone(), name.into(), zero.clone());
        Self(Arc::new(Names { agent, caller, name, zero, key }))
    }

    /// The accounts on one page of the list of all that were ever topped up. Pages count from 0,
    /// and the first empty one is the end.
    pub(super) async fn page(agent: &Agent, number: u64) -> Result<Vec<Self>, StoreError> {
        let open = |(caller, name, currency): (Did, String, String)| {
            Ok(Self::new(agent, &caller, &name, &Money::zero(&currency).map_err(StoreError::new)?))
        };
        directory::page(agent, number).await?.into_iter().map(open).collect()
    }

    pub(super) fn agent(&self) -> &Agent {
        &self.0.agent
    }

    pub(super) fn caller(&self) -> &Did {
        &self.0.caller
    }

    pub(super) fn money(&self, amount: Sum) -> Money {
        amount.as_money(&self.0.zero)
    }

    /// Names the account among those of all sellers.
    pub(super) fn id(&self) -> String {
        hex::encode(self.0.key.as_bytes())
    }

    pub(super) fn standing(&self, (balance, reserved): (Sum, Sum), call: Option<&str>) -> Standing {
        let (name, zero) = (self.0.name.clone(), self.0.zero.clone());
        Standing { name, zero, call: call.map(Into::into), charge: None, balance, reserved }
    }

    /// After an error, the change may or may not have been made.
    pub(super) async fn change(&self, change: Change) -> Result<Changed, Refusal> {
        writer::submit(self, change).await
    }

    /// The books have all of its lines when this returns.
    pub(super) async fn statement(&self) -> Result<Statement, Refusal> {
        let (_, mut record) = self.load().await.map_err(store_failed)?;
        self.book(&record).await?;
        record.release_lapsed(self.agent().now());
        Ok(record.statement(&self.0.caller, &self.0.name, &self.0.zero))
    }

    /// Whether it was ever topped up. `false` while the store is down.
    pub(super) async fn exists(&self) -> bool {
        self.load().await.is_ok_and(|(_, record)| record.topped_up > Sum::default())
    }

    async fn load(&self) -> Result<(Option<Bytes>, Record), StoreError> {
        let stored = self.agent().store().get(self.0.key, self.agent().now()).await?;
        let record = Record::read(stored.as_ref())?;
        Ok((stored, record))
    }

    /// Copies the lines that the books may lack.
    async fn book(&self, record: &Record) -> Result<(), Refusal> {
        let entries: Vec<_> = record.unbooked().filter_map(|line| self.entry(line)).collect();
        if entries.is_empty() { Ok(()) } else { self.agent().record(&entries).await }
    }

    fn entry(&self, line: &StatementLine) -> Option<Entry> {
        let kind = match line.kind {
            LineKind::Charge => Kind::Charge,
            LineKind::GiveBack => Kind::GiveBack,
            LineKind::Refund => Kind::Withdrawal,
            // A top-up is in the books, with its proof, before it is credited.
            LineKind::TopUp | LineKind::Other => return None,
        };
        // A withdrawal's id is the seller's choice, and may be used on other balances too.
        let key = match kind {
            Kind::Withdrawal => format!("{}:{}", self.id(), line.id),
            _ => line.id.clone(),
        };
        let mut entry = Entry::new(kind, &key, line.at(), self.money(line.amount))
            .with_balance(&self.0.name)
            .with_grant(line.grant.as_ref())
            .with_parties(Some(&self.0.caller), line.owner.as_ref());
        if let Some(route) = line.route() {
            entry = entry.with_route(route);
        }
        Some(line.units().fold(entry, |entry, (unit, count)| entry.with_units(unit, count)))
    }
}
