//! Copying tables as they stood at one moment, between a SQLite file and either engine.

use futures_util::TryStreamExt;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Row};

use super::{Database, Engine, Schema, Transaction, failed};
use crate::proto::error::Error;

/// How many rows one statement writes.
const BATCH: usize = 50;

/// A database as it stood at one moment. Others go on writing to it.
#[derive(Debug)]
pub struct Snapshot {
    transaction: Transaction,
    engine: Engine,
    versions: Vec<(String, i64)>,
}

struct Table {
    name: String,
    /// Each name, and whether the column holds text.
    columns: Vec<(String, bool)>,
    /// The column of the type `AUTO_ID`.
    counter: Option<String>,
}

impl Database {
    /// Makes writers of `table` wait until the transaction ends. On SQLite, all writers wait.
    pub async fn pause_writes(&self, table: &'static str) -> Result<Transaction, Error> {
        let mut transaction = self.lock("pause").await?;
        if self.pool.engine == Engine::Postgres {
            run(&mut transaction, format!("LOCK TABLE {table} IN SHARE MODE")).await?;
        }
        Ok(transaction)
    }

    /// The database as it stands now.
    pub async fn snapshot(&self) -> Result<Snapshot, Error> {
        let begin = match self.pool.engine {
            Engine::Sqlite => "BEGIN",
            Engine::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        };
        let mut transaction = self.pool.connections.begin_with(begin).await.map_err(failed)?;
        // The first read is what fixes the moment.
        let versions = sqlx::query_as("SELECT name, version FROM ack_schema");
        let versions = versions.fetch_all(&mut *transaction).await.map_err(failed)?;
        Ok(Snapshot { transaction, engine: self.pool.engine, versions })
    }

    /// Makes the tables of `schemas` at the versions that the snapshot has, and copies their rows:
    /// all of them, or none. One of the two is a SQLite file with no other tables than those.
    pub async fn fill(&self, mut from: Snapshot, schemas: &[&Schema]) -> Result<(), Error> {
        let mut to = self.lock("schema").await?;
        for schema in schemas {
            if let Some((_, version)) = from.versions.iter().find(|(name, _)| name == schema.name) {
                let steps = &schema.steps[..schema.known(*version)?];
                self.take_steps(&mut to, &Schema { name: schema.name, steps }).await?;
            }
        }
        let tables = match (from.engine, self.pool.engine) {
            (Engine::Postgres, _) => tables(&mut to).await?,
            (_, Engine::Postgres) => tables(&mut from.transaction).await?,
            _ => {
                let (ours, mut theirs) =
                    (tables(&mut to).await?, tables(&mut from.transaction).await?);
                theirs.retain(|table| ours.iter().any(|our| our.name == table.name));
                theirs
            }
        };
        for table in tables {
            table.copy(&mut from.transaction, &mut to).await?;
            if let Some(counter) = &table.counter {
                self.count_on(&mut to, &table.name, counter).await?;
            }
        }
        to.commit().await.map_err(failed)
    }

    /// Has an `AUTO_ID` column go on after its highest number, as SQLite does by itself.
    pub async fn count_on(
        &self,
        db: &mut AnyConnection,
        table: &str,
        column: &str,
    ) -> Result<(), Error> {
        if self.pool.engine == Engine::Sqlite {
            return Ok(());
        }
        let sequence = format!("pg_get_serial_sequence('{table}', '{column}')");
        run(
            db,
            format!("SELECT 1 WHERE (SELECT setval({sequence}, MAX({column})) FROM {table}) > 0"),
        )
        .await
    }

    /// Closes the connections. All that a SQLite database holds is then in its one file.
    pub async fn close(&self) -> Result<(), Error> {
        if self.pool.engine == Engine::Sqlite {
            // A connection that has read nothing since it made the log would open it inside the
            // checkpoint, keep that read lock, and wait for itself until `busy_timeout`.
            let checkpoint = sqlx::raw_sql(
                "SELECT COUNT(*) FROM sqlite_master; PRAGMA wal_checkpoint(TRUNCATE)",
            );
            checkpoint.execute(&self.pool).await.map_err(failed)?;
        }
        self.pool.connections.close().await;
        self.pool.writers.close().await;
        Ok(())
    }
}

async fn run(db: &mut AnyConnection, statement: String) -> Result<(), Error> {
    sqlx::raw_sql(AssertSqlSafe(statement)).execute(db).await.map(drop).map_err(failed)
}

async fn tables(sqlite: &mut AnyConnection) -> Result<Vec<Table>, Error> {
    let columns: Vec<(String, String, String, i64)> = sqlx::query_as(
        "SELECT t.name, c.name, c.type, c.pk FROM sqlite_master t, pragma_table_info(t.name) c
         WHERE t.type = 'table' AND t.name NOT IN ('ack_schema', 'ack_probe', 'sqlite_sequence')
         ORDER BY t.name, c.cid",
    )
    .fetch_all(sqlite)
    .await
    .map_err(failed)?;
    let table = |columns: &[(String, String, String, i64)]| {
        let counter = columns.iter().find(|(_, _, kind, key)| kind == "INTEGER" && *key == 1);
        Table {
            name: columns[0].0.clone(),
            columns: columns
                .iter()
                .map(|(_, name, kind, _)| (name.clone(), kind == "TEXT"))
                .collect(),
            counter: counter.map(|column| column.1.clone()),
        }
    };
    Ok(columns.chunk_by(|one, next| one.0 == next.0).map(table).collect())
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl Table {
    async fn copy(&self, from: &mut AnyConnection, to: &mut AnyConnection) -> Result<(), Error> {
        let name = quoted(&self.name);
        let columns =
            self.columns.iter().map(|(name, _)| quoted(name)).collect::<Vec<_>>().join(", ");
        // A step may have put rows of its own there.
        run(to, format!("DELETE FROM {name}")).await?;
        let rows = sqlx::query(AssertSqlSafe(format!("SELECT {columns} FROM {name}"))).fetch(from);
        let mut batches = rows.try_chunks(BATCH);
        while let Some(rows) = batches.try_next().await.map_err(|error| failed(error.1))? {
            let statement =
                format!("INSERT INTO {name} ({columns}) VALUES {}", self.places(rows.len()));
            self.insert(to, statement, &rows).await.map_err(failed)?;
        }
        Ok(())
    }

    /// `($1, $2), ($3, $4)`, for two rows of two columns.
    fn places(&self, rows: usize) -> String {
        let places: Vec<_> = (1..=rows * self.columns.len()).map(|n| format!("${n}")).collect();
        let rows = places.chunks(self.columns.len()).map(|row| format!("({})", row.join(", ")));
        rows.collect::<Vec<_>>().join(", ")
    }

    async fn insert(
        &self,
        to: &mut AnyConnection,
        statement: String,
        rows: &[AnyRow],
    ) -> Result<(), sqlx::Error> {
        let mut query = sqlx::query(AssertSqlSafe(statement));
        for row in rows {
            for (n, (_, is_text)) in self.columns.iter().enumerate() {
                query = match is_text {
                    true => query.bind(row.try_get::<Option<String>, _>(n)?),
                    false => query.bind(row.try_get::<Option<i64>, _>(n)?),
                };
            }
        }
        query.execute(to).await.map(drop)
    }
}
