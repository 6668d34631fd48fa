//! A payment as others see it.

use ack_axum::proto::{Did, Money, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::record::{Record, Step};
use crate::money::Sum;
use crate::rail::Transfer;

/// How a payment stands.
///
/// [`Payment`] has an example.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    /// The service is at work on it. The payer may or may not have been charged.
    Pending,
    /// It waits for an operator.
    Held,
    /// It was charged, and has a receipt.
    Paid,
    /// Compliance or an operator said no.
    Denied,
    /// Its time ran out before charging began.
    Expired,
    /// The payer withdrew it before charging began.
    Cancelled,
    /// The rail did not move the money.
    Failed,
    /// The money is on its way back.
    Refunding,
    /// The money is back, and the receipt revoked.
    Refunded,
}

/// One payment, at the moment it was read.
///
/// ```
/// # use ack_services::{PaymentService, payment::{Listing, State}};
/// # async fn example(service: PaymentService) -> Result<(), ack_services::Error> {
/// for payment in service.payments(Listing::All, None, 50).await? {
///     if payment.state() == State::Held {
///         println!("{} waits: {:?}", payment.transfer().charge(), payment.reason());
///     }
/// }
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Payment(pub(crate) Record);

impl Payment {
    /// The service's name for it.
    pub fn id(&self) -> &str {
        self.0.id()
    }

    /// How it stands.
    pub fn state(&self) -> State {
        self.0.step.state()
    }

    /// Who pays whom how much.
    pub fn transfer(&self) -> &Transfer {
        &self.0.transfer
    }

    /// The payer's owner, if the payer showed a controller credential.
    pub fn owner(&self) -> Option<&Did> {
        self.0.owner.as_ref()
    }

    /// Who signed the payment request: the seller, or for an invoice the payer.
    pub fn issuer(&self) -> &Did {
        &self.0.request.issuer
    }

    /// What the payment request says it is for.
    pub fn description(&self) -> Option<&str> {
        self.0.request.description.as_deref()
    }

    /// This charge and the payer's earlier ones of the day in its currency, open ones included.
    pub fn day_total(&self) -> &Money {
        &self.0.day_total.0
    }

    /// Why it was held or denied.
    pub fn reason(&self) -> Option<&str> {
        self.0.progress.reason.as_deref()
    }

    /// What an operator should look at.
    pub fn exception(&self) -> Option<&str> {
        self.0.progress.exception.as_deref()
    }

    fn shared_json(&self) -> Value {
        let Record { transfer, request, conversion, expires_at, .. } = &self.0;
        json!({
            "id": self.id(),
            "state": self.state(),
            "paymentRequestId": request.id,
            "paymentOptionId": request.option_id,
            "amount": Sum(transfer.amount().clone()),
            "charge": Sum(transfer.charge().clone()),
            "conversion": conversion,
            "expiresAt": Timestamp::from_unix(*expires_at).to_string(),
        })
    }

    /// Says nothing of compliance's reasons.
    pub(crate) fn json_for_payer(&self) -> Value {
        let progress = &self.0.progress;
        let mut json = self.shared_json();
        match (self.0.step, &progress.failure) {
            (Step::Notifying | Step::Paid, _) => json["receipt"] = json!(progress.receipt),
            (Step::Denied, _) => json["detail"] = json!("the payment service denied the payment"),
            (Step::Expired, _) => json["detail"] = json!("the payment was not cleared in time"),
            (Step::Cancelled, _) => json["detail"] = json!("the payer cancelled the payment"),
            (Step::Failed, Some(failure)) => {
                (json["code"], json["detail"]) = (json!(failure.code), json!(failure.detail));
            }
            _ => {}
        }
        without_nulls(json)
    }

    /// Holds no receipt: an operator is not to spend one.
    pub(crate) fn json_for_operator(&self) -> Value {
        let Record { step, transfer, request, rail, progress, created_at, .. } = &self.0;
        let time = |seconds| Timestamp::from_unix(seconds).to_string();
        let history = progress.history.iter().map(|event| {
            without_nulls(json!({"at": time(event.at), "by": event.by, "action": event.action, "note": event.note}))
        });
        let mut json = self.shared_json();
        for (name, value) in [
            ("step", json!(step)),
            ("payer", json!(transfer.payer())),
            ("owner", json!(self.owner())),
            ("payee", json!(transfer.recipient())),
            ("issuer", json!(request.issuer)),
            ("description", json!(request.description)),
            ("reference", json!(request.reference)),
            ("rail", json!(rail)),
            ("settlement", json!(progress.settlement)),
            ("reason", json!(progress.reason)),
            ("exception", json!(progress.exception)),
            ("createdAt", json!(time(*created_at))),
            ("history", history.collect()),
        ] {
            json[name] = value;
        }
        without_nulls(json)
    }
}

pub(crate) fn without_nulls(mut json: Value) -> Value {
    if let Some(fields) = json.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    json
}

impl std::fmt::Debug for Payment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Payment");
        fields
            .field("step", &self.0.step)
            .field("transfer", self.transfer())
            .finish_non_exhaustive()
    }
}
