//! What a service has issued, each thing once, and the status lists that say what it revoked.

pub(crate) mod restored;

use std::time::Duration;

use ack_axum::Agent;
use ack_axum::proto::{Did, StatusEncoding, StatusEntry, StatusList, Token};
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::Value;
use sqlx::AnyConnection;
use url::Url;
use uuid::Uuid;

use crate::database::{Schema, rows};
use crate::error::QueryResult;
use crate::problem::Problem;
use crate::{Database, Error, ErrorKind};

pub(crate) const SCHEMA: Schema =
    Schema { name: "register", steps: &[include_str!("migrations/0001_register.sql")] };
const LIST_SIZE: i64 = 131_072;
/// How long a copy of a list from before a revocation can still be passed off.
const LIST_LASTS: Duration = Duration::from_secs(600);

#[derive(Debug, Clone)]
pub(crate) struct Register {
    pub(crate) agent: Agent,
    pub(crate) encoding: StatusEncoding,
    database: Database,
    base: Url,
    /// `receipts` or `credentials`: the first part of the service's paths.
    kind: &'static str,
}

type Row = (i64, String, String, String, Option<String>, Option<i64>);

pub(crate) struct Entry {
    pub(crate) id: String,
    pub(crate) token: Option<Token>,
    pub(crate) is_revoked: bool,
    number: i64,
    terms: String,
    keepers: String,
}

impl Entry {
    /// One that is not stored yet, with a number from [`Register::next_numbers`].
    pub(crate) fn new(number: i64, terms: String, keeper: &Did) -> Self {
        let (id, keepers) = (Uuid::new_v4().to_string(), keeper.canonical().to_owned());
        Self { id, token: None, is_revoked: false, number, terms, keepers }
    }

    pub(crate) fn is_kept_by(&self, did: &Did) -> bool {
        self.keepers.split(' ').any(|keeper| keeper == did.canonical())
    }

    pub(crate) fn urn(&self) -> String {
        format!("urn:uuid:{}", self.id)
    }
}

impl Register {
    pub(crate) async fn open(
        agent: &Agent,
        database: &Database,
        kind: &'static str,
    ) -> Result<Self, Error> {
        let base = crate::call::base_url(agent)?;
        database.migrate(&SCHEMA).await?;
        Ok(Self {
            agent: agent.clone(),
            encoding: StatusEncoding::Sdk,
            database: database.clone(),
            base,
            kind,
        })
    }

    async fn find(&self, column: &'static str, value: &str) -> Result<Option<Entry>, Error> {
        let query = format!(
            "SELECT number, id, terms, keepers, token, revoked_at FROM issued WHERE kind = $1 AND {column} = $2"
        );
        let query = sqlx::query_as(sqlx::AssertSqlSafe(query)).bind(self.kind).bind(value);
        let row: Option<Row> = query.fetch_optional(self.database.pool()).await.db()?;
        Ok(row.map(|(number, id, terms, keepers, token, revoked_at)| Entry {
            number,
            id,
            terms,
            keepers,
            token: token.map(Token::new),
            is_revoked: revoked_at.is_some(),
        }))
    }

    pub(crate) fn not_found(&self) -> Error {
        Error::new(ErrorKind::NotFound, format!("that is none of this service's {}", self.kind))
    }

    /// By its UUID, bare or as a URN.
    pub(crate) async fn get(&self, id: &str) -> Result<Entry, Error> {
        let id = Uuid::try_parse(id).map_err(|_| self.not_found())?;
        self.find("id", &id.to_string()).await?.ok_or_else(|| self.not_found())
    }

    /// The one entry for `basis`, or `None` if that already backs one with other terms.
    pub(crate) async fn reserve(
        &self,
        basis: &str,
        terms: &str,
        keepers: &[&Did],
    ) -> Result<Option<Entry>, Error> {
        let mut entry = self.find("basis", basis).await?;
        if entry.is_none() {
            sqlx::query(
                "INSERT INTO issued (id, kind, basis, terms, keepers) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT DO NOTHING",
            )
            .bind(Uuid::new_v4().to_string())
            .bind(self.kind)
            .bind(basis)
            .bind(terms)
            .bind(keepers.iter().map(|did| did.canonical()).collect::<Vec<_>>().join(" "))
            .execute(self.database.pool())
            .await
            .db()?;
            entry = self.find("basis", basis).await?;
        }
        Ok(entry.filter(|entry| entry.terms == terms))
    }

