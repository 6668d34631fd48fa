//! Storing new payments, for a caller who holds the locks of their payers.

use std::collections::HashMap;

use ack_axum::proto::{Money, Timestamp};
use sqlx::AnyConnection;

use super::allowance::totals;
use super::payer_totals::DayTotals;
use super::record::Record;
use super::stored::{CHANGING, Stored, columns};
use super::{daily_totals, index};
use crate::Error;
use crate::database::rows::{self, Value};
use crate::error::QueryResult;
use crate::money::Sum;
use crate::problem::Problem;

const BY_ORDERS: &str = concat!(
    "SELECT order_key, ",
    columns!(),
    " FROM payment_orders JOIN payments ON id = payment WHERE order_key IN (KEYS)"
);
const BY_REQUESTS: &str = concat!(
    "SELECT request_key, ",
    columns!(),
    " FROM payments WHERE request_key IN (KEYS) AND uncharged = 0"
);

/// What becomes of a payment that was drafted.
pub(super) enum Admission {
    /// It is counted in its totals, and must now be [written](write).
    New(Record),
    /// This one stands in its place.
    Earlier(Record),
    Refused(Problem),
}

impl Admission {
    pub(super) fn as_new(&mut self) -> Option<&mut Record> {
        match self {
            Self::New(record) => Some(record),
            _ => None,
        }
    }

    pub(super) fn into_answer(self) -> Result<Record, Problem> {
        match self {
            Self::New(record) | Self::Earlier(record) => Ok(record),
            Self::Refused(problem) => Err(problem),
        }
    }
}

async fn find(
    db: &mut AnyConnection,
    query: &str,
    keys: &[String],
) -> Result<HashMap<String, Stored>, Error> {
    let found = rows::select(db, query, keys.iter().map(String::as_str).collect()).await.db()?;
    Ok(found.into_iter().map(|(key, json, entry, receipt)| (key, (json, entry, receipt))).collect())
}

/// One admission for each draft, in their order. No two may be for one request.
pub(super) async fn admit(
    db: &mut AnyConnection,
    drafts: Vec<Record>,
) -> Result<Vec<Admission>, Error> {
    let orders: Vec<_> = drafts.iter().map(Record::order_key).collect();
    let requests: Vec<_> = drafts.iter().map(Record::request_key).collect();
    let mut by_order = find(db, BY_ORDERS, &orders).await?;
    let mut by_request = find(db, BY_REQUESTS, &requests).await?;
    let mut day_totals = DayTotals::read(db, &drafts.iter().collect::<Vec<_>>()).await?;
    let mut admissions = Vec::new();
    for (draft, (order, request)) in drafts.into_iter().zip(orders.into_iter().zip(requests)) {
        admissions.push(match by_order.remove(&order).or_else(|| by_request.remove(&request)) {
            Some(stored) => Admission::Earlier(Record::read(stored)?),
            None => count(db, &mut day_totals, draft).await?,
        });
    }
    day_totals.write(db).await.map(|()| admissions)
}

async fn count(
    db: &mut AnyConnection,
    day_totals: &mut DayTotals,
    record: Record,
) -> Result<Admission, Error> {
    let total = match day_totals.changed(&record, Money::checked_add) {
        Ok(total) => total,
        Err(error) => return Ok(Admission::Refused(error.into())),
    };
    if let Some(refusal) = totals::reserve(db, &record).await? {
        return Ok(Admission::Refused(refusal));
    }
    day_totals.set(&record, total.clone());
    Ok(Admission::New(Record { day_total: Sum(total), ..record }))
}

/// Writes the payments that were admitted. Each is due at once, if it has work left.
pub(super) async fn write(db: &mut AnyConnection, admitted: &[&mut Record]) -> Result<(), Error> {
    let numbers = rows::next_numbers(db, "payments", admitted.len()).await.db()?;
    let numbered: Vec<(i64, &Record)> =
        numbers.into_iter().zip(admitted).map(|(n, it)| (n, &**it)).collect();
    let (mut payments, mut orders, mut changes) = (Vec::new(), Vec::new(), Vec::new());
    for &(number, record) in &numbered {
        let owner = record.allowance.as_ref().map(|chain| chain.owner.canonical().to_owned());
        let fixed = [
            number.into(),
            record.id().into(),
            record.request_key().into(),
            Value::Text(owner),
            Value::Number(record.receipt_entry),
            1.into(),
        ];
        payments.push(fixed.into_iter().chain(record.row(Timestamp::from_unix(0))?));
        orders.push([record.order_key().into(), record.id().into()]);
        changes.push((None, record));
    }
    let into =
        format!("payments (number, id, request_key, allowed_by, receipt, is_indexed, {CHANGING})");
    rows::insert(db, &into, payments, "").await.db()?;
    rows::insert(db, "payment_orders (order_key, payment)", orders, "").await.db()?;
    index::add(db, &numbered).await?;
    daily_totals::write(db, &changes).await
}
