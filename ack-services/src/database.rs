//! The SQL database that the services share. `ack_tower::sql` has its rules.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use ack_axum::sql;
use tempfile::TempDir;

use crate::Error;

pub(crate) use sql::{Schema, Transaction, rows};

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
    sql: sql::Database,
    _folder: Option<Arc<TempDir>>,
}

impl Database {
    /// Opens a `postgres://` URL, or a SQLite file given as a path or as `sqlite:PATH`.
    /// A file that does not exist is created, readable by its owner alone.
    pub async fn open(location: &str) -> Result<Self, Error> {
        Ok(Self { sql: sql::Database::open(location).await?, _folder: None })
    }

    /// Opens the SQLite file at `path`, and creates it and its folder if need be.
    pub async fn sqlite(path: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self { sql: sql::Database::sqlite(path).await?, _folder: None })
    }

    /// An empty SQLite database that is deleted with its last clone, for tests and play money.
    pub async fn temporary() -> Result<Self, Error> {
        let folder = TempDir::new()
            .map_err(|error| Error::unavailable(format!("no temporary folder: {error}")))?;
        let database = Self::sqlite(folder.path().join("ack.db")).await?;
        Ok(Self { _folder: Some(Arc::new(folder)), ..database })
    }

    /// Fails unless the database can store something now, for a readiness check. It writes 32 KiB
    /// over what it wrote before, so ask no more than about once a second.
    pub async fn ping(&self) -> Result<(), Error> {
        Ok(self.sql.try_writing().await?)
    }

    /// Closes the connections. All that a SQLite database holds is then in its one file.
    #[doc(hidden)]
    pub async fn close(self) -> Result<(), Error> {
        Ok(self.sql.close().await?)
    }

    pub(crate) fn sql(&self) -> &sql::Database {
        &self.sql
    }

    pub(crate) async fn has(&self, schema: &Schema) -> Result<bool, Error> {
        Ok(self.sql.version(schema).await? > 0)
    }

    pub(crate) fn pool(&self) -> &sql::Pool {
        self.sql.pool()
    }

    pub(crate) async fn lock(&self, name: &str) -> Result<Transaction, Error> {
        Ok(self.sql.lock(name).await?)
    }

    pub(crate) async fn lock_all(&self, names: Vec<&str>) -> Result<Transaction, Error> {
        Ok(self.sql.lock_all(names).await?)
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        self.sql.is(&other.sql)
    }

    pub(crate) async fn migrate(&self, schema: &Schema) -> Result<(), Error> {
        Ok(self.sql.migrate(schema).await?)
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sql.fmt(f)
    }
}
