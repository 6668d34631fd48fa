//! The SQL database that the services share.
//!
//! Queries are written once for both engines: parameters are `$1`, `$2`, ..., and columns are
//! `TEXT` or `BIGINT`.

mod schema;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sqlx::any::AnyPoolOptions;
use sqlx::{Any, AnyPool};
use tempfile::TempDir;
use url::Url;

use crate::Error;
use crate::error::QueryResult;

pub(crate) use schema::Schema;

pub(crate) type Transaction = sqlx::Transaction<'static, Any>;

/// Where the services keep their state: a SQLite file, or PostgreSQL for several machines.
///
/// A clone shares the connections. Each service creates and upgrades its own tables when it is
/// built, which is safe while other instances do the same.
///
/// ```no_run
/// # use ack_services::Database;
/// # async fn open() -> Result<(), ack_services::Error> {
/// let embedded = Database::open("./ack.db").await?;
/// let shared = Database::open("postgres://ack@db.example.com/ack?sslmode=verify-full").await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Database {
    pool: AnyPool,
    engine: Engine,
    _folder: Option<Arc<TempDir>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Engine {
    Sqlite,
    Postgres,
}

impl Database {
    /// Opens a `postgres://` URL, or a SQLite file given as a path or as `sqlite:PATH`.
    /// A file that does not exist is created, readable by its owner alone.
    pub async fn open(location: &str) -> Result<Self, Error> {
        let location = location.trim();
        let (scheme, rest) = location.split_once(':').unwrap_or(("", location));
        match scheme.to_ascii_lowercase().as_str() {
            "postgres" | "postgresql" => Self::connect(location, Engine::Postgres).await,
            "sqlite" => Self::sqlite(rest.strip_prefix("//").unwrap_or(rest)).await,
            _ if rest.starts_with("//") || location.contains("password=") => {
                Err(Error::invalid("a database is a postgres:// URL or the path of a SQLite file"))
            }
            _ => Self::sqlite(location).await,
        }
    }

    /// Opens the SQLite file at `path`, and creates it and its folder if need be.
    pub async fn sqlite(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        if path == Path::new(":memory:") {
            return Err(Error::invalid("for a database that is not kept, use Database::temporary"));
        }
        let url = create_file(path)
            .map_err(|error| Error::invalid(format!("cannot create {path:?}: {error}")))?;
        let database =
            Self::connect(&format!("sqlite://{}?mode=rw", url.path()), Engine::Sqlite).await?;
        database.use_write_ahead_log().await?;
        Ok(database)
    }

    /// An empty SQLite database that is deleted with its last clone, for tests and play money.
    pub async fn temporary() -> Result<Self, Error> {
        let folder = TempDir::new()
            .map_err(|error| Error::unavailable(format!("no temporary folder: {error}")))?;
        let database = Self::sqlite(folder.path().join("ack.db")).await?;
        Ok(Self { _folder: Some(Arc::new(folder)), ..database })
    }

    async fn connect(url: &str, engine: Engine) -> Result<Self, Error> {
        sqlx::any::install_default_drivers();
        let options = AnyPoolOptions::new().after_connect(move |connection, _| {
            Box::pin(async move {
                // A lock is taken first and the data read after it, which needs a fresh view.
                let setup = match engine {
                    Engine::Sqlite => "PRAGMA busy_timeout = 30000; PRAGMA synchronous = FULL",
                    Engine::Postgres => "SET default_transaction_isolation = 'read committed'",
                };
                sqlx::raw_sql(setup).execute(connection).await.map(drop)
            })
        });
        Ok(Self { pool: options.connect(url).await.db()?, engine, _folder: None })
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
                return result.map(drop).db();
            }
            tries_left -= 1;
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    }

    /// Fails unless the database answers, for a readiness check.
    pub async fn ping(&self) -> Result<(), Error> {
        sqlx::raw_sql("SELECT 1").execute(&self.pool).await.map(drop).db()
    }

    pub(crate) fn pool(&self) -> &AnyPool {
        &self.pool
    }

    /// Begins a transaction that no other one with the same `name` overlaps, on any instance.
    /// Do no network I/O, and use no second connection, while it is open.
    pub(crate) async fn lock(&self, name: &str) -> Result<Transaction, Error> {
        if self.engine == Engine::Sqlite {
            return self.pool.begin_with("BEGIN IMMEDIATE").await.db();
        }
        let mut transaction = self.pool.begin().await.db()?;
        sqlx::query("SELECT 1 FROM pg_advisory_xact_lock(hashtextextended($1, 0))")
            .bind(name)
            .execute(&mut *transaction)
            .await
            .db()?;
        Ok(transaction)
    }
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
        f.debug_struct("Database").field("engine", &self.engine).finish_non_exhaustive()
    }
}
