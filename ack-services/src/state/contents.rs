//! What a database holds, and copying that.

use std::path::Path;

use ack_axum::books::SqlBooks;
use ack_axum::sql;

use super::recovery::last_issued;
use super::stamp;
use crate::database::Schema;
use crate::error::QueryResult;
use crate::rail::Ledger;
use crate::{Database, Error, payment, policy, rail, register, roster};

/// The tables that a command makes too, which may come before the first start. Later ones build on
/// earlier ones.
const OF_COMMANDS: &[&Schema] =
    &[&register::SCHEMA, &roster::SCHEMA, &rail::SCHEMA, &rail::ledger::SCHEMA];

/// Those that only a service makes.
const OF_SERVICES: &[&Schema] = &[
    &stamp::SCHEMA,
    &payment::SCHEMA,
    &policy::SCHEMA,
    #[cfg(feature = "evm")]
    &crate::facilitator::SCHEMA,
];

/// The tables of one program. Both kinds can be in one database.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    /// Those of all services.
    Services,
    /// A seller's books.
    Books,
}

/// The SQLite file that `location` names, or `None` for PostgreSQL.
pub fn file_of(location: &str) -> Result<Option<&Path>, Error> {
    Ok(sql::file_of(location)?)
}

/// Opens a database if it is there. It makes no file.
pub async fn find(location: &str) -> Result<Option<Database>, Error> {
    match file_of(location)? {
        Some(file) if !file.exists() => Ok(None),
        _ => Database::open(location).await.map(Some),
    }
}

impl Contents {
    fn schemas(self) -> Vec<&'static Schema> {
        match self {
            Self::Services => [OF_COMMANDS, OF_SERVICES].concat(),
            Self::Books => vec![&SqlBooks::SCHEMA],
        }
    }

    /// Whether the database has any of these tables.
    pub async fn are_in(self, database: &Database) -> Result<bool, Error> {
        has_any(database, &self.schemas()).await
    }

    /// Whether a service has ever started on the database.
    pub async fn has_served(database: &Database) -> Result<bool, Error> {
        Ok(has_any(database, OF_SERVICES).await? || last_issued(database).await? > 0)
    }

    /// Copies these tables into a database that lacks them: all of them, or none. One of the two
    /// is a SQLite file of its own.
    ///
    /// `meanwhile` runs at the moment that is copied. Books stand still while it does, so that it
    /// can take the same moment of the seller's store.
    pub async fn copy<T>(
        self,
        from: &Database,
        to: &Database,
        meanwhile: impl FnOnce() -> T,
    ) -> Result<T, Error> {
        // Tables that this release does not know would be left out in silence.
        let known = [Self::Services.schemas(), Self::Books.schemas()].concat();
        let is_known = |name: &str| name == "probe" || known.iter().any(|known| known.name == name);
        if let Some((name, _)) =
            from.sql().versions().await?.iter().find(|(name, _)| !is_known(name))
        {
            return Err(Error::invalid(format!(
                "this release does not know the {name:?} tables; run a newer release"
            )));
        }
        let pause = match self {
            Self::Books => Some(from.sql().pause_writes("books").await?),
            Self::Services => None,
        };
        let (snapshot, result) = (from.sql().snapshot().await?, meanwhile());
        if let Some(pause) = pause {
            pause.rollback().await.db()?;
        }
        to.sql().fill(snapshot, &self.schemas()).await?;
        Ok(result)
    }

    /// Upgrades those of these tables that a copy has.
    pub async fn upgrade(self, copy: &Database) -> Result<(), Error> {
        for schema in self.schemas() {
            if copy.has(schema).await? {
                copy.migrate(schema).await?;
            }
        }
        Ok(())
    }

    /// Fails if a copy has a ledger that does not balance.
    pub async fn audit(self, copy: &Database) -> Result<(), Error> {
        if self == Self::Services && copy.has(&rail::SCHEMA).await? {
            Ledger::open(copy).await?.audit().await?;
        }
        Ok(())
    }
}

async fn has_any(database: &Database, schemas: &[&Schema]) -> Result<bool, Error> {
    let versions = database.sql().versions().await?;
    Ok(versions.iter().any(|(name, _)| schemas.iter().any(|schema| schema.name == name)))
}
