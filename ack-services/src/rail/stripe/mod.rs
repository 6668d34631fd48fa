//! Saved cards, through Stripe's PaymentIntents.
//!
//! Stripe forgets an idempotency key after a day, so safety does not rest on keys alone. An intent
//! is created without charging, its id is stored, and only that intent is ever confirmed: Stripe
//! lets an intent succeed once. "Not charged" is reported only when the intent is cancelled.

mod api;
mod settings;
mod webhook;

use std::collections::HashMap;
use std::sync::Arc;

use ack_axum::proto::{Did, Timestamp};
use async_trait::async_trait;
use axum::http::HeaderMap;
use serde_json::Value;

use self::api::{Answer, Api, code, is_name, minor_units};
use self::settings::Card;
use super::decision::Decision;
use super::{Outcome, Rail, SCHEMA, Transfer};
use crate::error::QueryResult;
use crate::{Database, Error, ErrorKind, Secret};

pub use settings::StripeSettings;

/// Charges saved cards for the owner of one Stripe account.
///
/// It takes options whose network is `stripe` and whose recipient is that owner.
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

#[derive(Debug)]
struct Account {
    database: Database,
    api: Api,
    recipient: Did,
    cards: HashMap<Did, Card>,
    webhook_secret: Option<Secret>,
}

impl Stripe {
    /// Checks the settings. Stripe is not called yet.
    pub async fn open(database: &Database, settings: StripeSettings) -> Result<Self, Error> {
        let StripeSettings { api_key, recipient, webhook_secret, api, cards: listed } = settings;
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
        let (database, api) = (database.clone(), Api::new(api.as_deref(), api_key)?);
        Ok(Self(Arc::new(Account { database, api, recipient, cards, webhook_secret })))
    }
}

fn known(answer: Answer) -> Result<Value, Error> {
    answer.map_err(|code| Error::unavailable(format!("Stripe refused to show an object: {code}")))
}

fn declined(code: &str) -> String {
    format!("Stripe declined: {code}")
}

fn created(answer: Answer) -> Result<Decision, Error> {
    match answer.as_ref().map(|object| object["id"].as_str().filter(|id| is_name(id))) {
        Ok(Some(id)) => Ok(Decision::Go(id.to_owned())),
        Ok(None) => Err(Error::unavailable("Stripe's answer has no id")),
        Err(code) => Ok(Decision::Refuse(declined(code))),
    }
}

impl Account {
    fn terms(&self, transfer: &Transfer) -> Option<(&Card, u64)> {
        let is_ours = transfer.is_on("stripe") && transfer.is_to(&self.recipient);
        self.cards.get(transfer.payer()).zip(minor_units(transfer.amount())).filter(|_| is_ours)
    }

    /// The id of the transfer's one object at Stripe, or how the transfer ended.
    async fn object_of(
        &self,
        transfer: &Transfer,
        create: impl Future<Output = Result<Decision, Error>>,
    ) -> Result<Result<String, Outcome>, Error> {
        let (pool, id) = (self.database.pool(), transfer.id());
        let decided = Decision::read(&mut *pool.acquire().await.db()?, id).await?;
        if let Some(decision) = decided {
            return Ok(decision.note());
        }
        let decision = create.await?;
        Ok(decision.propose(&mut *pool.acquire().await.db()?, id).await?.note())
    }

    async fn create_intent(&self, transfer: &Transfer) -> Result<Decision, Error> {
        let Some((card, amount)) = self.terms(transfer) else {
            return Ok(Decision::Refuse("the payer has no card for this".into()));
        };
        let form = [
            ("amount", &*amount.to_string()),
            ("currency", &transfer.amount().currency().to_ascii_lowercase()),
            ("customer", &card.customer),
            ("payment_method", &card.payment_method),
            ("payment_method_types[]", "card"),
            ("metadata[ack_transfer]", transfer.id()),
        ];
        created(
            self.api
                .post(&["payment_intents"], &format!("{}/create", transfer.id()), &form)
                .await?,
        )
    }

