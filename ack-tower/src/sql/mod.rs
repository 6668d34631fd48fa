//! Opening a SQL database and upgrading its tables, for the books and for `ack-services`.
//!
//! This module is no part of the stable API.
//!
//! Queries are written once for both engines: parameters are `$1`, `$2`, ..., and columns are
//! `TEXT` or `BIGINT`.

mod copy;
mod pool;
mod postgres;
mod probe;
pub mod rows;
mod schema;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sqlx::any::AnyPoolOptions;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use url::Url;

use self::pool::Engine;
use crate::proto::error::{Error, ErrorKind};

pub use copy::Snapshot;
pub use pool::{Pool, Reader, Transaction};
pub use schema::Schema;

const SQLITE_SETUP: &str = "PRAGMA busy_timeout = 30000; PRAGMA synchronous = FULL";
/// A cache and a log of 16 MiB each, so that a page which changes often is seldom read or copied.
const SQLITE_WRITER_SETUP: &str = "PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 4096";

/// A SQLite file or a PostgreSQL database. A clone shares the connections.
#[derive(Clone)]
pub struct Database {
    pool: Pool,
}

impl Database {
    /// Opens a `postgres://` URL, or a SQLite file given as a path or as `sqlite:PATH`.
    /// A file that does not exist is created, readable by its owner alone.
    pub async fn open(location: &str) -> Result<Self, Error> {
        match file_of(location)? {
            Some(path) => Self::sqlite(path).await,
            None => {
                sqlx::any::install_default_drivers();
                Ok(Self { pool: postgres::connect(location.trim()).await? })
            }
        }
    }

    /// Opens the SQLite file at `path`, and creates it and its folder if need be.
    pub async fn sqlite(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        if path == Path::new(":memory:") {
            return Err(Error::invalid(
                "\":memory:\" would be lost; use a file, `Database::temporary` or `MemoryBooks`",
            ));
        }
        // An environment variable can hold another's name, as in a template that was not filled in.
        if path.to_string_lossy().starts_with('$') && !path.exists() {
            return Err(Error::invalid(
                "the database's location starts with $, as a variable that was not expanded does; \
                 give its value, or put ./ before a file of this very name",
            ));
        }
        let url = create_file(path)
            .map_err(|error| Error::invalid(format!("cannot create {path:?}: {error}")))?;
        sqlx::any::install_default_drivers();
        let url = format!("sqlite://{}?mode=rw", url.path());
        // A pool tries for 30 s, and then hides the cause, such as a file that is no database.
        let mut first = AnyConnection::connect(&url).await.map_err(failed)?;
        let outcome = sqlx::raw_sql(SQLITE_SETUP).execute(&mut first).await;
        first.close().await.and(outcome).map_err(failed)?;
        let connections = sqlite_pool(&[SQLITE_SETUP]).connect(&url).await.map_err(failed)?;
        let writers = sqlite_pool(&[SQLITE_SETUP, SQLITE_WRITER_SETUP]).max_connections(1);
        let writers = writers.connect(&url).await.map_err(failed)?;
        let pool =
            Pool { connections, writers, engine: Engine::Sqlite, is_behind_pgbouncer: false };
        let database = Self { pool };
        database.use_write_ahead_log().await?;
        Ok(database)
    }

    /// SQLite does not wait for its lock in this one statement, so two that start at once retry.
    async fn use_write_ahead_log(&self) -> Result<(), Error> {
        let mut tries_left = 200;
        loop {
            let result = sqlx::raw_sql("PRAGMA journal_mode = WAL").execute(&self.pool).await;
            let code = result.as_ref().err().and_then(|error| error.as_database_error()?.code());
            let is_busy =
                code.and_then(|code| code.parse::<u32>().ok()).is_some_and(|c| c & 0xff == 5);
            if !is_busy || tries_left == 0 {
                return result.map(drop).map_err(failed);
            }
            tries_left -= 1;
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    }

    /// The connections.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// Whether the two are clones of one another, and so can share a transaction.
    pub fn is(&self, other: &Self) -> bool {
        let options = |it: &Self| it.pool.connections.connect_options();
        Arc::ptr_eq(&options(self), &options(other))
    }

    /// Begins a transaction that no other one with the same `name` overlaps, on any instance.
    /// Do no network I/O, and use no second connection, while it is open.
    pub async fn lock(&self, name: &str) -> Result<Transaction, Error> {
        self.lock_all(vec![name]).await
    }

    /// The same under several names. All take them in one order, so that none waits in a circle.
    pub async fn lock_all(&self, mut names: Vec<&str>) -> Result<Transaction, Error> {
        if self.pool.engine == Engine::Sqlite {
            return self.pool.writers.begin_with("BEGIN IMMEDIATE").await.map_err(failed);
        }
        names.sort_unstable();
        names.dedup();
        let mut transaction = self.pool.begin().await.map_err(failed)?;
        // For many keys in a table that is still small, PostgreSQL plans to read all of it, and
        // keeps that plan while the table grows.
        let by_index =
            if names.len() > 1 { "set_config('enable_seqscan', 'off', true)" } else { "1" };
        let query = sqlx::query(AssertSqlSafe(format!(
            "SELECT COUNT(*), {by_index} FROM json_array_elements_text($1::json) AS name,
             pg_advisory_xact_lock(hashtextextended(name, 0))"
        )));
        let query = query.bind(serde_json::Value::from(names).to_string());
        query.execute(&mut *transaction).await.map_err(failed)?;
        Ok(transaction)
    }
}

fn sqlite_pool(setup: &'static [&'static str]) -> AnyPoolOptions {
    AnyPoolOptions::new().test_before_acquire(false).after_connect(move |connection, _| {
        let setup = sqlx::raw_sql(AssertSqlSafe(setup.join("; ")));
        Box::pin(async move { setup.execute(connection).await.map(drop) })
    })
}

/// The SQLite file that `location` names, or `None` for PostgreSQL.
pub fn file_of(location: &str) -> Result<Option<&Path>, Error> {
    let location = location.trim();
    let (scheme, rest) = location.split_once(':').unwrap_or(("", location));
    match scheme.to_ascii_lowercase().as_str() {
        "postgres" | "postgresql" => Ok(None),
        "sqlite" => Ok(Some(Path::new(rest.strip_prefix("//").unwrap_or(rest)))),
        _ if rest.starts_with("//") || location.contains("password=") => {
            Err(Error::invalid("a database is a postgres:// URL or the path of a SQLite file"))
        }
        _ => Ok(Some(Path::new(location))),
    }
}

/// The error of a query that failed.
pub fn failed(error: sqlx::Error) -> Error {
    Error::new(ErrorKind::Store, format!("the database failed: {error}"))
}

fn create_file(path: &Path) -> std::io::Result<Url> {
    let path = std::path::absolute(path)?;
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    // A file that exists is not opened: closing it would drop this process's SQLite locks.
    match options.write(true).create_new(true).open(&path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(error),
        _ => Url::from_file_path(&path).map_err(|()| std::io::ErrorKind::InvalidInput.into()),
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Database").field("engine", &self.pool.engine).finish_non_exhaustive()
    }
}
