//! Reading and writing payments. Every write holds the payer's lock.

use ack_axum::proto::{Did, Money, Timestamp};
use sqlx::{AnyConnection, AssertSqlSafe};

use super::allowance::{cut_offs, totals};
use super::daily_totals;
use super::index::{self, Filter, Listing};
use super::payer_totals::DayTotals;
use super::record::{Record, SERVICE};
use super::step::Step;
use super::stored::{CHANGING, columns, order_key, request_key};
use crate::database::{Schema, Transaction, rows};
use crate::error::QueryResult;
use crate::period::Period;
use crate::roster::{self, halt::Halt};
use crate::{Database, Error, ErrorKind};

pub(crate) const SCHEMA: Schema = Schema {
    name: "payment",
    steps: &[
        include_str!("migrations/0001_payments.sql"),
        include_str!("migrations/0002_index.sql"),
        include_str!("migrations/0003_allowances.sql"),
        include_str!("migrations/0004_receipts.sql"),
    ],
};

#[derive(Clone)]
pub(crate) struct Table(pub(crate) Database);

/// One page of a list.
pub(crate) struct Page {
    pub(crate) records: Vec<Record>,
    /// The `before` of the next page, if there is one.
    pub(crate) next: Option<String>,
}

fn column(time: Timestamp) -> i64 {
    time.unix().cast_signed()
}

pub(crate) fn not_found() -> Error {
    Error::new(ErrorKind::NotFound, "there is no such payment")
}

async fn one(
    db: &mut AnyConnection,
    query: &'static str,
    key: &str,
) -> Result<Option<Record>, Error> {
    sqlx::query_as(query).bind(key).fetch_optional(db).await.db()?.map(Record::read).transpose()
}

const BY_ID: &str = concat!("SELECT ", columns!(), " FROM payments WHERE id = $1");
/// As a join, SQLite would plan it for each key anew.
const BY_ORDER: &str = concat!(
    "SELECT ",
    columns!(),
    " FROM payments WHERE id = (SELECT payment FROM payment_orders WHERE order_key = $1)"
);
const BY_REQUEST: &str =
    concat!("SELECT ", columns!(), " FROM payments WHERE request_key = $1 AND uncharged = 0");

impl Table {
    pub(crate) async fn open(database: &Database) -> Result<Self, Error> {
        roster::open(database).await?;
        database.migrate(&SCHEMA).await?;
        let table = Self(database.clone());
        while table.index_older_payments().await? {}
        Ok(table)
    }

    /// Indexes some of the payments that version 1 stored. Returns whether there were any.
    async fn index_older_payments(&self) -> Result<bool, Error> {
        let mut transaction = self.0.lock("schema").await?;
        let rows: Vec<(i64, String, _, _)> = sqlx::query_as(concat!(
            "UPDATE payments SET is_indexed = 1 WHERE number IN
             (SELECT number FROM payments WHERE is_indexed = 0 ORDER BY number LIMIT 500)
             RETURNING number, ",
            columns!()
        ))
        .fetch_all(&mut *transaction)
        .await
        .db()?;
        let were_any = !rows.is_empty();
        for (number, json, entry, receipt) in rows {
            let record = Record::read((json, entry, receipt))?;
            write_derived(&mut transaction, number, None, &record).await?;
        }
        transaction.commit().await.db().map(|()| were_any)
    }

    pub(super) async fn lock(&self, payer: &Did) -> Result<Transaction, Error> {
        self.0.lock(payer.canonical()).await
    }

    async fn find(&self, query: &'static str, key: &str) -> Result<Option<Record>, Error> {
        one(&mut *self.0.pool().reader().await.db()?, query, key).await
    }

    /// The same, once any payment of the payer's that is being stored has been. That may be charged
    /// in the same transaction, so nobody is told "not charged" before this.
    async fn find_locked(
        &self,
        payer: &Did,
        query: &'static str,
        key: &str,
    ) -> Result<Option<Record>, Error> {
        one(&mut *self.lock(payer).await?, query, key).await
    }

    pub(crate) async fn get(&self, id: &str) -> Result<Record, Error> {
        uuid::Uuid::try_parse(id).map_err(|_| not_found())?;
        self.find(BY_ID, id).await?.ok_or_else(not_found)
    }

