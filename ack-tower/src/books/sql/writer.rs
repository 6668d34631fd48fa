//! The task that writes: all that arrives during one commit shares the next.

use sqlx::AssertSqlSafe;
use tokio::sync::{mpsc, oneshot};

use super::in_time;
use crate::books::{BooksError, Entry};
use crate::sql::Pool;

/// How many calls share a commit, and how many more may queue.
const MAX_CALLS: usize = 1024;
/// SQLite's time to bind a statement grows with the square of its parameters.
const ROWS_PER_STATEMENT: usize = 32;
const COLUMNS: [&str; 9] =
    ["id", "at", "kind", "payment", "balance", "caller", "owner", "payer", "record"];

struct Call {
    entries: Vec<Entry>,
    done: oneshot::Sender<Result<(), BooksError>>,
}

/// The task ends with the last clone.
#[derive(Clone)]
pub(super) struct Writer(mpsc::Sender<Call>);

impl Writer {
    pub(super) fn start(pool: Pool) -> Self {
        let (sender, mut receiver) = mpsc::channel(MAX_CALLS);
        tokio::spawn(async move {
            let mut calls = Vec::new();
            while receiver.recv_many(&mut calls, MAX_CALLS).await > 0 {
                serve(&pool, std::mem::take(&mut calls)).await;
            }
        });
        Self(sender)
    }

    pub(super) async fn write(&self, entries: &[Entry]) -> Result<(), BooksError> {
        let stopped = || BooksError::new("the runtime on which the books were opened has stopped");
        let (done, outcome) = oneshot::channel();
        self.0.send(Call { entries: entries.to_vec(), done }).await.map_err(|_| stopped())?;
        outcome.await.map_err(|_| stopped())?
    }
}

/// If the shared commit fails, each call that still waits gets its own, so that one entry which
/// the database refuses, or a deadlock with another server, fails no other call.
async fn serve(pool: &Pool, calls: Vec<Call>) {
    let is_written = commit(pool, calls.iter().flat_map(|call| &call.entries).collect()).await;
    for call in calls {
        let outcome = match &is_written {
            Ok(()) => Ok(()),
            Err(error) if call.done.is_closed() => {
                tracing::error!(%error, entries = ?call.entries, "entries were not written");
                continue;
            }
            Err(_) => commit(pool, call.entries.iter().collect()).await,
        };
        call.done.send(outcome).ok();
    }
}

async fn commit(pool: &Pool, entries: Vec<&Entry>) -> Result<(), BooksError> {
    in_time(async { insert(pool, &entries).await.map_err(BooksError::new) }).await
}

async fn insert(pool: &Pool, entries: &[&Entry]) -> Result<(), sqlx::Error> {
    let mut transaction = pool.begin().await?;
    for rows in entries.chunks(ROWS_PER_STATEMENT) {
        let mut insert = sqlx::query(AssertSqlSafe(statement(rows.len())));
        for entry in rows {
            insert = (insert.bind(entry.id()).bind(entry.time().unix() as i64))
                .bind(entry.kind().as_str())
                .bind(entry.payment())
                .bind(entry.balance())
                .bind(entry.caller())
                .bind(entry.owner())
                .bind(entry.payer())
                .bind(entry.to_record());
        }
        insert.execute(&mut *transaction).await?;
    }
    transaction.commit().await
}

fn statement(rows: usize) -> String {
    let marks: Vec<_> = (1..=rows * COLUMNS.len()).map(|number| format!("${number}")).collect();
    let rows: Vec<_> = marks.chunks(COLUMNS.len()).map(|row| row.join(", ")).collect();
    let (columns, rows) = (COLUMNS.join(", "), rows.join("), ("));
    format!("INSERT INTO books ({columns}) VALUES ({rows}) ON CONFLICT (id) DO NOTHING")
}
