//! The stored settlements.

use std::time::Duration;

use ack_axum::proto::Timestamp;
use alloy_primitives::U256;
use sqlx::AnyConnection;

use super::order::Order;
use crate::Error;
use crate::database::Schema;
use crate::error::QueryResult;
use crate::rail::evm::{Outbox, column};

pub(crate) const SCHEMA: Schema =
    Schema { name: "facilitator", steps: &[include_str!("migrations/0001_facilitator.sql")] };

/// A seller that has not heard of a success by then has given up, or has asked the chain. Whoever
/// asks later may have copied the authorisation from there.
const NEWS_LASTS: Duration = Duration::from_secs(600);

/// The settlement that has an order's id.
pub(super) struct Row {
    pub(super) has_same_terms: bool,
    pub(super) is_told: bool,
}

pub(super) async fn find(db: &mut AnyConnection, order: &Order<'_>) -> Result<Option<Row>, Error> {
    let query = sqlx::query_as("SELECT terms, told_at FROM x402_settlements WHERE id = $1");
    let row: Option<(String, Option<i64>)> =
        query.bind(order.id()).fetch_optional(db).await.db()?;
    Ok(row.map(|(terms, told_at)| Row {
        has_same_terms: terms == order.terms(),
        is_told: told_at.is_some(),
    }))
}

/// False if there is one already.
pub(super) async fn insert(
    db: &mut AnyConnection,
    order: &Order<'_>,
    now: Timestamp,
) -> Result<bool, Error> {
    let query = sqlx::query(
        "INSERT INTO x402_settlements (id, terms, account, amount, begun_at)
         VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
    );
    let query = query.bind(order.id()).bind(order.terms()).bind(order.account());
    let query = query.bind(order.transfer.amount.to_string()).bind(column(now.unix())?);
    Ok(query.execute(db).await.db()?.rows_affected() == 1)
}

/// The settlements that draw on the same balance as the order and have the nonce `first` or a
/// later one, each with its amount.
pub(super) async fn drawing(
    db: &mut AnyConnection,
    outbox: Outbox<'_>,
    order: &Order<'_>,
    first: u64,
) -> Result<Vec<(String, U256)>, Error> {
    let query = sqlx::query_as(
        "SELECT id, amount FROM x402_settlements WHERE account = $1 AND id IN
         (SELECT transfer FROM evm_transactions WHERE network = $2 AND sender = $3 AND nonce >= $4)",
    );
    let query = query.bind(order.account()).bind(&outbox.chain.network).bind(outbox.wallet.name());
    let rows: Vec<(String, String)> = query.bind(column(first)?).fetch_all(db).await.db()?;
    Ok(rows.into_iter().map(|(id, amount)| (id, amount.parse().unwrap_or(U256::MAX))).collect())
}

/// True for the one caller who may be told of the success.
pub(super) async fn tell(
    db: &mut AnyConnection,
    order: &Order<'_>,
    now: Timestamp,
) -> Result<bool, Error> {
    let query = sqlx::query(
        "UPDATE x402_settlements SET told_at = $1
         WHERE id = $2 AND told_at IS NULL AND begun_at >= $3",
    );
    let query = query.bind(column(now.unix())?).bind(order.id());
    let done = query.bind(column((now - NEWS_LASTS).unix())?).execute(db).await.db()?;
    Ok(done.rows_affected() == 1)
}
