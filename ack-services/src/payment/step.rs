//! Where a payment stands: its step in the service, and the state that others are told.

use serde::{Deserialize, Serialize};

/// How a payment stands.
///
/// [`Payment`](super::Payment) has an example.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    /// The service is at work on it. The payer may or may not have been charged.
    Pending,
    /// It waits for an operator.
    Held,
    /// It was charged, and has a receipt.
    Paid,
    /// Compliance or an operator said no.
    Denied,
    /// Its time ran out before charging began.
    Expired,
    /// The payer withdrew it before charging began.
    Cancelled,
    /// The rail did not move the money.
    Failed,
    /// The money is on its way back.
    Refunding,
    /// The money is back, and the receipt revoked.
    Refunded,
}

impl State {
    pub(crate) const ALL: [Self; 9] = [
        Self::Pending,
        Self::Held,
        Self::Paid,
        Self::Denied,
        Self::Expired,
        Self::Cancelled,
        Self::Failed,
        Self::Refunding,
        Self::Refunded,
    ];

    pub(crate) fn name(self) -> String {
        format!("{self:?}").to_ascii_lowercase()
    }

    /// The recipient got the money, whether or not it has given it back since.
    pub(crate) fn was_paid(self) -> bool {
        matches!(self, Self::Paid | Self::Refunding | Self::Refunded)
    }
}

/// ```text
/// screening -> (held) -> charging -> receipting -> (notifying) -> paid
///     |          |          |            '------------+-----------'
///  denied, expired,       failed          refunding -> revoking -> refunded
///  cancelled
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    Screening,
    Held,
    Charging,
    Receipting,
    Notifying,
    Paid,
    Refunding,
    Revoking,
    Refunded,
    Denied,
    Expired,
    Cancelled,
    Failed,
}

impl Step {
    pub(super) fn state(self) -> State {
        match self {
            Self::Screening | Self::Charging | Self::Receipting => State::Pending,
            Self::Held => State::Held,
            Self::Notifying | Self::Paid => State::Paid,
            Self::Refunding | Self::Revoking => State::Refunding,
            Self::Refunded => State::Refunded,
            Self::Denied => State::Denied,
            Self::Expired => State::Expired,
            Self::Cancelled => State::Cancelled,
            Self::Failed => State::Failed,
        }
    }

    pub(crate) fn name(self) -> String {
        format!("{self:?}").to_ascii_lowercase()
    }

    /// The payment is over, and no money moved.
    pub(crate) fn is_uncharged(self) -> bool {
        matches!(self, Self::Denied | Self::Expired | Self::Cancelled | Self::Failed)
    }

    /// The service has work to do, as opposed to waiting for a person or being done.
    pub(crate) fn is_active(self) -> bool {
        !self.is_uncharged() && !matches!(self, Self::Held | Self::Paid | Self::Refunded)
    }
}
