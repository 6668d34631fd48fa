//! Connecting to PostgreSQL, directly or through PgBouncer.

use std::time::Duration;

use sqlx::Connection;
use sqlx::any::AnyPoolOptions;
use url::Url;

use super::pool::{Engine, Pool};
use crate::proto::error::{Error, ErrorKind};

const UNDECLARED: &str = "the database is behind a pooler such as PgBouncer, which mixes up \
    prepared statements; add pgbouncer=true to its URL's query";
const TRUSTED_FOR: Duration = Duration::from_millis(20);
const FLOAT_DIGITS: &str = "; set ignore_startup_parameters = extra_float_digits in pgbouncer.ini";

/// No message here may quote the URL.
pub(super) async fn connect(location: &str) -> Result<Pool, Error> {
    let mut url = Url::parse(location)
        .map_err(|cause| Error::invalid(format!("the database's URL is wrong: {cause}")))?;
    let (ours, others): (Vec<_>, Vec<_>) = url
        .query_pairs()
        .into_owned()
        .partition(|(name, _)| name.eq_ignore_ascii_case("pgbouncer"));
    let is_behind_pgbouncer =
        match ours.last().map(|(_, value)| value.to_ascii_lowercase()).as_deref() {
            None | Some("false" | "0") => false,
            Some("true" | "1") => true,
            Some(_) => {
                return Err(Error::invalid("`pgbouncer` in a database's URL is true or false"));
            }
        };
    url.query_pairs_mut().clear().extend_pairs(others);
    // sqlx tries a connection when it is given back, so only one that has lain idle is tried again.
    let mut options =
        AnyPoolOptions::new().test_before_acquire(false).before_acquire(|db, past| {
            Box::pin(async move { Ok(past.idle_for < TRUSTED_FOR || db.ping().await.is_ok()) })
        });
    if is_behind_pgbouncer {
        // Statements then have no names, which would outlast their transaction.
        url.query_pairs_mut().append_pair("statement-cache-capacity", "0");
    } else {
        options = options.after_connect(|connection, _| {
            let setup = sqlx::raw_sql("SET default_transaction_isolation = 'read committed'");
            Box::pin(async move { setup.execute(connection).await.map(drop) })
        });
    }
    let connections = options.connect(url.as_str()).await.map_err(explain)?;
    let pool = Pool {
        writers: connections.clone(),
        connections,
        engine: Engine::Postgres,
        is_behind_pgbouncer,
    };
    if !is_behind_pgbouncer && shares_sessions(&pool).await.map_err(explain)? {
        return Err(Error::invalid(UNDECLARED));
    }
    Ok(pool)
}

/// Whether a new connection sees a statement that another has prepared.
async fn shares_sessions(pool: &Pool) -> Result<bool, sqlx::Error> {
    const NAME_IS_TAKEN: &str = "42P05";
    let (mut first, mut second) = (pool.reader().await?, pool.reader().await?);
    match sqlx::query("SELECT $1").bind(1_i64).execute(&mut *first).await {
        Err(sqlx::Error::Database(error))
            if error.code().is_some_and(|code| code == NAME_IS_TAKEN) =>
        {
            return Ok(true);
        }
        outcome => outcome?,
    };
    let seen = sqlx::raw_sql("SELECT 1 FROM pg_prepared_statements WHERE name LIKE 'sqlx_s_%'");
    Ok(!seen.fetch_all(&mut *second).await?.is_empty())
}

fn explain(error: sqlx::Error) -> Error {
    let remedy = if error.to_string().contains("extra_float_digits") { FLOAT_DIGITS } else { "" };
    Error::new(ErrorKind::Store, format!("the database failed: {error}{remedy}"))
}
