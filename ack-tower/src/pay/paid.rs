//! The outcome of the payment checks.

use std::fmt;
use std::sync::Arc;

use http::Extensions;
use serde_json::{Map, Value};

use crate::proto::{Did, Money, PaymentOption, Receipt, Token};
use crate::{Code, Refusal};

/// Proof that this request has been paid for. One use of the receipt has been taken.
///
/// Only [`AckPayLayer`](super::AckPayLayer) makes one. Take it as a handler's argument, or read it
/// with [`from_extensions`](Self::from_extensions). As an `Option` it is `None` only when the
/// request was free.
///
/// ```
/// # use ack_tower::PaidReceipt;
/// async fn report(paid: PaidReceipt) -> String {
///     format!("{} paid {}", paid.payer(), paid.amount())
/// }
/// ```
#[derive(Clone)]
pub struct PaidReceipt(pub(super) Arc<Receipt>);

/// In a request's extensions: a payment layer has run.
#[derive(Clone)]
pub(crate) struct Priced;

impl PaidReceipt {
    /// Who paid. It need not be the caller.
    pub fn payer(&self) -> &Did {
        self.0.payer()
    }

    /// How much was paid, as quoted.
    pub fn amount(&self) -> &Money {
        self.option().amount()
    }

    /// The option that was paid.
    pub fn option(&self) -> &PaymentOption {
        self.0.option()
    }

    /// The id of the payment request. It names the purchase, so all uses of a pass share it.
    pub fn request_id(&self) -> &str {
        self.0.quote().request().id()
    }

    /// The receipt service that vouched.
    pub fn issuer(&self) -> &Did {
        self.0.issuer()
    }

    /// What the receipt service added, such as a transaction's hash.
    pub fn metadata(&self) -> &Map<String, Value> {
        self.0.metadata()
    }

    /// The signed receipt, for the books.
    pub fn token(&self) -> &Token {
        self.0.token()
    }

    /// The receipt of the request that has these extensions.
    pub fn from_extensions(extensions: &Extensions) -> Result<Self, Refusal> {
        Self::find(extensions)?.ok_or_else(|| {
            let detail = "this request was free, so the handler must take `Option<PaidReceipt>`";
            Refusal::new(Code::Misconfigured, detail)
        })
    }

    pub(crate) fn find(extensions: &Extensions) -> Result<Option<Self>, Refusal> {
        if extensions.get::<Priced>().is_none() {
            let detail = "no payment has been checked: add `AckPayLayer` to this route";
            return Err(Refusal::new(Code::Misconfigured, detail));
        }
        Ok(extensions.get().cloned())
    }
}

impl fmt::Debug for PaidReceipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("PaidReceipt").field("payer", self.payer()))
            .field("amount", self.amount())
            .field("request_id", &self.request_id())
            .finish_non_exhaustive()
    }
}
