//! A payment as others see it.

use ack_axum::proto::{Did, Money, Timestamp};
use serde_json::{Value, json};

use super::record::{Event, Record, Refund, RefundOutcome, SERVICE};
use super::step::{State, Step};
use crate::money::Sum;
use crate::rail::Transfer;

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

    /// Whether it is paid, still waiting, or has ended in another way.
    pub fn state(&self) -> State {
        self.0.state()
    }

    /// Who pays whom how much.
    pub fn transfer(&self) -> &Transfer {
        &self.0.transfer
    }

    /// The payer's owner, if the payer showed a controller credential.
    pub fn owner(&self) -> Option<&Did> {
        self.0.owner.as_ref()
    }

    /// Who ordered it under an allowance, if anybody did. The transfer's payer is then the owner
    /// whose account is charged.
    pub fn agent(&self) -> Option<&Did> {
        self.0.agents().last()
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

    /// Why it failed, if it did, or else why it was held or denied.
    pub fn reason(&self) -> Option<&str> {
        let progress = &self.0.progress;
        progress.failure.as_ref().map(|failure| &*failure.detail).or(progress.reason.as_deref())
    }

    /// Why it is in its present state, for operators. The reason for a hold is outdated once the
    /// payment has moved on.
    pub(crate) fn explanation(&self) -> Option<String> {
        let denial = self.0.progress.history.iter().rfind(|event| event.action == "denied");
        match (self.state(), denial) {
            (State::Denied, Some(Event { by, note, .. })) if by != SERVICE => {
                let note = note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
                Some(format!("denied by {by}{note}"))
            }
            (State::Held | State::Denied | State::Failed, _) => self.reason().map(str::to_owned),
            (State::Expired | State::Cancelled, _) => self.detail_for_payer().map(str::to_owned),
            _ => self.refund_failure().map(|why| format!("the refund failed: {why}")),
        }
    }

    /// Why the latest refund failed, if it did.
    pub(crate) fn refund_failure(&self) -> Option<&str> {
        match &self.0.progress.refunds.last()?.outcome {
            RefundOutcome::Failed(why) => Some(why),
            _ => None,
        }
    }

    /// How much has gone back, if anything has.
    pub(crate) fn refunded(&self) -> Option<Money> {
        self.0.refunds_done().next().and_then(|_| self.0.refunded().ok())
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
            "refunded": self.refunded().map(Sum),
            "code": self.0.progress.failure.as_ref().map(|failure| &failure.code),
            "expiresAt": Timestamp::from_unix(*expires_at).to_string(),
        })
    }

    /// Says nothing of compliance's reasons.
    fn detail_for_payer(&self) -> Option<&str> {
        match self.0.step {
            Step::Denied if self.0.progress.failure.is_none() => {
                Some("the payment service denied the payment")
            }
            Step::Expired => Some("the payment was not cleared in time"),
            Step::Cancelled => Some("the payer cancelled the payment"),
            _ => self.0.progress.failure.as_ref().map(|failure| &*failure.detail),
        }
    }

    pub(crate) fn json_for_payer(&self) -> Value {
        let mut json = self.shared_json();
        json["detail"] = json!(self.detail_for_payer());
        if self.state() == State::Paid {
            json["receipt"] = json!(self.0.progress.receipt);
        }
        without_nulls(json)
    }

    /// Says nothing of what the payer was charged, nor of its owner or of compliance.
    pub(crate) fn json_for_payee(&self) -> Value {
        let Record { transfer, request, rail, progress, created_at, .. } = &self.0;
        without_nulls(json!({
            "id": self.id(),
            "state": self.state(),
            "paymentRequestId": request.id,
            "paymentOptionId": request.option_id,
            "payer": self.0.ordered_by(),
            "payee": transfer.recipient(),
            "issuer": request.issuer,
            "reference": request.reference,
            "amount": Sum(transfer.amount().clone()),
            "refunded": self.0.refunded().ok().map(Sum),
            "refunds": progress.refunds.iter().map(refund_json).collect::<Value>(),
            "rail": rail,
            "settlement": progress.settlement,
            "createdAt": Timestamp::from_unix(*created_at).to_string(),
        }))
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
            ("agent", json!(self.agent())),
            ("payee", json!(transfer.recipient())),
            ("issuer", json!(request.issuer)),
            ("description", json!(request.description)),
            ("reference", json!(request.reference)),
            ("rail", json!(rail)),
            ("settlement", json!(progress.settlement)),
            ("reason", json!(self.reason())),
            ("detail", json!(self.explanation())),
            ("refunds", progress.refunds.iter().map(refund_json).collect()),
            ("exception", json!(progress.exception)),
            ("createdAt", json!(time(*created_at))),
            ("history", history.collect()),
        ] {
            json[name] = value;
        }
        without_nulls(json)
    }
}

pub(crate) fn refund_json(refund: &Refund) -> Value {
    let (state, settlement, detail) = match &refund.outcome {
        RefundOutcome::Pending => ("pending", None, None),
        RefundOutcome::Done(settlement) => ("done", Some(settlement), None),
        RefundOutcome::Failed(why) => ("failed", None, Some(why)),
    };
    without_nulls(json!({
        "key": refund.key,
        "amount": refund.amount,
        "state": state,
        "settlement": settlement,
        "detail": detail,
    }))
}

pub(super) fn without_nulls(mut json: Value) -> Value {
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
