//! Why a call through the wallet failed.

use std::fmt;

use ack_axum::client::{ClientError, ClientErrorKind};

pub(super) const NOT_ALLOWED: &str = "request_not_allowed";
pub(super) const UNAVAILABLE: &str = "wallet_unavailable";

pub(super) struct Failure {
    /// The stable name of what went wrong.
    pub(super) code: &'static str,
    pub(super) message: String,
}

impl Failure {
    pub(super) fn new(code: &'static str, message: impl fmt::Display) -> Self {
        Self { code, message: message.to_string() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

impl From<ClientError> for Failure {
    fn from(error: ClientError) -> Self {
        let code = match error.kind() {
            _ if error.needs_pay_again() => "payment_not_honoured",
            ClientErrorKind::Request => NOT_ALLOWED,
            ClientErrorKind::OverBudget => "over_budget",
            ClientErrorKind::NotPaid => "not_paid",
            ClientErrorKind::PaymentPending => "payment_pending",
            ClientErrorKind::NotHonoured => "payment_not_honoured",
            ClientErrorKind::Unverified => "seller_unverified",
            ClientErrorKind::Refused => "seller_refused",
            ClientErrorKind::Agent => UNAVAILABLE,
            _ => "seller_unavailable",
        };
        Self::new(code, error)
    }
}
