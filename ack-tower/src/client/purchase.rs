//! Something that this agent has paid for.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::Refusal;
use crate::proto::{Money, PaymentOption, Quote, Receipt, Timestamp, Token};
use crate::ways::buying::OwnReceipt;
use crate::ways::protocol::Protocol;

type Confirm = dyn Fn() -> BoxFuture<'static, ()> + Send + Sync;

/// Something that this agent has paid for.
///
/// ```
/// # use ack_tower::client::Response;
/// # async fn example(response: Response) -> Result<(), ack_tower::BoxError> {
/// if let Some(purchase) = response.purchase() {
///     println!("paid {} to {}", purchase.amount(), purchase.seller());
/// }
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Purchase {
    receipt: Arc<Receipt>,
    paid_at: Timestamp,
    pub(super) is_earlier: bool,
    /// Ends the call, if that waits for the caller's word.
    unconfirmed: Option<Arc<AssertUnwindSafe<Box<Confirm>>>>,
}

impl Purchase {
    pub(super) fn new(receipt: &OwnReceipt, paid_at: Timestamp) -> Result<Self, Refusal> {
        Ok(Self { receipt: receipt.read()?, paid_at, is_earlier: false, unconfirmed: None })
    }

    /// The receipt. For x402 and MPP it is a record that the agent has signed for its own books.
    pub fn receipt(&self) -> &Token {
        self.receipt.token()
    }

    /// How much was paid, as quoted.
    pub fn amount(&self) -> &Money {
        self.option().amount()
    }

    /// The one of the quote's ways to pay that was taken.
    pub fn option(&self) -> &PaymentOption {
        self.receipt.option()
    }

    /// The quote that was paid.
    pub fn quote(&self) -> &Quote {
        self.receipt.quote()
    }

    /// When the wallet gave the receipt.
    pub fn paid_at(&self) -> Timestamp {
        self.paid_at
    }

    /// The protocol by which it was paid: `ack`, `x402` or `mpp`.
    pub fn protocol(&self) -> &str {
        self.own_note("protocol").unwrap_or(Protocol::Ack.as_str())
    }

    /// Who asked for the money. See [`Order::seller`](crate::client::Order::seller).
    pub fn seller(&self) -> &str {
        let is_invoice = self.quote().issuer() == self.receipt.payer();
        let usual =
            if is_invoice { self.option().recipient() } else { self.quote().issuer().as_str() };
        self.own_note("seller").unwrap_or(usual)
    }

    /// For x402 and MPP, the transaction that the seller named, if it named one.
    pub fn settlement(&self) -> Option<&str> {
        self.own_note("settlement")
    }

    /// Whether an earlier call made the payment, which this one went on with or used as a pass.
    pub fn is_earlier(&self) -> bool {
        self.is_earlier
    }

    /// Ends the call, so that the same request is a new purchase from now on. Only a client that
    /// [waits for this](crate::client::ClientBuilder::wait_for_confirmation) needs it.
    pub async fn confirm(&self) {
        if let Some(confirm) = &self.unconfirmed {
            (confirm.0)().await;
        }
    }

    pub(super) fn on_confirm(
        &mut self,
        end: impl Fn() -> BoxFuture<'static, ()> + Send + Sync + 'static,
    ) {
        self.unconfirmed = Some(Arc::new(AssertUnwindSafe(Box::new(end))));
    }

    /// What the agent has noted in a receipt that it signed itself.
    fn own_note(&self, name: &str) -> Option<&str> {
        let is_own = self.receipt.issuer() == self.receipt.payer();
        self.receipt.metadata().get(name).filter(|_| is_own)?.as_str()
    }
}

impl fmt::Debug for Purchase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Purchase").field(&self.receipt).field(&self.paid_at).finish()
    }
}