    async fn create_refund(&self, transfer: &Transfer, intent: &str) -> Result<Decision, Error> {
        let form = [("payment_intent", intent), ("metadata[ack_transfer]", transfer.id())];
        if let Some(found) = self.find_refund(transfer, intent).await? {
            return Ok(found);
        }
        match created(self.api.post(&["refunds"], transfer.id(), &form).await?)? {
            // "Already refunded" may be the work of another instance.
            refusal @ Decision::Refuse(_) => {
                Ok(self.find_refund(transfer, intent).await?.unwrap_or(refusal))
            }
            made => Ok(made),
        }
    }

    /// A refund of the whole amount that has not failed, whoever made it.
    async fn find_refund(
        &self,
        transfer: &Transfer,
        intent: &str,
    ) -> Result<Option<Decision>, Error> {
        let list = known(
            self.api.get(&["refunds"], &[("payment_intent", intent), ("limit", "100")]).await?,
        )?;
        let found = list["data"].as_array().into_iter().flatten().find(|refund| {
            let is_whole = refund["amount"].as_u64() == minor_units(transfer.amount());
            let is_ours = refund["metadata"]["ack_transfer"] == transfer.id();
            is_ours
                || (is_whole && !matches!(refund["status"].as_str(), Some("failed" | "canceled")))
        });
        found.map(|refund| created(Ok(refund.clone()))).transpose()
    }

    async fn intent(&self, id: &str) -> Result<Value, Error> {
        known(self.api.get(&["payment_intents", id], &[]).await?)
    }

    /// Takes a step, and reads the intent anew: a replayed answer may be stale.
    async fn step(
        &self,
        id: &str,
        step: &str,
        form: &[(&str, &str)],
    ) -> Result<(Value, Option<String>), Error> {
        let answer =
            self.api.post(&["payment_intents", id, step], &format!("{id}/{step}"), form).await?;
        Ok((self.intent(id).await?, answer.err()))
    }
}

#[async_trait]
impl Rail for Stripe {
    fn name(&self) -> &str {
        "stripe"
    }

    async fn currencies(&self, transfer: &Transfer) -> Result<Vec<String>, Error> {
        Ok(self
            .0
            .terms(transfer)
            .map(|_| transfer.amount().currency().to_owned())
            .into_iter()
            .collect())
    }

    async fn abandon(&self, transfer: &Transfer) -> Result<(), Error> {
        if let Ok(id) = self.0.object_of(transfer, async { Ok(Decision::expired()) }).await?
            && self.0.intent(&id).await?["status"] == "requires_confirmation"
        {
            // A refusal means that another instance got there first; `execute` reads how it went.
            let (path, key) = (["payment_intents", &id, "cancel"], format!("{id}/abandon"));
            let _answer = self.0.api.post(&path, &key, &[]).await?;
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
        let reason = refusal.clone().unwrap_or_else(|| match intent["status"].as_str() {
            Some("requires_action") => "authentication_required".to_owned(),
            _ => code(&intent["last_payment_error"]),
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
            Some("canceled") => Outcome::Declined(declined(&reason)),
            _ => Outcome::Pending,
        })
    }

    async fn refund(&self, transfer: &Transfer, settlement: &str) -> Result<Outcome, Error> {
        let id =
            match self.0.object_of(transfer, self.0.create_refund(transfer, settlement)).await? {
                Ok(id) => id,
                Err(outcome) => return Ok(outcome),
            };
        let refund = known(self.0.api.get(&["refunds", &id], &[]).await?)?;
        Ok(match refund["status"].as_str() {
            Some("succeeded") => Outcome::Settled(id),
            Some("failed" | "canceled") => Outcome::Declined("the refund failed at Stripe".into()),
            _ => Outcome::Pending,
        })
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
