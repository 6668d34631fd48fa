//! The outcome of the payment checks.

use std::fmt;
use std::sync::{Arc, OnceLock};

use http::Extensions;
use serde_json::{Map, Value};

use crate::proto::{Did, Money, PaymentOption, Token};
use crate::{Code, Refusal};

/// Proof that this request has been paid for. One use of the payment has been taken.
///
/// Only [`AckPayLayer`](super::AckPayLayer) makes one. Take it as a handler's argument, or read it
/// with [`from_extensions`](Self::from_extensions). As an `Option` it is `None` only when the
/// request was free.
///
/// As a handler's argument it needs the feature `axum`, which `ack-axum` always has.
///
/// ```
/// # use ack_tower::PaidReceipt;
/// async fn report(paid: PaidReceipt) -> String {
///     format!("{} paid {}", paid.payer(), paid.amount())
/// }
/// ```
#[derive(Clone)]
pub struct PaidReceipt(pub(super) Arc<Facts>);

pub(super) struct Facts {
    pub(super) id: String,
    pub(super) payer: Did,
    pub(super) issuer: Did,
    pub(super) option: PaymentOption,
    pub(super) metadata: Map<String, Value>,
    pub(super) proof: Token,
    pub(super) protocol: &'static str,
    pub(super) settlement: OnceLock<String>,
    pub(super) key: Option<String>,
}

/// In a request's extensions: a payment layer has run.
#[derive(Clone)]
pub(crate) struct Priced;

impl PaidReceipt {
    /// Who paid. It need not be the caller. A wallet on a chain is a did:pkh.
    pub fn payer(&self) -> &Did {
        &self.0.payer
    }

    /// How much was paid, as quoted.
    pub fn amount(&self) -> &Money {
        self.option().amount()
    }

    /// The one of the quote's ways to pay that the buyer took.
    pub fn option(&self) -> &PaymentOption {
        &self.0.option
    }

    /// Names the purchase, so all uses of a pass share it. In ACK it is the id of the payment request.
    pub fn request_id(&self) -> &str {
        &self.0.id
    }

    /// The receipt service that vouched, or the wallet that signed a transfer.
    pub fn issuer(&self) -> &Did {
        &self.0.issuer
    }

    /// What the receipt service added, such as a transaction's hash.
    pub fn metadata(&self) -> &Map<String, Value> {
        &self.0.metadata
    }

    /// The signed receipt, or the wallet's signed transfer, for the books.
    pub fn token(&self) -> &Token {
        &self.0.proof
    }

    /// How it was paid: `ack`, `x402` or `mpp`.
    pub fn protocol(&self) -> &str {
        self.0.protocol
    }

    /// The id of the receipt, or the transaction that settled a transfer. Unless the layer
    /// [settles first](super::AckPayLayer::settle_first), a transfer has none until the handler has
    /// answered.
    pub fn settlement(&self) -> Option<&str> {
        self.0.settlement.get().map(String::as_str)
    }

    /// The caller's name for this call. With [`request_id`](Self::request_id), it tells a handler
    /// that is [safe to repeat](super::AckPayLayer::safe_to_repeat) whether it has done this before.
    pub fn idempotency_key(&self) -> Option<&str> {
        self.0.key.as_deref()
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

#[cfg(feature = "axum")]
crate::gate::extractor!(PaidReceipt);

impl fmt::Debug for PaidReceipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("PaidReceipt").field("payer", self.payer()))
            .field("amount", self.amount())
            .field("request_id", &self.request_id())
            .finish_non_exhaustive()
    }
}