    /// By its own id, or by that of its payment request, which is the one that payer and seller see.
    /// Of several tries at one request, it is the one that counts, or else the latest.
    pub(crate) async fn look_up(&self, id: &str) -> Result<Record, Error> {
        match self.get(id).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            found => return found,
        }
        let filter = Filter::new(Listing::All, id, None, Period::ALWAYS);
        let mut tries = index::read(&self.0, &filter, None, 100).await?;
        tries.retain(|record| record.request.id == id);
        tries.sort_by_key(|record| record.step.is_uncharged());
        let parties =
            |record: &Record| (record.ordered_by().clone(), record.request.issuer.clone());
        if tries.len() == 100 || tries.windows(2).any(|two| parties(&two[0]) != parties(&two[1])) {
            let why =
                "several payments have a request with this id; search for it, and give one's own";
            return Err(Error::new(ErrorKind::Conflict, why));
        }
        tries.into_iter().next().ok_or_else(not_found)
    }

    /// The payment with which this very order was answered.
    pub(crate) async fn by_order(
        &self,
        payer: &Did,
        token: &str,
        option_id: &str,
    ) -> Result<Option<Record>, Error> {
        self.find(BY_ORDER, &order_key(payer, token, option_id)).await
    }

    /// The same, and it waits for one that is being stored.
    pub(super) async fn await_order(
        &self,
        payer: &Did,
        token: &str,
        option_id: &str,
    ) -> Result<Option<Record>, Error> {
        self.find_locked(payer, BY_ORDER, &order_key(payer, token, option_id)).await
    }

    /// The payment for this request that was, or may yet be, charged. It waits in the same way.
    pub(crate) async fn by_request(
        &self,
        payer: &Did,
        issuer: &Did,
        id: &str,
    ) -> Result<Option<Record>, Error> {
        self.find_locked(payer, BY_REQUEST, &request_key(payer, issuer, id)).await
    }

    /// Whether the payer has ever had a payment here.
    pub(crate) async fn knows_payer(&self, payer: &Did) -> Result<bool, Error> {
        let query = sqlx::query(
            "SELECT 1 WHERE EXISTS (SELECT 1 FROM payment_totals WHERE payer = $1)
             OR EXISTS (SELECT 1 FROM allowance_totals WHERE agent = $1)",
        );
        Ok(query.bind(payer.canonical()).fetch_optional(self.0.pool()).await.db()?.is_some())
    }

    /// Ties one more order to a payment for good, unless it has one, and returns the one it has.
    pub(crate) async fn attach(
        &self,
        record: &Record,
        token: &str,
        option_id: &str,
    ) -> Result<Record, Error> {
        let order = order_key(record.ordered_by(), token, option_id);
        let mut transaction = self.lock(record.transfer.payer()).await?;
        link(&mut transaction, &order, record).await?;
        let record = one(&mut transaction, BY_ORDER, &order).await?.ok_or_else(not_found)?;
        transaction.commit().await.db()?;
        Ok(record)
    }

    /// Applies `change` to the payment as it now stands. It returns when to work on the payment
    /// next, which counts if there is work, or `None` to leave everything as it is.
    pub(crate) async fn update<E: From<Error>>(
        &self,
        seen: &Record,
        change: impl FnOnce(&mut Record) -> Result<Option<Timestamp>, E>,
    ) -> Result<Record, E> {
        let mut transaction = self.lock(seen.transfer.payer()).await?;
        let record = change_in(&mut transaction, seen.id(), change).await?;
        transaction.commit().await.db()?;
        Ok(record)
    }

    /// Keeps others off a payment that is due, until `until`. This saves work and no more: every
    /// step is safe to take twice at once.
    pub(crate) async fn claim(
        &self,
        id: &str,
        due_by: Timestamp,
        until: Timestamp,
    ) -> Result<bool, Error> {
        let claim = sqlx::query("UPDATE payments SET due_at = $1 WHERE id = $2 AND due_at <= $3");
        let claim = claim.bind(column(until)).bind(id).bind(column(due_by));
        Ok(claim.execute(self.0.pool()).await.db()?.rows_affected() == 1)
    }

    pub(crate) async fn due(&self, now: Timestamp, limit: usize) -> Result<Vec<String>, Error> {
        sqlx::query_scalar("SELECT id FROM payments WHERE due_at <= $1 ORDER BY due_at LIMIT $2")
            .bind(column(now))
            .bind(limit as i64)
            .fetch_all(self.0.pool())
            .await
            .db()
    }

    /// Newest first, from the one before the payment `before`.
    pub(crate) async fn page(
        &self,
        filter: &Filter,
        before: Option<&str>,
        limit: u16,
    ) -> Result<Page, Error> {
        let mut below = None;
        if let Some(id) = before {
            let created_at = self.get(id).await?.created_at.cast_signed();
            let number = sqlx::query_scalar("SELECT number FROM payments WHERE id = $1").bind(id);
            below = Some((created_at, number.fetch_one(self.0.pool()).await.db()?));
        }
        let mut records = index::read(&self.0, filter, below, i64::from(limit) + 1).await?;
        let has_more = records.len() > limit.into();
        records.truncate(limit.into());
        let next = records.last().filter(|_| has_more).map(|last| last.id().to_owned());
        Ok(Page { records, next })
    }
}

