//! Lists of payments. Each page is one range of an index, so its cost does not grow with the table.

use std::collections::BTreeSet;

use ack_axum::proto::Did;
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, AssertSqlSafe};

use super::record::Record;
use super::step::State;
use super::stored::{Stored, columns};
use super::terms::{self, Term};
use crate::database::rows::{self, Value};
use crate::error::QueryResult;
use crate::period::Period;
use crate::{Database, Error};

const INTO: &str = "payment_index (term, created_at, number, state)";

/// Which payments to list.
///
/// [`Payment`](super::Payment) has an example.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Listing {
    /// Those that wait for a decision.
    #[default]
    Held,
    /// Those with something that an operator should look at.
    Exceptions,
    /// Every payment, in whatever state.
    All,
}

/// The conditions that the payments of a list all meet.
#[derive(Clone)]
pub(crate) struct Filter {
    listing: Listing,
    term: Term,
    state: Option<State>,
    period: Period,
}

impl Filter {
    pub(crate) fn new(
        listing: Listing,
        search: &str,
        state: Option<State>,
        period: Period,
    ) -> Self {
        let term = if search.trim().is_empty() { Term::all() } else { Term::text(search) };
        Self { listing, term, state, period }
    }

    pub(super) fn received_by(payee: &Did, period: Period) -> Self {
        Self { listing: Listing::All, term: Term::payee(payee), state: None, period }
    }
}

pub(super) async fn write(
    db: &mut AnyConnection,
    number: i64,
    before: Option<&Record>,
    now: &Record,
) -> Result<(), Error> {
    let (old, new) = (before.map(terms::of).unwrap_or_default(), terms::of(now));
    let created_at = now.created_at.cast_signed();
    for gone in old.difference(&new) {
        let query = "DELETE FROM payment_index WHERE term = $1 AND created_at = $2 AND number = $3";
        let query = sqlx::query(query).bind(gone.0).bind(created_at).bind(number);
        query.execute(&mut *db).await.db()?;
    }
    let is_same_state = before.map(Record::state) == Some(now.state());
    let changed: BTreeSet<Term> = if is_same_state { &new - &old } else { new };
    let update = "ON CONFLICT (term, created_at, number) DO UPDATE SET state = excluded.state";
    rows::insert(db, INTO, rows_of(number, now, changed), update).await.db()
}

/// Lists payments that are not listed yet.
pub(super) async fn add(db: &mut AnyConnection, payments: &[(i64, &Record)]) -> Result<(), Error> {
    let all = payments.iter().flat_map(|(number, it)| rows_of(*number, it, terms::of(it)));
    let all: Vec<_> = all.collect();
    rows::insert(db, INTO, all, "").await.db()
}

fn rows_of(number: i64, record: &Record, terms: BTreeSet<Term>) -> Vec<[Value; 4]> {
    let (created_at, state) = (record.created_at.cast_signed(), record.state().name());
    let row = |term: Term| [term.0.into(), created_at.into(), number.into(), state.as_str().into()];
    terms.into_iter().map(row).collect()
}

/// Newest first, from below a payment's time and number.
pub(super) async fn read(
    database: &Database,
    filter: &Filter,
    below: Option<(i64, i64)>,
    limit: i64,
) -> Result<Vec<Record>, Error> {
    let state = match (filter.listing, filter.state) {
        (Listing::Held, None | Some(State::Held)) => Some(State::Held),
        (Listing::Held, Some(_)) => return Ok(Vec::new()),
        (_, state) => state,
    };
    // Exceptions are few, so a search among them goes through them.
    let (term, also) = match filter.listing {
        Listing::Exceptions => (Term::exception(), filter.term),
        _ => (filter.term, filter.term),
    };
    let end = (filter.period.end.cast_signed(), 0);
    let (time, number) = below.map_or(end, |below| below.min(end));
    let query = AssertSqlSafe(format!(
        "SELECT {} FROM (SELECT created_at, number FROM payment_index AS listed
         WHERE term = $1 AND created_at >= $2 AND (created_at, number) < ($3, $4)
           AND ($1 = $5 OR EXISTS (SELECT 1 FROM payment_index AS other WHERE other.term = $5
                AND other.created_at = listed.created_at AND other.number = listed.number))
           {}
         ORDER BY created_at DESC, number DESC LIMIT $6) AS page
         CROSS JOIN payments WHERE payments.number = page.number
         ORDER BY page.created_at DESC, page.number DESC",
        columns!(),
        if state.is_some() { "AND state = $7" } else { "" }
    ));
    let values = [term.0, filter.period.start.cast_signed(), time, number, also.0, limit];
    let query = values.into_iter().fold(sqlx::query_as(query), |query, n| query.bind(n));
    let query = state.into_iter().fold(query, |query, state| query.bind(state.name()));
    let found: Vec<Stored> = query.fetch_all(database.pool()).await.db()?;
    found.into_iter().map(Record::read).collect()
}

/// How many payments wait for a decision, and how many have an exception, each up to a bound.
#[derive(Clone, Copy)]
pub(crate) struct Counts {
    pub(crate) held: i64,
    pub(crate) exceptions: i64,
}

impl Counts {
    pub(crate) const MOST: i64 = 1000;

    pub(crate) async fn read(database: &Database) -> Result<Self, Error> {
        let query = sqlx::query_as(
            "SELECT
             (SELECT COUNT(*) FROM (SELECT 1 FROM payment_index WHERE term = $1 AND state = 'held'
                                    ORDER BY created_at LIMIT $3) AS held),
             (SELECT COUNT(*) FROM (SELECT 1 FROM payment_index WHERE term = $2
                                    ORDER BY created_at LIMIT $3) AS exceptions)",
        );
        let query = query.bind(Term::all().0).bind(Term::exception().0).bind(Self::MOST);
        let (held, exceptions) = query.fetch_one(database.pool()).await.db()?;
        Ok(Self { held, exceptions })
    }
}
