//! What moves the money.

use std::sync::Arc;

use async_trait::async_trait;

use crate::proto::{Did, PaymentOption, Quote, Token};

/// Pays an option of a quote, and gets the receipt. The usual one is a
/// [`RemoteWallet`](super::RemoteWallet).
///
/// Methods that later releases add will have a default.
///
/// ```
/// # use ack_tower::{Agent, async_trait, proto::{NewReceipt, Token}};
/// # use ack_tower::client::{Order, PayError, Wallet};
/// /// Moves no money, and has a receipt service's key.
/// struct PlayMoney(Agent);
///
/// #[async_trait]
/// impl Wallet for PlayMoney {
///     async fn pay(&self, order: &Order) -> Result<Token, PayError> {
///         let receipt = NewReceipt::new(order.quote().token(), order.option().id(), order.payer());
///         self.0.issue_receipt(&receipt).await.map_err(PayError::not_paid)
///     }
/// }
/// ```
#[async_trait]
pub trait Wallet: Send + Sync + 'static {
    /// Pays, and yields the receipt.
    ///
    /// After a [pending](PayError::pending) outcome, or if the future is dropped, the same order
    /// may come again. It must then be finished, never paid a second time.
    ///
    /// An order is named by its quote's [issuer](Quote::issuer) and its request's
    /// [id](crate::proto::PaymentRequest::id), never by the token: an invoice that is repeated
    /// after a restart is signed anew.
    ///
    /// The seller chose the amount's decimals, and the budget counted its value. So
    /// [rescale](crate::proto::Money::rescale) it before you use its subunits.
    async fn pay(&self, order: &Order) -> Result<Token, PayError>;

    /// Whether the wallet could pay this option. It is asked only when a quote has several.
    async fn supports(&self, _order: &Order) -> bool {
        true
    }
}

#[async_trait]
impl<W: Wallet + ?Sized> Wallet for Arc<W> {
    async fn pay(&self, order: &Order) -> Result<Token, PayError> {
        (**self).pay(order).await
    }

    async fn supports(&self, order: &Order) -> bool {
        (**self).supports(order).await
    }
}

/// One option of a quote that has been checked, for a wallet to pay or an owner to approve.
///
/// ```
/// # use ack_tower::client::Order;
/// # async fn example(order: Order) -> Result<(), ack_tower::BoxError> {
/// println!("Pay {} to {}?", order.option().amount(), order.quote().issuer());
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Order {
    pub(super) payer: Did,
    pub(super) quote: Quote,
    pub(super) option: PaymentOption,
    pub(super) is_repeat: bool,
}

impl Order {
    /// The agent that pays.
    pub fn payer(&self) -> &Did {
        &self.payer
    }

    /// The quote. Its issuer is the seller, or the payer for an invoice. Its description is the
    /// seller's own text.
    pub fn quote(&self) -> &Quote {
        &self.quote
    }

    /// The option to pay.
    pub fn option(&self) -> &PaymentOption {
        &self.option
    }

    /// Whether the wallet has been given this order before, so that it may have paid already. For
    /// an invoice this is kept in the agent's store, and outlasts a restart.
    pub fn is_repeat(&self) -> bool {
        self.is_repeat
    }

    /// Whom a budget counts the order against: the seller, who can name any recipient it likes,
    /// or else an invoice's recipient. A host has any number of DIDs, so they count as the host.
    pub(super) fn payee(&self) -> String {
        let recipient = self.option.recipient();
        let name = |did: &Did| match did.base_url() {
            Ok(url) => url.authority().to_owned(),
            Err(_) => did.canonical().to_owned(),
        };
        match (*self.quote.issuer() == self.payer, recipient.parse::<Did>()) {
            (false, _) => name(self.quote.issuer()),
            (true, Ok(did)) => name(&did),
            (true, Err(_)) => recipient.to_lowercase(),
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
