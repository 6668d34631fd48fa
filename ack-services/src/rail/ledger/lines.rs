//! Reading the ledger's entries. They are only ever added, in the order of their numbers.

use ack_axum::proto::{Amount, Money, Timestamp};
use sqlx::AssertSqlSafe;

use super::books::DECIMALS;
use crate::error::QueryResult;
use crate::money::tidy;
use crate::period::Period;
use crate::{Database, Error};

const PAGE: u16 = 1000;
const COLUMNS: &str = "number, transfer, debit, credit, currency, amount, booked_at, operator";

type Row = (i64, String, String, String, String, String, Option<i64>, Option<String>);

/// An entry as it is stored.
pub(super) struct Line {
    pub(super) number: i64,
    transfer: String,
    pub(super) debit: String,
    pub(super) credit: String,
    pub(super) currency: String,
    pub(super) amount: Amount,
    pub(super) time: Option<String>,
    pub(super) operator: Option<String>,
}

impl Line {
    fn read(row: Row) -> Result<Self, Error> {
        let (number, transfer, debit, credit, currency, amount, booked_at, operator) = row;
        let time = booked_at.map(|at| Timestamp::from_unix(at.unsigned_abs()).to_string());
        let amount = amount.parse()?;
        Ok(Self { number, transfer, debit, credit, currency, amount, time, operator })
    }

    pub(super) fn money(&self) -> Result<Money, Error> {
        Ok(tidy(Money::new(self.amount, DECIMALS, &self.currency)?))
    }

    /// What kind of movement it is, and its reference or the id of its payment or payout.
    pub(super) fn kind(&self) -> (&str, &str) {
        match self.transfer.split_once('/') {
            Some((kind @ ("deposit" | "withdrawal" | "move" | "payout"), name)) => (kind, name),
            Some((kind @ "payout_declined", id)) => (kind, id),
            Some(("payout_paid", rest)) => ("payout", rest.split_once('/').unwrap_or_default().1),
            Some((payment, rest)) if rest.starts_with("refund/") => ("refund", payment),
            _ => ("payment", &self.transfer),
        }
    }
}

/// The entries after a number, up to and including another: all, or those of one account.
#[derive(Clone, Copy)]
pub(super) struct Span<'a> {
    pub(super) account: Option<&'a str>,
    pub(super) after: i64,
    pub(super) last: i64,
}

impl Span<'_> {
    /// A period's entries are those from the first of its start on. So it begins and ends with
    /// balances that once stood, whatever the clocks of several hosts have said.
    pub(super) async fn of(database: &Database, period: Period) -> Result<Self, Error> {
        let after = if period.start == 0 { 0 } else { last_before(database, period.start).await? };
        let last = last_before(database, period.end).await?.max(after);
        Ok(Self { account: None, after, last })
    }

    pub(super) async fn page(self, database: &Database, limit: u16) -> Result<Vec<Line>, Error> {
        let range = |condition| {
            format!(
                "SELECT {COLUMNS} FROM ledger_entries
                 WHERE {condition} number > $1 AND number <= $2 ORDER BY number LIMIT $3"
            )
        };
        let query = match self.account {
            None => range(""),
            Some(_) => format!(
                "SELECT * FROM ({}) AS debits UNION ALL SELECT * FROM ({}) AS credits
                 ORDER BY number LIMIT $3",
                range("debit = $4 AND"),
                range("credit = $4 AND")
            ),
        };
        let query = sqlx::query_as(AssertSqlSafe(query));
        let query = query.bind(self.after).bind(self.last).bind(i64::from(limit));
        let query = self.account.into_iter().fold(query, |query, account| query.bind(account));
        query.fetch_all(database.pool()).await.db()?.into_iter().map(Line::read).collect()
    }

    pub(super) async fn for_each(
        mut self,
        database: &Database,
        mut visit: impl FnMut(&Line) -> Result<(), Error>,
    ) -> Result<(), Error> {
        loop {
            let page = self.page(database, PAGE).await?;
            let Some(last) = page.last() else { return Ok(()) };
            self.after = last.number;
            page.iter().try_for_each(&mut visit)?;
        }
    }
}

async fn last_before(database: &Database, time: u64) -> Result<i64, Error> {
    let query = "SELECT COALESCE(
        (SELECT number - 1 FROM ledger_entries WHERE booked_at >= $1
         ORDER BY booked_at, number LIMIT 1),
        (SELECT MAX(number) FROM ledger_entries), 0)";
    sqlx::query_scalar(query).bind(time.cast_signed()).fetch_one(database.pool()).await.db()
}
