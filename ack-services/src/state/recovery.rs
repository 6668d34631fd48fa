//! Going on from a database that has forgotten what happened since some moment.

use std::path::Path;

use ack_axum::Agent;
use ack_axum::proto::Token;
use sqlx::{AnyConnection, AssertSqlSafe};

use super::stamp::milliseconds;
use crate::database::Schema;
use crate::error::QueryResult;
use crate::register::{self, Register, restored};
use crate::{Database, Error, ErrorKind, IdentityProvider, payment, policy, rail, roster};

/// The tables that say who may still act, which a restore must not turn back.
const STANDING: &[(&Schema, &str)] = &[
    (&register::SCHEMA, "issued"),
    (&roster::SCHEMA, "agents"),
    (&payment::SCHEMA, "allowance_cut_offs"),
    (&policy::SCHEMA, "policy_agents"),
];

/// Copies `issued`, but for the receipts that the backup's payments are read from. The former
/// database lacks those if it came from an earlier backup.
const COPY_BESIDE_RECEIPTS: &str = "
    DELETE FROM main.issued
    WHERE number NOT IN (SELECT receipt FROM main.payments WHERE receipt IS NOT NULL);
    INSERT INTO main.issued SELECT * FROM former.issued WHERE TRUE ON CONFLICT (number)
    DO UPDATE SET revoked_at = COALESCE(revoked_at, excluded.revoked_at)";

/// Who has to be let in again.
#[derive(Debug, Default)]
pub struct Recovery {
    /// Agents that were stopped.
    pub stopped: u64,
    /// Agents whose allowances were cut off.
    pub cut_off: u64,
}

/// What a former database has, and the backup lacks.
#[derive(Debug, Default)]
pub struct Lost {
    /// How many payments.
    pub payments: u64,
    /// The name and the terms of each movement that the host made: deposits, payouts and the like.
    pub movements: Vec<(String, String)>,
}

/// Moves the places in status lists past all that the forgotten time can have taken.
pub async fn renumber(database: &Database) -> Result<(), Error> {
    restored::mark(database, milliseconds(), false).await
}

/// The highest place in the status lists that the database has given out.
pub async fn last_issued(database: &Database) -> Result<i64, Error> {
    if !database.has(&register::SCHEMA).await? {
        return Ok(0);
    }
    restored::last(&mut *database.pool().reader().await.db()?).await
}

/// Takes it that anybody may have been stopped in the forgotten time: revokes every credential,
/// stops every agent and cuts off every allowance. It also does what [`renumber`] does.
pub async fn distrust(database: &Database) -> Result<Recovery, Error> {
    let now = milliseconds();
    roster::open(database).await?;
    restored::mark(database, now, true).await?;
    let run = async |schema: &Schema, statement: &'static str| {
        if !database.has(schema).await? {
            return Ok::<_, Error>(0);
        }
        database.migrate(schema).await?;
        let query = sqlx::query(statement).bind(now / 1000);
        Ok(query.execute(database.pool()).await.db()?.rows_affected())
    };
    let cut_off = "INSERT INTO allowance_cut_offs (owner, name, cut_off_at)
        SELECT DISTINCT owner, 'agent ' || agent, $1 FROM allowance_totals WHERE owner <> agent
        ON CONFLICT DO NOTHING";
    let stop =
        "UPDATE agents SET standing = 'stopped', changed_at = $1 WHERE standing <> 'stopped'";
    Ok(Recovery {
        stopped: run(&roster::SCHEMA, stop).await?,
        cut_off: run(&payment::SCHEMA, cut_off).await?,
    })
}

/// Gives a backup the stops, cut-offs and status lists of the database that it replaces. Both are
/// SQLite copies that have been upgraded, and `former` is in `file`.
pub async fn carry_over(backup: &Database, former: &Database, file: &Path) -> Result<Lost, Error> {
    let mut tables = Vec::new();
    for (schema, table) in STANDING {
        if former.has(schema).await? {
            backup.migrate(schema).await?;
            tables.push(table);
        }
    }
    let (has_payments, has_rails) =
        (former.has(&payment::SCHEMA).await?, former.has(&rail::SCHEMA).await?);
    if has_rails {
        backup.migrate(&rail::SCHEMA).await?;
    }
    let keeps_receipts = backup.has(&payment::SCHEMA).await?;
    let mut db = backup.pool().reader().await.db()?;
    let attach = sqlx::query("ATTACH $1 AS former").bind(file.to_string_lossy().into_owned());
    attach.execute(&mut *db).await.db()?;
    for table in tables {
        let copy = match *table {
            "issued" if keeps_receipts => COPY_BESIDE_RECEIPTS.to_owned(),
            _ => format!(
                "DELETE FROM main.{table}; INSERT INTO main.{table} SELECT * FROM former.{table}"
            ),
        };
        sqlx::raw_sql(AssertSqlSafe(copy)).execute(&mut *db).await.db()?;
    }
    let lost = Lost {
        payments: if has_payments { lost_payments(&mut db).await? } else { 0 },
        movements: if has_rails { lost_movements(&mut db).await? } else { Vec::new() },
    };
    sqlx::raw_sql("DETACH former").execute(&mut *db).await.db()?;
    Ok(lost)
}

async fn lost_payments(db: &mut AnyConnection) -> Result<u64, Error> {
    let query = "SELECT COUNT(*) FROM former.payments
        WHERE uncharged = 0 AND id NOT IN (SELECT id FROM main.payments)";
    sqlx::query_scalar(query).fetch_one(db).await.db().map(i64::unsigned_abs)
}

/// A payment's transfers are named by its UUID, and the host's by a word and a reference.
async fn lost_movements(db: &mut AnyConnection) -> Result<Vec<(String, String)>, Error> {
    let query = "SELECT transfer, detail FROM former.rail_decisions
        WHERE refused = 0 AND transfer NOT LIKE '________-____-____-____-____________%'
        AND transfer IN (SELECT transfer FROM former.ledger_entries)
        AND transfer NOT IN (SELECT transfer FROM main.rail_decisions WHERE refused = 0)
        ORDER BY transfer";
    sqlx::query_as(query).fetch_all(db).await.db()
}

/// Revokes a credential or a receipt that `agent` issued in a time that its database has
/// forgotten. The caller vouches for the token, whose signature is not checked.
pub async fn revoke_lost(agent: &Agent, database: &Database, token: &Token) -> Result<(), Error> {
    match IdentityProvider::open(agent, database).await?.revoke_shown(None, token).await {
        Err(unknown) if unknown.kind() == ErrorKind::NotFound => {
            let receipts = Register::open(agent, database, "receipts").await?;
            let outcome = receipts.revoke_forgotten(token, "", &[]).await;
            outcome.map_err(|error| if error.kind() == unknown.kind() { unknown } else { error })
        }
        outcome => outcome,
    }
}
