//! Entries that are worked out in memory, and then written together.

use std::collections::BTreeMap;

use ack_axum::proto::{Amount, Money, Timestamp};
use sqlx::AnyConnection;

use super::books::{self, Accounts, DECIMALS, EXCHANGE};
use crate::Error;
use crate::database::rows::{self, Value};
use crate::error::QueryResult;
use crate::money::tidy;
use crate::rail::decision::Decision;
use crate::roster::moves;

/// When entries are booked, and on whose word.
#[derive(Clone, Copy)]
pub(super) struct Stamp<'a> {
    pub(super) at: Timestamp,
    pub(super) operator: &'a str,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) debit: String,
    credit: String,
    pub(super) money: Money,
    is_refund: bool,
}

impl Entry {
    pub(super) fn new(debit: &str, credit: &str, money: &Money) -> Self {
        let (debit, credit) = (debit.to_owned(), credit.to_owned());
        Self { debit, credit, money: tidy(money.clone()), is_refund: false }
    }

    pub(super) fn reversed(self) -> Self {
        Self { debit: self.credit, credit: self.debit, money: self.money, is_refund: true }
    }

    /// Money follows an account that has moved. Only a refund is taken from there.
    fn forwarded(&self, moves: &BTreeMap<String, String>) -> Self {
        let present = |owner: &String| moves.get(owner).unwrap_or(owner).clone();
        let debit = if self.is_refund { present(&self.debit) } else { self.debit.clone() };
        Self { debit, credit: present(&self.credit), money: self.money.clone(), ..*self }
    }

    fn owners(&self) -> [&str; 2] {
        [&self.debit, &self.credit]
    }
}

/// What a transfer's decision notes of its entries.
pub(super) fn terms(entries: &[Entry]) -> String {
    let terms = entries.iter().map(|e| format!("{} from {} to {}", e.money, e.debit, e.credit));
    terms.collect::<Vec<_>>().join("; ")
}

/// For a caller who holds the ledger's [lock](books::lock) from `open` to `save`.
pub(super) struct Draft {
    moves: BTreeMap<String, String>,
    stored: Accounts,
    changed: Accounts,
    lines: Vec<[Value; 7]>,
}

impl Draft {
    /// Reads the accounts of these entries. No others may be booked in it.
    pub(super) async fn open(db: &mut AnyConnection, entries: &[&Entry]) -> Result<Self, Error> {
        let moves = moves::among(db, entries.iter().flat_map(|it| it.owners()).collect()).await?;
        let entries: Vec<_> = entries.iter().map(|entry| entry.forwarded(&moves)).collect();
        let stored = books::accounts_of(db, entries.iter().flat_map(Entry::owners).collect());
        Ok(Self { stored: stored.await?, moves, changed: Accounts::new(), lines: Vec::new() })
    }

    /// Books all of a transfer's entries, or none and says why.
    pub(super) fn book(
        &mut self,
        stamp: Stamp<'_>,
        id: &str,
        asked: &[Entry],
    ) -> Result<(), Decision> {
        let entries: Vec<_> = asked.iter().map(|entry| entry.forwarded(&self.moves)).collect();
        // It would back a receipt for money that nobody has, or collect the exchange's rounding.
        let is_credited =
            |owner: &str| owner != EXCHANGE && entries.iter().any(|it| it.credit == owner);
        if entries.iter().any(|entry| is_credited(&entry.debit)) {
            return Err(Decision::Refuse("the payer is the recipient".into()));
        }
        let (mut accounts, mut lines) = (self.accounts_in(&entries), Vec::new());
        for Entry { debit, credit, money, .. } in entries {
            let amount = money.rescale(DECIMALS).map(|money| money.subunits());
            let amount = amount.filter(|amount| *amount > Amount::ZERO);
            let names = [&debit, &credit, money.currency()];
            let amount = amount.filter(|it| books::book(&mut accounts, names, *it).is_some());
            let amount = amount
                .ok_or_else(|| Decision::Refuse(format!("the ledger cannot book {money}")))?;
            lines.push([
                id.into(),
                debit.into(),
                credit.into(),
                money.currency().into(),
                amount.to_string().into(),
                stamp.at.unix().cast_signed().into(),
                stamp.operator.into(),
            ]);
        }
        if accounts.iter().any(|((owner, _), totals)| totals.is_overdrawn(owner)) {
            return Err(Decision::Short);
        }
        self.changed.extend(accounts);
        self.lines.extend(lines);
        Ok(())
    }

    /// As they stand after what has been booked so far.
    fn accounts_in(&self, entries: &[Entry]) -> Accounts {
        let keys = entries.iter().flat_map(|entry| {
            entry.owners().map(|owner| (owner.to_owned(), entry.money.currency().to_owned()))
        });
        let totals = |key: &_| self.changed.get(key).or(self.stored.get(key)).copied();
        keys.filter_map(|key| totals(&key).map(|totals| (key, totals))).collect()
    }

    pub(super) async fn save(self, db: &mut AnyConnection) -> Result<(), Error> {
        let into =
            "ledger_entries (transfer, debit, credit, currency, amount, booked_at, operator)";
        rows::insert(db, into, self.lines, "").await.db()?;
        let accounts = self.changed.into_iter().map(|((owner, currency), totals)| {
            [owner, currency, totals.debits.to_string(), totals.credits.to_string()]
                .map(Value::from)
        });
        rows::insert(
            db,
            "ledger_accounts (owner, currency, debits, credits)",
            accounts.collect(),
            "ON CONFLICT (owner, currency)
             DO UPDATE SET debits = excluded.debits, credits = excluded.credits",
        )
        .await
        .db()
    }
}
