//! The connections to a database, also where PgBouncer stands between.
//!
//! In transaction mode, PgBouncer gives each exchange outside a transaction to any of its server
//! connections. sqlx prepares a statement in one exchange and runs it in the next, so it could run
//! another client's statement. Behind PgBouncer, every statement therefore has a transaction.

use std::ops::{Deref, DerefMut};

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use sqlx::any::{AnyQueryResult, AnyRow, AnyStatement, AnyTypeInfo};
use sqlx::pool::PoolConnection;
use sqlx::{Any, AnyConnection, AnyPool, Either, Error, Execute, Executor, SqlStr};

/// A transaction on either engine.
pub type Transaction = sqlx::Transaction<'static, Any>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Engine {
    Sqlite,
    Postgres,
}

/// Runs queries. A clone shares the connections.
#[derive(Debug, Clone)]
pub struct Pool {
    pub(super) connections: AnyPool,
    /// The same on PostgreSQL. SQLite has one writer at a time, and the others would sleep and try
    /// again, so there it is one connection, for which they wait in line.
    pub(super) writers: AnyPool,
    pub(super) engine: Engine,
    pub(super) is_behind_pgbouncer: bool,
}

/// One connection, for several statements that write nothing.
#[derive(Debug)]
pub struct Reader(Either<PoolConnection<Any>, Transaction>);

impl Pool {
    /// Begins a transaction. On SQLite, its first statement must be one that writes.
    pub async fn begin(&self) -> Result<Transaction, Error> {
        match self.engine {
            Engine::Sqlite => self.writers.begin().await,
            // A lock is taken first and the data read after it, which needs a fresh view.
            Engine::Postgres => {
                self.writers.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await
            }
        }
    }

    /// A connection to read from.
    pub async fn reader(&self) -> Result<Reader, Error> {
        Ok(Reader(match self.is_behind_pgbouncer {
            true => Either::Right(self.connections.begin_with("BEGIN READ ONLY").await?),
            false => Either::Left(self.connections.acquire().await?),
        }))
    }
}

impl Deref for Reader {
    type Target = AnyConnection;

    fn deref(&self) -> &AnyConnection {
        &self.0
    }
}

impl DerefMut for Reader {
    fn deref_mut(&mut self) -> &mut AnyConnection {
        &mut self.0
    }
}

impl<'p> Executor<'p> for &'p Pool {
    type Database = Any;

    fn execute<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, Result<AnyQueryResult, Error>>
    where
        'p: 'e,
        E: 'q + Execute<'q, Any>,
    {
        match self.is_behind_pgbouncer {
            true => Box::pin(self.execute_many(query).try_collect()),
            false => self.writers.execute(query),
        }
    }

    fn fetch_many<'e, 'q: 'e, E>(
        self,
        query: E,
    ) -> BoxStream<'e, Result<Either<AnyQueryResult, AnyRow>, Error>>
    where
        'p: 'e,
        E: 'q + Execute<'q, Any>,
    {
        if !self.is_behind_pgbouncer {
            return self.connections.fetch_many(query);
        }
        let all = async move {
            let mut transaction = self.begin().await?;
            let results: Vec<_> = transaction.fetch_many(query).try_collect().await?;
            transaction.commit().await.map(|()| stream::iter(results).map(Ok))
        };
        stream::once(all).try_flatten().boxed()
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, Result<Option<AnyRow>, Error>>
    where
        'p: 'e,
        E: 'q + Execute<'q, Any>,
    {
        if !self.is_behind_pgbouncer {
            return self.connections.fetch_optional(query);
        }
        Box::pin(async move {
            let mut transaction = self.begin().await?;
            let row = transaction.fetch_optional(query).await?;
            transaction.commit().await.map(|()| row)
        })
    }

    fn prepare_with<'e>(
        self,
        sql: SqlStr,
        parameters: &'e [AnyTypeInfo],
    ) -> BoxFuture<'e, Result<AnyStatement, Error>>
    where
        'p: 'e,
    {
        self.connections.prepare_with(sql, parameters)
    }

    fn describe<'e>(self, sql: SqlStr) -> BoxFuture<'e, Result<sqlx::Describe<Any>, Error>>
    where
        'p: 'e,
    {
        self.connections.describe(sql)
    }
}
