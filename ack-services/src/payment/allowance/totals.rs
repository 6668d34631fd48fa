//! What each grant has spent. Every write is a part of the transaction that writes the payment.

use ack_axum::proto::{Amount, Did, Money};
use serde_json::json;
use sqlx::AnyConnection;

use super::cut_offs;
use crate::Error;
use crate::error::QueryResult;
use crate::money::{Sum, tidy};
use crate::payment::grant_chain::Link;
use crate::payment::record::{Record, from_json};
use crate::payment::refund;
use crate::problem::Problem;

/// Counts a new payment against every link, or against none and gives the refusal.
pub(crate) async fn reserve(
    db: &mut AnyConnection,
    record: &Record,
) -> Result<Option<Problem>, Error> {
    let Some(chain) = &record.allowance else { return Ok(None) };
    if let Some(halt) = cut_offs::halt(db, chain).await? {
        return Ok(Some(match halt.code {
            cut_offs::CUT_OFF => Problem::refused(halt.code, halt.detail),
            _ => Problem::from(halt),
        }));
    }
    let (charge, mut totals) = (&tidy(record.transfer.charge().clone()), Vec::new());
    for (key, link, links) in chain.counted() {
        let spent = read(db, &key, charge.currency()).await?;
        let Some(total) = spent.checked_add(charge).map(tidy) else {
            return Ok(Some(Error::invalid("the amount does not fit into a total").into()));
        };
        if let Some(Sum(most)) = link.max_total.as_ref().filter(|most| !total.le(&most.0)) {
            let agent = &link.agent;
            let detail = format!("{agent} has spent {spent} of its {most}, and this is {charge}");
            return Ok(Some(Problem::refused("allowance_exceeded", detail)));
        }
        totals.push((key, link, links, total));
    }
    for (key, link, links, total) in totals {
        write(db, &chain.owner, (&key, link, links), total).await?;
    }
    Ok(None)
}

/// Frees what a payment turns out not to cost, and counts again a refund that failed late.
pub(crate) async fn follow(
    db: &mut AnyConnection,
    before: &Record,
    now: &Record,
) -> Result<(), Error> {
    let Some(chain) = &now.allowance else { return Ok(()) };
    let (old, new) = (cost(before)?, cost(now)?);
    if old == new {
        return Ok(());
    }
    for (key, link, links) in chain.counted() {
        let spent = read(db, &key, new.currency()).await?;
        let total = spent.checked_sub(&old).and_then(|rest| rest.checked_add(&new));
        let total = total.ok_or_else(|| Error::unavailable("a grant's total does not add up"))?;
        write(db, &chain.owner, (&key, link, links), tidy(total)).await?;
    }
    Ok(())
}

/// What the owner has been or may be charged, less what has come back.
fn cost(record: &Record) -> Result<Money, Error> {
    if record.step.is_uncharged() {
        return nothing(record.transfer.charge().currency());
    }
    Ok(tidy(refund::left(record)?.1))
}

fn nothing(currency: &str) -> Result<Money, Error> {
    Ok(tidy(Money::new(Amount::ZERO, 0, currency)?))
}

async fn read(db: &mut AnyConnection, key: &str, currency: &str) -> Result<Money, Error> {
    let query = "SELECT spent FROM allowance_totals WHERE link_key = $1 AND currency = $2";
    let query = sqlx::query_scalar::<_, String>(query).bind(key).bind(currency);
    match query.fetch_optional(db).await.db()? {
        Some(spent) => Ok(from_json::<Sum>(&spent)?.0),
        None => nothing(currency),
    }
}

async fn write(
    db: &mut AnyConnection,
    owner: &Did,
    (key, link, links): (&str, &Link, &[Link]),
    total: Money,
) -> Result<(), Error> {
    sqlx::query(
        "INSERT INTO allowance_totals (link_key, currency, owner, agent, grant_id, links, spent)
         VALUES ($1, $2, $3, $4, $5, $6, $7)
         ON CONFLICT (link_key, currency) DO UPDATE SET spent = excluded.spent",
    )
    .bind(key)
    .bind(total.currency())
    .bind(owner.canonical())
    .bind(link.agent.canonical())
    .bind(&link.id)
    .bind(json!(links).to_string())
    .bind(json!(Sum(total.clone())).to_string())
    .execute(db)
    .await
    .map(drop)
    .db()
}
