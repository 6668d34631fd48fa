//! What people and peers can decide about a payment.

use std::sync::Arc;

use ack_axum::proto::Timestamp;
use serde::{Deserialize, Serialize};

use super::Inner;
use super::record::{Failure, Record, Step};
use crate::{Error, ErrorKind};

const MAX_NOTE: usize = 1000;
const MAX_REFUNDS: u32 = 10;

/// An operator's decision.
///
/// ```no_run
/// # use ack_services::{Error, PaymentService, payment::{Action, Listing, State}};
/// # async fn deny_all(service: PaymentService) -> Result<(), Error> {
/// for held in service.payments(Listing::Held, None, 50).await? {
///     let payment = service.decide(held.id(), Action::Deny, "treasury", "frozen").await?;
///     assert_eq!(payment.state(), State::Denied);
/// }
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Action {
    /// Lets a held payment go ahead.
    Approve,
    /// Ends a held payment.
    Deny,
    /// Returns all of the money, and revokes the receipt.
    Refund,
    /// Tries now what an exception is about, or delivers a callback that was given up.
    Retry,
    /// Clears the exception of a payment on which no more work is done.
    Dismiss,
    /// Ends as not charged a payment whose outcome the rail cannot tell. The payer will believe
    /// it, so make sure at the network first. The EVM rail refuses while a transaction that it
    /// signed can still be mined.
    WriteOff,
}

impl Action {
    pub(crate) fn applies_to(self, record: &Record) -> bool {
        let has_exception = record.progress.exception.is_some();
        match self {
            Self::Approve | Self::Deny => record.step == Step::Held,
            Self::Refund => matches!(record.step, Step::Receipting | Step::Notifying | Step::Paid),
            Self::Retry if record.step == Step::Paid => {
                record.step_after_charge() == Step::Notifying
            }
            Self::Retry => has_exception && record.step.is_active(),
            Self::Dismiss => has_exception && !record.step.is_active(),
            Self::WriteOff => has_exception && record.step == Step::Charging,
        }
    }

    /// Changes the payment, and returns the word for its history.
    fn apply(self, record: &mut Record) -> &'static str {
        let (step, word) = match self {
            Self::Approve => (Step::Charging, "approved"),
            Self::Deny => (Step::Denied, "denied"),
            Self::Refund => {
                record.progress.refunds = record.progress.refunds.saturating_add(1);
                (Step::Refunding, "refund ordered")
            }
            Self::Retry if record.step == Step::Paid => (Step::Notifying, "retried"),
            Self::Retry => (record.step, "retried"),
            Self::Dismiss => (record.step, "exception dismissed"),
            Self::WriteOff => {
                record.progress.failure =
                    Some(Failure::declined("the network did not take the payment"));
                (Step::Failed, "written off")
            }
        };
        record.enter(step);
        word
    }
}

fn conflict(record: &Record, why: &str) -> Error {
    Error::new(
        ErrorKind::Conflict,
        format!("the payment is at the step {:?}, {why}", record.step.name()),
    )
}

impl Inner {
    async fn change(
        self: &Arc<Self>,
        seen: &Record,
        change: impl FnOnce(&mut Record, Timestamp) -> Result<bool, Error>,
    ) -> Result<Record, Error> {
        let change = |record: &mut Record| {
            let now = self.agent.now();
            Ok(change(record, now)?.then_some(now))
        };
        self.table.update(seen, change).await?;
        self.drive(seen.id()).await
    }

    pub(crate) async fn decide(
        self: &Arc<Self>,
        id: &str,
        action: Action,
        operator: &str,
        note: &str,
    ) -> Result<Record, Error> {
        if note.chars().count() > MAX_NOTE {
            return Err(Error::invalid(format!("a note has at most {MAX_NOTE} characters")));
        }
        let seen = self.table.get(id).await?;
        if action == Action::WriteOff {
            if !action.applies_to(&seen) {
                return Err(conflict(&seen, "where this cannot be done"));
            }
            // A rail that was taken out of the settings has no say.
            if let Ok(rail) = self.rail(&seen.rail) {
                rail.write_off(&seen.transfer).await?;
            }
        }
        self.change(&seen, |record, now| {
            if !action.applies_to(record) {
                return Err(conflict(record, "where this cannot be done"));
            }
            if record.step == Step::Held && record.has_expired(now) {
                return Err(conflict(record, "but has expired"));
            }
            let word = action.apply(record);
            record.log(now, operator, word, Some(note.trim()).filter(|note| !note.is_empty()));
            Ok(true)
        })
        .await
    }

    /// For the payer. Too late is no error: the payment is returned as it stands.
    pub(super) async fn cancel(self: &Arc<Self>, seen: &Record) -> Result<Record, Error> {
        self.change(seen, |record, now| {
            let is_in_time = matches!(record.step, Step::Screening | Step::Held);
            if is_in_time {
                record.enter(Step::Cancelled);
                record.log(now, seen.transfer.payer().as_str(), "cancelled", None);
            }
            Ok(is_in_time)
        })
        .await
    }

    /// For the recipient. Asking again while it is under way, or done, changes nothing.
    pub(super) async fn refund(self: &Arc<Self>, seen: &Record) -> Result<Record, Error> {
        self.change(seen, |record, now| match record.step {
            Step::Refunding | Step::Revoking | Step::Refunded => Ok(false),
            _ if !Action::Refund.applies_to(record) => {
                Err(conflict(record, "so there is nothing to refund"))
            }
            _ if record.progress.refunds >= MAX_REFUNDS => {
                Err(conflict(record, "and too many refunds failed; ask the operator"))
            }
            _ => {
                let word = Action::Refund.apply(record);
                record.log(now, seen.transfer.recipient(), word, None);
                Ok(true)
            }
        })
        .await
    }
}
