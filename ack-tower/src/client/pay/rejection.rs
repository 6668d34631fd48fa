//! Tells the answers which mean that a payment will not get its call served, and their causes.

use super::record::Payment;
use super::verdict::{Judged, Verdict};
use crate::Code;
use crate::client::Purchase;
use crate::ways::protocol::Protocol;

#[derive(Clone, Copy)]
pub(super) struct Rejection {
    /// The seller's code, or the one that its answer amounts to.
    pub(super) code: Code,
    pub(super) cause: &'static str,
}

impl Rejection {
    pub(super) fn of(judged: &Judged, payment: &Payment, purchase: &Purchase) -> Option<Self> {
        let status = judged.status().map_or(0, |status| status.as_u16());
        // Sellers without our terms refuse a stale payment with any 4xx, which would never end.
        let may_be_stale = purchase.is_earlier()
            && purchase.quote().terms.is_none()
            && matches!(status, 400..=499)
            && !matches!(status, 408 | 429)
            && !judged.is_from_handler();
        let (code, cause) = match judged.verdict {
            Verdict::Asked(_) if payment.protocol != Protocol::Ack => (
                Code::PaymentRequired,
                "the account may lack the money, the payment may have expired or been cashed, or a \
                 gateway may be dropping its header",
            ),
            Verdict::Asked(_) => (Code::PaymentRequired, cause(Code::PaymentRequired)?),
            Verdict::Served if status >= 500 && payment.pass.is_none() => {
                (Code::SaleUnanswered, "the server has failed, and keeps the money")
            }
            Verdict::Failed(Some(code)) => (code, cause(code)?),
            Verdict::Failed(None) if may_be_stale => {
                (Code::ReceiptInvalid, "the server refuses either the request or its payment")
            }
            _ => return None,
        };
        Some(Self { code, cause })
    }
}

/// Whether this refusal is about one call's key, and says nothing against its pass or balance.
pub(super) fn is_about_key(code: Code) -> bool {
    matches!(code, Code::SaleUnanswered | Code::IdempotencyKeyReused)
}

/// The likely cause, if this refusal means that the payment will not get the call its answer.
pub(super) fn cause(code: Code) -> Option<&'static str> {
    Some(match code {
        Code::PaymentRequired => {
            "a gateway in front of the server may be dropping the header that carries the payment"
        }
        Code::ReceiptInvalid => "the server may not trust the issuer of this wallet's receipts",
        Code::ReceiptMismatch => "something on the way may be changing the request",
        Code::ReceiptSpent => "the payment has been used, and the server has kept no answer",
        Code::ReceiptExpired => "the payment was not used in time",
        Code::ReceiptRevoked => "the payment may have been refunded",
        Code::SaleUnanswered => "the seller has recorded the loss, and can refund it",
        Code::IdempotencyKeyReused => "the server knows this Idempotency-Key for another request",
        _ => return None,
    })
}