/// [`Table::update`], for a caller who holds the payer's lock.
pub(super) async fn change_in<E: From<Error>>(
    db: &mut AnyConnection,
    id: &str,
    change: impl FnOnce(&mut Record) -> Result<Option<Timestamp>, E>,
) -> Result<Record, E> {
    let query = concat!("SELECT number, is_indexed, ", columns!(), " FROM payments WHERE id = $1");
    let (number, is_indexed, json, entry, receipt): (i64, i64, _, _, _) =
        sqlx::query_as(query).bind(id).fetch_one(&mut *db).await.db()?;
    let before = Record::read((json, entry, receipt))?;
    let mut record = before.clone();
    let Some(due) = change(&mut record)? else { return Ok(record) };
    // A charge begins here or with the payment's insertion, under the lock that a stop takes too.
    if (record.step == Step::Charging && before.step != Step::Charging)
        && let Some(halt) = halt_of(db, &record).await?
    {
        let now = record.progress.history.last().map_or(due, |last| Timestamp::from_unix(last.at));
        record = before.clone();
        record.deny(now, SERVICE, halt.into());
    }
    if record.step.is_uncharged() && !before.step.is_uncharged() {
        let mut day_totals = DayTotals::read(db, &[&record]).await?;
        day_totals.set(&record, day_totals.changed(&record, Money::checked_sub)?);
        day_totals.write(db).await?;
    }
    totals::follow(db, &before, &record).await?;
    let update = format!(
        "UPDATE payments SET ({CHANGING}, is_indexed) = ($1, $2, $3, $4, $5, 1) WHERE id = $6"
    );
    let values = rows::arguments(record.row(due)?.into_iter().chain([id.into()])).db()?;
    sqlx::query_with(AssertSqlSafe(update), values).execute(&mut *db).await.db()?;
    let indexed = (is_indexed == 1).then_some(&before);
    write_derived(db, number, indexed, &record).await?;
    Ok(record)
}

/// Why a payment may not be charged. After a restore, one can wait although it is cut off.
async fn halt_of(db: &mut AnyConnection, record: &Record) -> Result<Option<Halt>, Error> {
    let halt = Halt::of(db, record.transfer.payer()).await?;
    match &record.allowance {
        Some(chain) if halt.is_none() => cut_offs::halt(db, chain).await,
        _ => Ok(halt),
    }
}

/// Brings the index and the daily totals from what they say of the payment to what it is now.
async fn write_derived(
    db: &mut AnyConnection,
    number: i64,
    before: Option<&Record>,
    now: &Record,
) -> Result<(), Error> {
    index::write(db, number, before, now).await?;
    daily_totals::write(db, &[(before, now)]).await
}

async fn link(db: &mut AnyConnection, order: &str, record: &Record) -> Result<(), Error> {
    let query =
        "INSERT INTO payment_orders (order_key, payment) VALUES ($1, $2) ON CONFLICT DO NOTHING";
    sqlx::query(query).bind(order).bind(record.id()).execute(db).await.map(drop).db()
}
