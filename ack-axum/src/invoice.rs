//! The payee's check of a payment whose request the payer wrote.

use ack_tower::proto::{Did, Money, Receipt};
use ack_tower::{Code, Refusal};

/// What a payee is owed. The payer writes the request for an invoice, so a good receipt proves only
/// that something was paid to somebody, until it is [checked](Self::check) against this.
///
/// A [`Callback`](crate::Callback) makes the check, and also takes each payment once.
///
/// ```
/// # use ack_axum::{Agent, Due, proto::Token};
/// async fn settles(shop: &Agent, receipt: &Token) -> Result<(), ack_axum::BoxError> {
///     let receipt = shop.verify_receipt(receipt, &["did:web:pay.example.com".parse()?]).await?;
///     Ok(Due::new("INV-7", "12.50 USD".parse()?, shop.did().as_str()).check(&receipt)?)
/// }
/// ```
#[derive(Debug, Clone)]
pub struct Due {
    reference: String,
    amount: Money,
    recipient: String,
    network: Option<String>,
}

impl Due {
    /// Exactly `amount` is owed to `recipient`, a DID or an account, under the invoice's `reference`.
    pub fn new(reference: impl Into<String>, amount: Money, recipient: impl Into<String>) -> Self {
        Self { reference: reference.into(), amount, recipient: recipient.into(), network: None }
    }

    /// Takes payment on this network alone. Say so if the recipient is an address, which is the
    /// same on every chain.
    #[must_use]
    pub fn on(self, network: impl Into<String>) -> Self {
        Self { network: Some(network.into()), ..self }
    }

    /// Refuses a receipt with another reference, recipient, network, currency or amount.
    pub fn check(&self, receipt: &Receipt) -> Result<(), Refusal> {
        let (paid, network) = (receipt.option(), receipt.option().network().unwrap_or_default());
        let other = if receipt.quote().request().reference() != Some(&self.reference) {
            "reference"
        } else if !is_same_account(paid.recipient(), &self.recipient) {
            "recipient"
        } else if self.network.as_ref().is_some_and(|due| !due.eq_ignore_ascii_case(network)) {
            "network"
        } else if paid.amount().currency() != self.amount.currency() {
            "currency"
        } else if *paid.amount() != self.amount {
            "amount"
        } else {
            return Ok(());
        };
        Err(Refusal::new(
            Code::ReceiptMismatch,
            format!("the receipt's {other} is not the invoice's"),
        ))
    }
}

/// Letter case is only a checksum in a hex address, and counts in any other.
fn is_same_account(left: &str, right: &str) -> bool {
    match (left.parse::<Did>(), right.parse::<Did>()) {
        (Ok(left), Ok(right)) => left == right,
        _ if left.starts_with("0x") || left.starts_with("eip155:") => {
            left.eq_ignore_ascii_case(right)
        }
        _ => left == right,
    }
}
