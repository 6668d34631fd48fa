//! What each payer was or may be charged in a day.

use std::collections::BTreeMap;

use ack_axum::proto::Money;
use serde_json::json;
use sqlx::AnyConnection;

use super::record::{Record, from_json};
use crate::Error;
use crate::database::rows::{self, Value};
use crate::error::QueryResult;
use crate::money::{Sum, tidy};
use crate::period::DAY;

/// Payer, day and currency.
type Key = (String, i64, String);

/// The totals in which some payments count, for a caller who holds their payers' locks.
pub(super) struct DayTotals {
    stored: BTreeMap<Key, String>,
    changed: BTreeMap<Key, Money>,
}

fn day(record: &Record) -> i64 {
    (record.created_at / DAY).cast_signed()
}

fn key(record: &Record) -> Key {
    let transfer = &record.transfer;
    (transfer.payer().canonical().into(), day(record), transfer.charge().currency().into())
}

impl DayTotals {
    pub(super) async fn read(db: &mut AnyConnection, records: &[&Record]) -> Result<Self, Error> {
        let days = || records.iter().map(|record| day(record));
        let (first, last) = (days().min().unwrap_or(0), days().max().unwrap_or(0));
        let query = format!(
            "SELECT payer, day, currency, total FROM payment_totals
             WHERE payer IN (KEYS) AND day BETWEEN {first} AND {last}"
        );
        let payers = records.iter().map(|record| record.transfer.payer().canonical()).collect();
        let found = rows::select(db, &query, payers).await.db()?.into_iter();
        let stored = found.map(|(payer, day, currency, total)| ((payer, day, currency), total));
        Ok(Self { stored: stored.collect(), changed: BTreeMap::new() })
    }

    /// What the total would be with the payment's charge added, or taken off.
    pub(super) fn changed(
        &self,
        record: &Record,
        by: fn(&Money, &Money) -> Option<Money>,
    ) -> Result<Money, Error> {
        let (key, charge) = (key(record), tidy(record.transfer.charge().clone()));
        let total = match (self.changed.get(&key), self.stored.get(&key)) {
            (Some(total), _) => total.clone(),
            (None, Some(json)) => from_json::<Sum>(json)?.0,
            (None, None) => return Ok(charge),
        };
        by(&total, &charge).map(tidy).ok_or_else(|| {
            Error::invalid("the amount does not fit into the payer's total for the day")
        })
    }

    pub(super) fn set(&mut self, record: &Record, total: Money) {
        self.changed.insert(key(record), total);
    }

    pub(super) async fn write(self, db: &mut AnyConnection) -> Result<(), Error> {
        let row = |((payer, day, currency), total): (Key, Money)| -> [Value; 4] {
            [payer.into(), day.into(), currency.into(), json!(Sum(total)).to_string().into()]
        };
        rows::insert(
            db,
            "payment_totals (payer, day, currency, total)",
            self.changed.into_iter().map(row).collect(),
            "ON CONFLICT (payer, day, currency) DO UPDATE SET total = excluded.total",
        )
        .await
        .db()
    }
}
