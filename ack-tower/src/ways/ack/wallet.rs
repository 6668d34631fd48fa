//! What moves the money for a quote.

use std::sync::Arc;

use async_trait::async_trait;

use crate::proto::Token;
use crate::ways::order::{Order, PayError};

/// Pays an option of a quote, and gets the receipt. The usual one is a
/// [`RemoteWallet`](crate::client::RemoteWallet).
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
    /// may come again, also to another process. It must then be finished, never paid a second time.
    ///
    /// An order is named by its quote's [issuer](crate::proto::Quote::issuer) and its request's
    /// [id](crate::proto::PaymentRequest::id), never by the token: an invoice can be signed anew.
    ///
    /// The seller chose the amount's decimals, and the budget counted its value. So
    /// [rescale](crate::proto::Money::rescale) it before you use its subunits.
    async fn pay(&self, order: &Order) -> Result<Token, PayError>;

    /// Whether the wallet could pay this option. It is asked only when a quote has several.
    async fn supports(&self, _order: &Order) -> bool {
        true
    }

    /// As [`supports`](Self::supports), which it asks by default, and with the reason for a no.
    async fn check(&self, order: &Order) -> Result<(), PayError> {
        let declined = || PayError::not_paid("it gave no reason");
        self.supports(order).await.then_some(()).ok_or_else(declined)
    }

    /// Tells this wallet from the agent's others. An order that has not ended is given again only
    /// to a wallet of the same name, since another would pay it a second time.
    fn name(&self) -> Option<&str> {
        None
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

    async fn check(&self, order: &Order) -> Result<(), PayError> {
        (**self).check(order).await
    }

    fn name(&self) -> Option<&str> {
        (**self).name()
    }
}
