//! Books in SQLite or PostgreSQL.

mod select;
#[cfg(test)]
mod tests;
mod writer;

use std::fmt;
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;

use super::{Books, BooksError, Entry, Query};
use crate::proto::error::Error;
use crate::sql::{self, Database, Schema};
use select::Select;
use writer::Writer;

const SCHEMA: Schema =
    Schema { name: "books", steps: &[include_str!("migrations/0001_books.sql")] };

/// How long a call waits for the database.
const TIMEOUT: Duration = Duration::from_secs(10);

/// Books in a SQLite file, which needs no set-up, or in PostgreSQL, for several machines.
///
/// Calls that write at the same time share one commit. Other processes can read and write the
/// books meanwhile, and a clone shares the connections.
///
/// Needs the feature `books`.
///
/// ```no_run
/// # use ack_tower::{AgentBuilder, books::SqlBooks};
/// # async fn example() -> Result<(), ack_tower::Error> {
/// let agent = AgentBuilder::from_folder("./agent")
///     .origin("https://api.example.com")
///     .books(SqlBooks::open("./agent/books.db").await?)
///     .build()?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct SqlBooks {
    database: Database,
    writer: Writer,
}

impl SqlBooks {
    #[doc(hidden)]
    pub const SCHEMA: Schema = SCHEMA;

    /// Opens a `postgres://` URL, or a SQLite file given as a path or as `sqlite:PATH`. It creates
    /// the file, readable by its owner alone, and creates or upgrades the table.
    pub async fn open(location: impl AsRef<Path>) -> Result<Self, Error> {
        let location = location.as_ref();
        let database = match location.to_str() {
            Some(text) => Database::open(text).await?,
            None => Database::sqlite(location).await?,
        };
        database.migrate(&SCHEMA).await?;
        Ok(Self::over(database))
    }

    /// Opens books that exist, for a report. A mistyped location is an error, not empty books.
    /// Unless the table needs an upgrade, a PostgreSQL role that can only read is enough.
    pub async fn open_existing(location: &str) -> Result<Self, Error> {
        if let Some(path) = sql::file_of(location)?.filter(|path| !path.is_file()) {
            return Err(Error::invalid(format!("there are no books at {}", path.display())));
        }
        let database = Database::open(location).await?;
        match database.version(&SCHEMA).await? {
            0 => return Err(Error::invalid("that database holds no books")),
            version if version == SCHEMA.steps.len() as i64 => {}
            _ => database.migrate(&SCHEMA).await?,
        }
        Ok(Self::over(database))
    }

    /// Fails if the database could not take an entry now. It adds none.
    #[doc(hidden)]
    pub async fn ping(&self) -> Result<(), Error> {
        self.database.try_writing().await
    }

    fn over(database: Database) -> Self {
        Self { writer: Writer::start(database.pool().clone()), database }
    }
}

#[async_trait]
impl Books for SqlBooks {
    async fn record(&self, entries: &[Entry]) -> Result<(), BooksError> {
        in_time(self.writer.write(entries)).await
    }

    async fn read(&self, query: &Query) -> Result<Vec<Entry>, BooksError> {
        let Some(select) = Select::new(query) else { return Ok(Vec::new()) };
        let rows = async { select.fetch(self.database.pool()).await.map_err(BooksError::new) };
        let read = |(number, record): (i64, String)| Entry::from_record(&record, number as u64);
        in_time(rows).await?.into_iter().map(read).collect()
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T, BooksError>>) -> Result<T, BooksError> {
    let late = |_| BooksError::new(format!("the database gave no answer in {TIMEOUT:?}"));
    tokio::time::timeout(TIMEOUT, work).await.map_err(late)?
}

impl fmt::Debug for SqlBooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SqlBooks").field(&self.database).finish()
    }
}
