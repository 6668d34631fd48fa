//! The row that says whose database it is, and when its service last started or stopped.

use std::time::{SystemTime, UNIX_EPOCH};

use uuid::Uuid;

use crate::database::Schema;
use crate::error::QueryResult;
use crate::{Database, Error};

pub(super) const SCHEMA: Schema = Schema {
    name: "state",
    steps: &["CREATE TABLE service_state (
        id TEXT PRIMARY KEY, did TEXT NOT NULL, thumbprints TEXT NOT NULL, seen_at BIGINT NOT NULL
    )"],
};

/// What ties a database to its service.
#[derive(Debug, Clone)]
pub struct Stamp {
    /// The database's name, which its copies keep.
    pub id: String,
    /// The service's DID.
    pub did: String,
    /// The thumbprints of the keys that it had.
    pub keys: Vec<String>,
    /// When this was written, in Unix milliseconds. It never goes back.
    pub seen_at: i64,
}

pub(super) fn milliseconds() -> i64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    now.as_millis().try_into().unwrap_or_default()
}

const SELECT: &str = "SELECT id, did, thumbprints, seen_at FROM service_state";

impl Stamp {
    fn of((id, did, keys, seen_at): (String, String, String, i64)) -> Self {
        Self { id, did, keys: keys.split(' ').map(str::to_owned).collect(), seen_at }
    }

    /// The database's stamp, if it has one. This writes nothing.
    pub async fn read(database: &Database) -> Result<Option<Self>, Error> {
        if !database.has(&SCHEMA).await? {
            return Ok(None);
        }
        Ok(sqlx::query_as(SELECT).fetch_optional(database.pool()).await.db()?.map(Self::of))
    }

    /// Says that the service `did` runs on the database, with these keys.
    pub async fn write(database: &Database, did: &str, keys: Vec<String>) -> Result<Self, Error> {
        database.migrate(&SCHEMA).await?;
        let mut transaction = database.lock("state").await?;
        let old =
            sqlx::query_as(SELECT).fetch_optional(&mut *transaction).await.db()?.map(Self::of);
        let (id, last) =
            old.map_or_else(|| (Uuid::new_v4().to_string(), 0), |old| (old.id, old.seen_at));
        let seen_at = milliseconds().max(last.saturating_add(1));
        let query = sqlx::query(
            "INSERT INTO service_state (id, did, thumbprints, seen_at) VALUES ($1, $2, $3, $4)
             ON CONFLICT (id) DO UPDATE
             SET did = excluded.did, thumbprints = excluded.thumbprints, seen_at = excluded.seen_at",
        );
        let query = query.bind(&id).bind(did).bind(keys.join(" ")).bind(seen_at);
        query.execute(&mut *transaction).await.db()?;
        transaction.commit().await.db()?;
        Ok(Self { id, did: did.to_owned(), keys, seen_at })
    }
}