    pub(crate) fn is_in(&self, database: &Database) -> bool {
        self.database.is(database)
    }

    pub(crate) async fn next_numbers(
        db: &mut AnyConnection,
        count: usize,
    ) -> Result<Vec<i64>, Error> {
        rows::next_numbers(db, "issued", count).await.db()
    }

    /// Stores new entries, each with its basis and its token. It fails if a basis has an entry.
    pub(crate) async fn add_all(
        &self,
        db: &mut AnyConnection,
        entries: Vec<(Entry, String, &Token)>,
    ) -> Result<(), Error> {
        let row = |(Entry { number, id, terms, keepers, .. }, basis, token): (_, _, &Token)| {
            let texts =
                [id, self.kind.to_owned(), basis, terms, keepers, token.as_str().to_owned()];
            std::iter::once(number.into()).chain(texts.map(rows::Value::from))
        };
        let all: Vec<_> = entries.into_iter().map(row).collect();
        let into = "issued (number, id, kind, basis, terms, keepers, token)";
        rows::insert(db, into, all, "").await.db()
    }

    pub(crate) fn status_of(&self, entry: &Entry) -> Result<StatusEntry, Error> {
        let index = (entry.number % LIST_SIZE).unsigned_abs();
        Ok(StatusEntry::new(&self.list_url(entry.number / LIST_SIZE), index)?)
    }

    /// The entry's token: the first that was stored, whoever signed one at the same time.
    pub(crate) async fn token(
        &self,
        entry: Entry,
        sign: impl Future<Output = Result<Token, ack_axum::Error>>,
    ) -> Result<Token, Error> {
        if let Some(token) = entry.token {
            return Ok(token);
        }
        let query = sqlx::query("UPDATE issued SET token = $1 WHERE id = $2 AND token IS NULL");
        query
            .bind(sign.await?.as_str())
            .bind(&entry.id)
            .execute(self.database.pool())
            .await
            .db()?;
        self.get(&entry.id).await?.token.ok_or_else(|| Error::unavailable("a token was not stored"))
    }

    pub(crate) async fn revoke(&self, entry: &Entry) -> Result<(), Error> {
        let query =
            sqlx::query("UPDATE issued SET revoked_at = $1 WHERE id = $2 AND revoked_at IS NULL");
        let query = query.bind(self.agent.now().unix().cast_signed()).bind(&entry.id);
        query.execute(self.database.pool()).await.map(drop).db()
    }

    fn list_url(&self, list: i64) -> String {
        format!("{}{}/status/{list}", self.base, self.kind)
    }

    async fn list(&self, list: u32) -> Result<Value, Error> {
        let first = i64::from(list) * LIST_SIZE;
        let revoked: Vec<i64> = sqlx::query_scalar(
            "SELECT number FROM issued
             WHERE kind = $1 AND revoked_at IS NOT NULL AND number >= $2 AND number < $3",
        )
        .bind(self.kind)
        .bind(first)
        .bind(first + LIST_SIZE)
        .fetch_all(self.database.pool())
        .await
        .db()?;
        let mut bits = StatusList::new();
        let forgotten = first..self.revoked_below().await?.min(first + LIST_SIZE);
        for number in forgotten.chain(revoked) {
            bits.revoke(number.abs_diff(first))?;
        }
        let url = self.list_url(list.into());
        Ok(self.agent.issue_status_list(&url, &bits, self.encoding, LIST_LASTS).await?)
    }

    pub(crate) fn routes(&self) -> Router {
        Router::new()
            .route(&format!("/{}/status/{{list}}", self.kind), get(publish))
            .with_state(self.clone())
    }
}

async fn publish(
    State(register): State<Register>,
    Path(list): Path<u32>,
) -> Result<impl IntoResponse, Problem> {
    let credential = register.list(list).await?;
    Ok(([(header::CACHE_CONTROL, "no-cache")], Json(credential)))
}
