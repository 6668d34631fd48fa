//! Refunds that fail after they have succeeded, and disputes, from Stripe's list of events.
//!
//! The list holds 30 days. It is read whether or not there is a webhook, so nothing depends on a
//! notice that may be lost.

use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;

use super::account::Account;
use super::api::is_name;
use crate::Error;
use crate::error::QueryResult;
use crate::rail::decision::Decision;
use crate::rail::{Setback, SetbackKind};

/// Accounts on an API version from before October 2024 get only the first for a card's refund.
const TYPES: [&str; 4] =
    ["charge.refund.updated", "refund.failed", "charge.dispute.created", "charge.dispute.closed"];
/// Events can enter the list out of order, so this many seconds are read again.
const OVERLAP: u64 = 3600;

/// What an event's object tells: the id that a transfer has at Stripe, and what happened to it.
fn news(object: &Value) -> Option<(&str, SetbackKind, String)> {
    let word = |name: &str| object[name].as_str().filter(|word| is_name(word));
    let (id, status) = (word("id")?, word("status")?);
    if object["object"] == "refund" {
        let why = word("failure_reason").unwrap_or(status);
        let detail = format!("the refund {id} did not reach the payer: {why}");
        return matches!(status, "failed" | "canceled").then_some((
            id,
            SetbackKind::RefundFailed,
            detail,
        ));
    }
    let (kind, what) = match status {
        "won" | "warning_closed" => (SetbackKind::DisputeWon, "has ended, and the charge stands"),
        "lost" => (SetbackKind::DisputeLost, "was lost, and the payer has the money back"),
        _ => (SetbackKind::Disputed, "was raised; see to it at Stripe"),
    };
    let why = word("reason").unwrap_or("general");
    Some((word("payment_intent")?, kind, format!("the dispute {id} ({why}) {what}")))
}

impl Account {
    pub(super) async fn setbacks(&self) -> Result<Vec<Setback>, Error> {
        let since = self.events_since.load(Relaxed);
        let from = since.saturating_sub(OVERLAP).to_string();
        let mut query = TYPES.map(|name| ("types[]", name)).to_vec();
        query.push(("created[gte]", &from));
        let (mut setbacks, mut read_to) = (Vec::<Setback>::new(), since);
        for event in self.api.list("events", &query).await?.iter().rev() {
            // The oldest that is not acknowledged has to be read again.
            if setbacks.is_empty() {
                read_to = event["created"].as_u64().unwrap_or(read_to);
            }
            if let Some(setback) = self.unacknowledged(&event["data"]["object"]).await?
                && !setbacks.iter().any(|other| other.id() == setback.id())
            {
                setbacks.push(setback);
            }
        }
        self.events_since.store(read_to, Relaxed);
        Ok(setbacks)
    }

    async fn unacknowledged(&self, object: &Value) -> Result<Option<Setback>, Error> {
        let Some((about, kind, detail)) = news(object) else { return Ok(None) };
        let [id, status] = ["id", "status"].map(|name| object[name].as_str().unwrap_or_default());
        let id = format!("setback/{id}/{status}");
        let mut db = self.database.pool().reader().await.db()?;
        if Decision::read(&mut db, &id).await?.is_some() {
            return Ok(None);
        }
        let query = "SELECT transfer FROM rail_decisions WHERE refused = 0 AND detail = $1";
        let transfer: Option<String> =
            sqlx::query_scalar(query).bind(about).fetch_optional(&mut *db).await.db()?;
        Ok(transfer.map(|transfer| Setback::new(&id, &transfer, kind, &detail)))
    }

    pub(super) async fn acknowledge(&self, setback: &Setback) -> Result<(), Error> {
        Decision::Go("acknowledged".into())
            .propose_alone(&self.database, setback.id())
            .await
            .map(drop)
    }
}
