//! What each payer was or may be charged in a day.

use ack_axum::proto::Money;
use serde_json::json;
use sqlx::AnyConnection;

use super::record::{Record, from_json};
use crate::Error;
use crate::error::QueryResult;
use crate::money::{Sum, tidy};
use crate::period::DAY;

pub(super) async fn change_total(
    db: &mut AnyConnection,
    record: &Record,
    by: fn(&Money, &Money) -> Option<Money>,
) -> Result<Money, Error> {
    let (payer, charge) =
        (record.transfer.payer().canonical(), tidy(record.transfer.charge().clone()));
    let day = (record.created_at / DAY).cast_signed();
    let total: Option<String> = sqlx::query_scalar(
        "SELECT total FROM payment_totals WHERE payer = $1 AND day = $2 AND currency = $3",
    )
    .bind(payer)
    .bind(day)
    .bind(charge.currency())
    .fetch_optional(&mut *db)
    .await
    .db()?;
    let total = match total {
        None => charge,
        Some(total) => by(&from_json::<Sum>(&total)?.0, &charge).map(tidy).ok_or_else(|| {
            Error::invalid("the amount does not fit into the payer's total for the day")
        })?,
    };
    sqlx::query(
        "INSERT INTO payment_totals (payer, day, currency, total) VALUES ($1, $2, $3, $4)
         ON CONFLICT (payer, day, currency) DO UPDATE SET total = excluded.total",
    )
    .bind(payer)
    .bind(day)
    .bind(total.currency())
    .bind(json!(Sum(total.clone())).to_string())
    .execute(db)
    .await
    .db()?;
    Ok(total)
}
