//! What a buyer is about to pay, and why it was not paid.

use super::protocol::Protocol;
use crate::proto::{Did, PaymentOption, Quote, Tariff};

/// One option of a quote that has been checked, for a wallet to pay or an owner to approve.
///
/// ```
/// # use ack_tower::client::Order;
/// # async fn example(order: Order) -> Result<(), ack_tower::BoxError> {
/// println!("Pay {} to {}?", order.option().amount(), order.seller());
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Order {
    pub(crate) payer: Did,
    pub(crate) quote: Quote,
    pub(crate) option: PaymentOption,
    pub(crate) protocol: Protocol,
    pub(crate) seller: String,
    pub(crate) is_repeat: bool,
}

impl Order {
    /// An option of an ACK quote, or of an invoice that `payer` has signed.
    pub(crate) fn of_quote(payer: &Did, quote: &Quote, option: &PaymentOption) -> Self {
        let is_invoice = quote.issuer() == payer;
        let seller = if is_invoice { option.recipient() } else { quote.issuer().as_str() }.into();
        let (payer, quote, option) = (payer.clone(), quote.clone(), option.clone());
        Self { payer, quote, option, protocol: Protocol::Ack, seller, is_repeat: false }
    }

    /// Who asks for the money: the DID that signed the quote, an invoice's recipient, or for x402
    /// and MPP the origin that was called.
    pub fn seller(&self) -> &str {
        &self.seller
    }

    /// The protocol by which it would be paid: `ack`, `x402` or `mpp`.
    pub fn protocol(&self) -> &str {
        self.protocol.as_str()
    }

    /// The agent that pays.
    pub fn payer(&self) -> &Did {
        &self.payer
    }

    /// The quote. Its issuer is the seller, or the payer for an invoice and for an offer of x402
    /// or MPP, which comes unsigned. Its description is the seller's own text.
    pub fn quote(&self) -> &Quote {
        &self.quote
    }

    /// The option to pay.
    pub fn option(&self) -> &PaymentOption {
        &self.option
    }

    /// What calls then cost, if the payment tops up a balance.
    pub fn tariff(&self) -> Option<Tariff> {
        serde_json::from_value(self.quote.terms.as_ref()?.balance.clone()?).ok()
    }

    /// Whether the wallet has been given this order before, so that it may have paid already. This
    /// is kept in the agent's store, and outlasts a restart.
    pub fn is_repeat(&self) -> bool {
        self.is_repeat
    }

    /// Whom a budget counts the order against: the seller, who can name any recipient it likes,
    /// or else an invoice's recipient. A host has any number of DIDs, so they count as the host.
    pub(crate) fn payee(&self) -> String {
        let host = |url: url::Url| url.authority().to_owned();
        match self.seller.parse::<Did>() {
            Ok(did) => did.base_url().map_or_else(|_| did.canonical().to_owned(), host),
            Err(_) if self.protocol == Protocol::Ack => self.seller.to_lowercase(),
            Err(_) => self.seller.parse().map_or_else(|_| self.seller.clone(), host),
        }
    }
}

/// Why a wallet has no receipt to give.
///
/// ```
/// # use ack_tower::client::PayError;
/// # async fn example() -> Result<(), ack_tower::BoxError> {
/// let error = PayError::pending("the bank did not answer");
/// # Ok(()) }
/// ```
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct PayError {
    message: String,
    is_pending: bool,
}

impl PayError {
    /// No money has moved for this order, and none will. Its share of the budget is freed.
    pub fn not_paid(why: impl std::fmt::Display) -> Self {
        Self { message: why.to_string(), is_pending: false }
    }

    /// Money may have moved, or may yet. The order keeps its share of the budget, and comes again
    /// when the call is repeated.
    pub fn pending(why: impl std::fmt::Display) -> Self {
        Self { message: why.to_string(), is_pending: true }
    }

    /// Whether money may have moved.
    pub fn is_pending(&self) -> bool {
        self.is_pending
    }
}
