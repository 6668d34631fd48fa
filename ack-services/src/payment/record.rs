//! A payment as it is stored. Fields that are added later need a default.

use ack_axum::proto::{Did, Timestamp};
use serde::{Deserialize, Serialize};

use super::State;
use super::conversion::Conversion;
use crate::money::Sum;
use crate::rail::{Outcome, Transfer};

/// Who is named in the history when no person or peer decided.
pub(crate) const SERVICE: &str = "service";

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
    pub(crate) fn state(self) -> State {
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

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) step: Step,
    pub(crate) transfer: Transfer,
    pub(crate) rail: String,
    pub(crate) conversion: Option<Conversion>,
    pub(crate) day_total: Sum,
    pub(crate) owner: Option<Did>,
    pub(crate) request: Request,
    pub(crate) receipt_service: Did,
    pub(crate) created_at: u64,
    /// The last time at which charging may begin.
    pub(crate) expires_at: u64,
    #[serde(default)]
    pub(crate) progress: Progress,
}

/// What is paid for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) token: String,
    pub(crate) issuer: Did,
    pub(crate) id: String,
    pub(crate) option_id: String,
    pub(crate) description: Option<String>,
    pub(crate) reference: Option<String>,
    pub(crate) callback: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Progress {
    /// Why it was held or denied, for operators.
    pub(crate) reason: Option<String>,
    pub(crate) failure: Option<Failure>,
    pub(crate) settlement: Option<String>,
    pub(crate) receipt: Option<String>,
    pub(crate) notified: bool,
    /// How many refunds were begun. All but the last failed.
    pub(crate) refunds: u32,
    /// How often the present step was tried in vain.
    pub(crate) attempts: u32,
    /// What an operator should look at.
    pub(crate) exception: Option<String>,
    pub(crate) history: Vec<Event>,
}

/// Why the rail did not pay, for the payer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) code: String,
    pub(crate) detail: String,
}

impl Failure {
    pub(crate) fn declined(detail: &str) -> Self {
        Self { code: "declined".into(), detail: detail.into() }
    }

    pub(crate) fn of(outcome: &Outcome) -> Option<Self> {
        match outcome {
            Outcome::Settled(_) | Outcome::Pending => None,
            Outcome::Declined(reason) => Some(Self::declined(reason)),
            Outcome::InsufficientFunds => Some(Self {
                code: "insufficient_funds".into(),
                detail: "the balance is too low".into(),
            }),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Event {
    pub(crate) at: u64,
    pub(crate) by: String,
    pub(crate) action: String,
    pub(crate) note: Option<String>,
}

impl Record {
    pub(crate) fn id(&self) -> &str {
        self.transfer.id()
    }

    pub(crate) fn has_expired(&self, now: Timestamp) -> bool {
        now.unix() >= self.expires_at
    }

    pub(crate) fn log(&mut self, now: Timestamp, by: &str, action: &str, note: Option<&str>) {
        let (by, action, note) = (by.to_owned(), action.to_owned(), note.map(str::to_owned));
        self.progress.history.push(Event { at: now.unix(), by, action, note });
    }

    pub(crate) fn enter(&mut self, step: Step) {
        (self.step, self.progress.attempts, self.progress.exception) = (step, 0, None);
    }

    /// Enters a step on the service's own account.
    pub(crate) fn reach(&mut self, step: Step, now: Timestamp, action: &str, note: Option<&str>) {
        self.enter(step);
        self.log(now, SERVICE, action, note);
    }

    /// What is left to do for a payment that was charged.
    pub(crate) fn step_after_charge(&self) -> Step {
        match &self.progress {
            Progress { receipt: None, .. } => Step::Receipting,
            Progress { notified: false, .. } if self.request.callback.is_some() => Step::Notifying,
            _ => Step::Paid,
        }
    }
}
