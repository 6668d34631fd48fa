//! Whose each agent is, and whether its money may move. The services that share a database share it.
//!
//! A write holds the lock of the agent's DID, which is also the lock of that agent's payments.

pub(crate) mod credentials;
pub(crate) mod halt;
pub(crate) mod moves;

use ack_axum::proto::{Did, Timestamp};
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, AssertSqlSafe};

use crate::database::{Schema, Transaction};
use crate::error::QueryResult;
use crate::{Database, Error, register};

pub(crate) const SCHEMA: Schema =
    Schema { name: "roster", steps: &[include_str!("migrations/0001_roster.sql")] };
const MAX_NAME: usize = 64;
const COLUMNS: &str = "agent, owner, name, standing, changed_at, enrolled_with, credential";

/// Whether an agent may spend.
///
/// [`Account`](crate::account::Account) has an example.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Standing {
    /// It may spend.
    Active,
    /// Its credential was revoked. It may not spend until its owner gives a new consent.
    Revoked,
    /// It was stopped. It may not spend until its owner resumes it.
    Stopped,
}

impl Standing {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Revoked => "revoked",
            Self::Stopped => "stopped",
        }
    }

    fn named(name: &str) -> Self {
        let known = [Self::Active, Self::Revoked].into_iter().find(|it| it.name() == name);
        known.unwrap_or(Self::Stopped)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Member {
    pub(crate) agent: Did,
    pub(crate) owner: Did,
    pub(crate) name: Option<String>,
    pub(crate) standing: Standing,
    pub(crate) changed_at: Timestamp,
    /// The id of the credential that the owner's latest consent gave.
    pub(crate) enrolled_with: Option<String>,
    /// The id of that credential, or of its latest renewal.
    pub(crate) credential: Option<String>,
}

type Row = (String, String, Option<String>, String, i64, Option<String>, Option<String>);

impl Member {
    pub(crate) fn new(agent: &Did, owner: &Did, now: Timestamp) -> Self {
        Self {
            agent: agent.clone(),
            owner: owner.clone(),
            name: None,
            standing: Standing::Active,
            changed_at: now,
            enrolled_with: None,
            credential: None,
        }
    }

    fn read(row: Row) -> Result<Self, Error> {
        let (agent, owner, name, standing, changed_at, enrolled_with, credential) = row;
        Ok(Self {
            agent: agent.parse()?,
            owner: owner.parse()?,
            standing: Standing::named(&standing),
            changed_at: Timestamp::from_unix(changed_at.unsigned_abs()),
            name,
            enrolled_with,
            credential,
        })
    }

    /// An agent keeps its first owner. Only one that owns itself can take another.
    pub(crate) fn is_open_to(&self, owner: &Did) -> bool {
        self.owner == *owner || (self.owner == self.agent && self.standing == Standing::Active)
    }

    pub(crate) async fn save(&self, db: &mut AnyConnection) -> Result<(), Error> {
        let query = sqlx::query(AssertSqlSafe(format!(
            "INSERT INTO agents ({COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (agent) DO UPDATE SET owner = excluded.owner, name = excluded.name,
                 standing = excluded.standing, changed_at = excluded.changed_at,
                 enrolled_with = excluded.enrolled_with, credential = excluded.credential"
        )));
        (query.bind(self.agent.canonical()).bind(self.owner.canonical()))
            .bind(self.name.clone())
            .bind(self.standing.name())
            .bind(self.changed_at.unix().cast_signed())
            .bind(self.enrolled_with.clone())
            .bind(self.credential.clone())
            .execute(db)
            .await
            .map(drop)
            .db()
    }
}

pub(crate) async fn open(database: &Database) -> Result<(), Error> {
    database.migrate(&register::SCHEMA).await?;
    database.migrate(&SCHEMA).await
}

pub(crate) async fn lock(database: &Database, agent: &Did) -> Result<Transaction, Error> {
    database.lock(agent.canonical()).await
}

pub(crate) async fn find(db: &mut AnyConnection, agent: &Did) -> Result<Option<Member>, Error> {
    let query = AssertSqlSafe(format!("SELECT {COLUMNS} FROM agents WHERE agent = $1"));
    let row = sqlx::query_as(query).bind(agent.canonical()).fetch_optional(db).await.db()?;
    row.map(Member::read).transpose()
}

/// The agents of one owner, or of all, in the order of their DIDs.
pub(crate) async fn page(
    db: &mut AnyConnection,
    owner: Option<&Did>,
    after: &str,
    limit: u16,
) -> Result<Vec<Member>, Error> {
    let of_owner = if owner.is_some() { "AND owner = $3" } else { "" };
    let query = sqlx::query_as(AssertSqlSafe(format!(
        "SELECT {COLUMNS} FROM agents WHERE agent > $1 {of_owner} ORDER BY agent LIMIT $2"
    )));
    let query = query.bind(after).bind(i64::from(limit));
    let query = owner.into_iter().fold(query, |query, owner| query.bind(owner.canonical()));
    query.fetch_all(db).await.db()?.into_iter().map(Member::read).collect()
}

/// Notes the owner that another provider's credential names, so that this owner can stop the agent.
pub(crate) async fn adopt(database: &Database, new: Member) -> Result<(), Error> {
    let is_news = |known: Option<Member>| {
        known.is_none_or(|known| known.owner != new.owner && known.is_open_to(&new.owner))
    };
    let known = find(&mut *database.pool().reader().await.db()?, &new.agent).await?;
    if !is_news(known) {
        return Ok(());
    }
    let mut transaction = lock(database, &new.agent).await?;
    if is_news(find(&mut transaction, &new.agent).await?) {
        new.save(&mut transaction).await?;
    }
    transaction.commit().await.db()
}

/// Takes an agent's right to spend away, with all of its credentials.
pub(crate) async fn stop(
    db: &mut AnyConnection,
    member: Member,
    standing: Standing,
    now: Timestamp,
) -> Result<(), Error> {
    credentials::revoke_all(db, &member.agent, None, now).await?;
    tracing::info!(agent = %member.agent, standing = standing.name(), "an agent was cut off");
    if member.standing == Standing::Stopped {
        return Ok(());
    }
    Member { standing, changed_at: now, ..member }.save(db).await
}

/// Leaves an agent without an owner, and without credentials.
pub(crate) async fn release(
    db: &mut AnyConnection,
    agent: &Did,
    now: Timestamp,
) -> Result<(), Error> {
    credentials::revoke_all(db, agent, None, now).await?;
    let query = sqlx::query("DELETE FROM agents WHERE agent = $1").bind(agent.canonical());
    query.execute(db).await.map(drop).db()
}

/// A name cannot be taken for a DID or a URL, since commands take any of the three.
pub(crate) fn checked_name(name: &str) -> Result<String, Error> {
    let name = name.trim();
    if !(1..=MAX_NAME).contains(&name.chars().count())
        || name.contains(|c: char| c.is_control() || c == ':')
    {
        let why = format!("a name is one line of 1 to {MAX_NAME} characters, without a colon");
        return Err(Error::invalid(why));
    }
    Ok(name.to_owned())
}
