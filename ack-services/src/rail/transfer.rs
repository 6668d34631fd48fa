//! What a rail is asked to do.

use ack_axum::proto::{Did, Money, PaymentOption};
use serde::{Deserialize, Serialize};

use crate::money::Sum;

/// One movement of money from a payer to a recipient.
///
/// ```
/// # use ack_services::rail::Transfer;
/// let payer = "did:web:agent.example.com".parse()?;
/// let transfer = Transfer::new("order-1", payer, "did:web:shop.example.com", "5 USD".parse()?)
///     .charging("4.62 EUR".parse()?);
/// assert_eq!(transfer.charge().currency(), "EUR");
/// # Ok::<(), ack_axum::Error>(())
/// ```
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Transfer {
    id: String,
    payer: Did,
    recipient: String,
    network: Option<String>,
    amount: Sum,
    charge: Sum,
    /// Who approved the payment or ordered the refund, for the books of a rail.
    #[serde(skip)]
    pub(super) decided_by: Option<String>,
}

impl Transfer {
    /// A transfer that names no network and charges the payer what the recipient gets.
    pub fn new(id: &str, payer: Did, recipient: &str, amount: Money) -> Self {
        let (id, recipient, amount) = (id.to_owned(), recipient.to_owned(), Sum(amount));
        Self {
            id,
            payer,
            recipient,
            network: None,
            charge: amount.clone(),
            amount,
            decided_by: None,
        }
    }

    /// Names the network over which it must go, such as `ledger` or `eip155:8453`.
    pub fn on(self, network: &str) -> Self {
        Self { network: Some(network.to_owned()), ..self }
    }

    /// Charges the payer in another currency.
    pub fn charging(self, charge: Money) -> Self {
        Self { charge: Sum(charge), ..self }
    }

    pub(crate) fn for_option(id: &str, payer: &Did, option: &PaymentOption) -> Self {
        let transfer = Self::new(id, payer.clone(), option.recipient(), option.amount().clone());
        Self { network: option.network().map(str::to_owned), ..transfer }
    }

    pub(crate) fn decided_by(self, decided_by: Option<String>) -> Self {
        Self { decided_by, ..self }
    }

    /// The same transfer for a part of the money.
    pub(crate) fn part(self, amount: Money, charge: Money) -> Self {
        Self { amount: Sum(amount), charge: Sum(charge), ..self }
    }

    pub(crate) fn with_id(self, id: String) -> Self {
        Self { id, ..self }
    }

    /// What makes two calls the same transfer.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Who pays.
    pub fn payer(&self) -> &Did {
        &self.payer
    }

    /// Who is paid, as the payment option says it: a DID, or an address on the network.
    pub fn recipient(&self) -> &str {
        &self.recipient
    }

    /// The network that the payment option names.
    pub fn network(&self) -> Option<&str> {
        self.network.as_deref()
    }

    /// What the recipient gets.
    pub fn amount(&self) -> &Money {
        &self.amount.0
    }

    /// What the payer pays.
    pub fn charge(&self) -> &Money {
        &self.charge.0
    }

    pub(crate) fn is_on(&self, network: &str) -> bool {
        self.network().is_some_and(|named| named.eq_ignore_ascii_case(network))
    }

    pub(crate) fn is_to(&self, did: &Did) -> bool {
        self.recipient.parse::<Did>().is_ok_and(|recipient| recipient == *did)
    }

    /// Whether both give the same recipient the same value.
    pub(crate) fn pays_the_same(&self, other: &Self) -> bool {
        let same_did = other.recipient.parse().is_ok_and(|did| self.is_to(&did));
        (same_did || self.recipient == other.recipient) && self.amount == other.amount
    }
}
