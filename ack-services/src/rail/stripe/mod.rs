//! Saved cards, through Stripe's PaymentIntents.
//!
//! Stripe forgets an idempotency key after a day, so safety does not rest on keys alone. An intent
//! is created without charging, its id is stored, and only that intent is ever confirmed: Stripe
//! lets an intent succeed once. "Not charged" is reported only when the intent is cancelled.

mod account;
mod amount;
mod api;
mod events;
mod refund;
mod settings;
mod webhook;

use std::collections::HashMap;
use std::sync::Arc;

use ack_axum::proto::Timestamp;
use async_trait::async_trait;
use axum::http::HeaderMap;
use serde_json::Value;

use self::account::{Account, declined};
use self::api::{Api, Twice, reason};
use self::refund::Extent;
use super::decision::{Decision, has_charged};
use super::{Outcome, Rail, SCHEMA, Setback, Transfer};
use crate::{Database, Error, ErrorKind};

pub use settings::StripeSettings;

/// Charges saved cards for the owner of one Stripe account.
///
/// It takes options whose network is `stripe` and whose recipient is that owner.
///
/// Needs the feature `stripe`.
///
/// ```no_run
/// # use ack_services::{Database, rail::{Stripe, StripeSettings}};
/// # async fn open(database: Database, key: String) -> Result<(), ack_axum::BoxError> {
/// let settings = StripeSettings::new(key, "did:web:shop.example.com".parse()?)
///     .card("did:web:agent.example.com".parse()?, "cus_123", "pm_123");
/// let rail = Stripe::open(&database, settings).await?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Stripe(Arc<Account>);

impl Stripe {
    /// Checks the settings. Stripe is not called yet.
    pub async fn open(database: &Database, settings: StripeSettings) -> Result<Self, Error> {
        let StripeSettings { api_key, recipient, webhook_secret, api, cards: listed, network } =
            settings;
        if webhook_secret.iter().chain([&api_key]).any(|secret| secret.expose().is_empty()) {
            return Err(Error::invalid("Stripe's api_key and webhook_secret cannot be empty"));
        }
        let mut cards = HashMap::new();
        for card in listed {
            if let Some(first) = cards.insert(card.owner.clone(), card) {
                return Err(Error::invalid(format!("{} has two cards", first.owner)));
            }
        }
        database.migrate(&SCHEMA).await?;
        let (database, api) = (database.clone(), Api::new(api.as_deref(), api_key, &network)?);
        let events_since = 0.into();
        Ok(Self(Arc::new(Account {
            database,
            api,
            recipient,
            cards,
            webhook_secret,
            events_since,
        })))
    }
}

#[async_trait]
impl Rail for Stripe {
    fn name(&self) -> &str {
        "stripe"
    }

    async fn currencies(&self, transfer: &Transfer) -> Result<Vec<String>, Error> {
        let terms = self.0.terms(transfer).and_then(Result::ok);
        Ok(terms.map(|_| transfer.amount().currency().to_owned()).into_iter().collect())
    }

    fn objection(&self, transfer: &Transfer) -> Option<String> {
        self.0.terms(transfer)?.err()
    }

    async fn abandon(&self, transfer: &Transfer) -> Result<(), Error> {
        if let Ok(id) = self.0.object_of(transfer, async { Ok(Decision::expired()) }).await?
            && self.0.intent(&id).await?["status"] == "requires_confirmation"
        {
            // A refusal means that another instance got there first; `execute` reads how it went.
            let (path, key) = (["payment_intents", &id, "cancel"], format!("{id}/abandon"));
            let _answer = self.0.api.post(&path, &key, &[], Twice::Harmless).await?;
        }
        Ok(())
    }

    /// While Stripe does not answer, the operator's word stands.
    async fn write_off(&self, transfer: &Transfer) -> Result<(), Error> {
        if let Ok(id) = self.0.object_of(transfer, async { Ok(Decision::written_off()) }).await?
            && let Ok(intent) = self.0.intent(&id).await
            && matches!(intent["status"].as_str(), Some("succeeded" | "processing"))
        {
            return Err(has_charged(&format!("the PaymentIntent {id}")));
        }
        Ok(())
    }

    async fn execute(&self, transfer: &Transfer) -> Result<Outcome, Error> {
        let id = match self.0.object_of(transfer, self.0.create_intent(transfer)).await? {
            Ok(id) => id,
            Err(outcome) => return Ok(outcome),
        };
        let (mut intent, mut refusal) = (self.0.intent(&id).await?, None);
        if intent["status"] == "requires_confirmation" {
            (intent, refusal) = self.0.step(&id, "confirm", &[("off_session", "true")]).await?;
        }
        let why = refusal.clone().unwrap_or_else(|| match intent["status"].as_str() {
            Some("requires_action") => "authentication_required".to_owned(),
            _ => reason(&intent["last_payment_error"]),
        });
        let is_stuck = match intent["status"].as_str() {
            Some("requires_payment_method" | "requires_action") => true,
            Some("requires_confirmation") => refusal.is_some(),
            _ => false,
        };
        if is_stuck {
            (intent, _) = self.0.step(&id, "cancel", &[]).await?;
        }
        Ok(match intent["status"].as_str() {
            Some("succeeded") => Outcome::Settled(id),
            Some("canceled") if why == "insufficient_funds" => Outcome::InsufficientFunds,
            Some("canceled") => Outcome::Declined(declined(&why)),
            _ => Outcome::Pending,
        })
    }

    async fn refund(&self, transfer: &Transfer, settlement: &str) -> Result<Outcome, Error> {
        self.0.refund(transfer, settlement, Extent::Whole).await
    }

    async fn refund_part(&self, part: &Transfer, settlement: &str) -> Result<Outcome, Error> {
        self.0.refund(part, settlement, Extent::Part).await
    }

    async fn setbacks(&self) -> Result<Vec<Setback>, Error> {
        self.0.setbacks().await
    }

    async fn acknowledge(&self, setback: &Setback) -> Result<(), Error> {
        self.0.acknowledge(setback).await
    }

    async fn webhook(
        &self,
        headers: &HeaderMap,
        body: &[u8],
        now: Timestamp,
    ) -> Result<Option<String>, Error> {
        let Some(secret) = &self.0.webhook_secret else {
            return Err(Error::new(ErrorKind::NotFound, "no webhook_secret is set"));
        };
        let header = headers.get("stripe-signature").and_then(|value| value.to_str().ok());
        if !header.is_some_and(|header| webhook::is_signed(header, body, secret.expose(), now)) {
            return Err(Error::invalid("Stripe-Signature is missing, wrong or stale"));
        }
        let event: Value =
            serde_json::from_slice(body).map_err(|_| Error::invalid("the event is not JSON"))?;
        Ok(event["data"]["object"]["metadata"]["ack_transfer"].as_str().map(str::to_owned))
    }
}
