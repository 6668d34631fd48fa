//! One Stripe account, and the objects that stand for transfers there.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;

use ack_axum::proto::Did;
use serde_json::Value;

use super::amount::chargeable;
use super::api::{Api, ApiResult, Twice, is_name, known};
use super::settings::Card;
use crate::error::QueryResult;
use crate::rail::decision::Decision;
use crate::rail::{Outcome, Transfer};
use crate::{Database, Error, Secret};

#[derive(Debug)]
pub(super) struct Account {
    pub(super) database: Database,
    pub(super) api: Api,
    pub(super) recipient: Did,
    pub(super) cards: HashMap<Did, Card>,
    pub(super) webhook_secret: Option<Secret>,
    /// The time up to which Stripe's events have been dealt with.
    pub(super) events_since: AtomicU64,
}

pub(super) fn declined(code: &str) -> String {
    format!("Stripe declined: {code}")
}

pub(super) fn created(answer: ApiResult) -> Result<Decision, Error> {
    match answer.as_ref().map(|object| object["id"].as_str().filter(|id| is_name(id))) {
        Ok(Some(id)) => Ok(Decision::Go(id.to_owned())),
        Ok(None) => Err(Error::unavailable("Stripe's answer has no id")),
        Err(code) => Ok(Decision::Refuse(declined(code))),
    }
}

impl Account {
    /// The card and the amount, or why the transfer cannot be made. `None` if it is not Stripe's.
    pub(super) fn terms(&self, transfer: &Transfer) -> Option<Result<(&Card, u64), String>> {
        let is_ours = transfer.is_on("stripe") && transfer.is_to(&self.recipient);
        let card = self.cards.get(transfer.payer()).filter(|_| is_ours)?;
        Some(chargeable(transfer.amount()).map(|amount| (card, amount)))
    }

    /// The id of the transfer's one object at Stripe, or how the transfer ended.
    pub(super) async fn object_of(
        &self,
        transfer: &Transfer,
        create: impl Future<Output = Result<Decision, Error>>,
    ) -> Result<Result<String, Outcome>, Error> {
        let (pool, id) = (self.database.pool(), transfer.id());
        let decided = Decision::read(&mut *pool.reader().await.db()?, id).await?;
        if let Some(decision) = decided {
            return Ok(decision.note());
        }
        let decision = create.await?;
        Ok(decision.propose_alone(&self.database, id).await?.note())
    }

    pub(super) async fn create_intent(&self, transfer: &Transfer) -> Result<Decision, Error> {
        let no_card = || Err("the payer has no card for this".into());
        let (card, amount) = match self.terms(transfer).unwrap_or_else(no_card) {
            Ok(terms) => terms,
            Err(why) => return Ok(Decision::Refuse(why)),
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
                .post(
                    &["payment_intents"],
                    &format!("{}/create", transfer.id()),
                    &form,
                    Twice::Harmless,
                )
                .await?,
        )
    }

    pub(super) async fn intent(&self, id: &str) -> Result<Value, Error> {
        known(self.api.get(&["payment_intents", id], &[]).await?)
    }

    /// Takes a step, and reads the intent anew: a replayed answer may be stale.
    pub(super) async fn step(
        &self,
        id: &str,
        step: &str,
        form: &[(&str, &str)],
    ) -> Result<(Value, Option<String>), Error> {
        let answer = self
            .api
            .post(&["payment_intents", id, step], &format!("{id}/{step}"), form, Twice::Harmless)
            .await?;
        Ok((self.intent(id).await?, answer.err()))
    }
}
