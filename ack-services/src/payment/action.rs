//! What operators and payers can decide about a payment.

use std::sync::Arc;

use ack_axum::proto::Timestamp;
use serde::{Deserialize, Serialize};

use super::processor::Processor;
use super::record::{Event, Failure, Record, SERVICE};
use super::refund::{self, RefundOrder};
use super::step::Step;
use crate::problem::Problem;
use crate::{Error, ErrorKind};

const MAX_NOTE: usize = 1000;
/// For so many seconds, an operator who takes a decision again repeats it, whatever the note.
const REPEAT_WINDOW: u64 = 3600;
/// The history's word for a note whose decision changed nothing.
const NOTED: &str = "noted";
pub(super) const APPROVED: &str = "approved";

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
    /// Returns all of the money that has not gone back yet, and revokes the receipt.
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
            Self::Refund => refund::can_begin(record),
            Self::Retry if record.step == Step::Paid => {
                record.step_after_charge() == Step::Notifying
            }
            Self::Retry => has_exception && record.step.is_active(),
            Self::Dismiss => has_exception && !record.step.is_active(),
            Self::WriteOff => has_exception && record.step == Step::Charging,
        }
    }

    /// The word for it in a payment's history.
    fn word(self) -> &'static str {
        match self {
            Self::Approve => APPROVED,
            Self::Deny => "denied",
            Self::Refund => refund::ORDERED,
            Self::Retry => "retried",
            Self::Dismiss => "exception dismissed",
            Self::WriteOff => "written off",
        }
    }

    fn apply(self, record: &mut Record) -> Result<(), Error> {
        let step = match self {
            Self::Approve => Step::Charging,
            Self::Deny => Step::Denied,
            Self::Refund => return refund::begin_final(record),
            Self::Retry if record.step == Step::Paid => Step::Notifying,
            Self::Retry | Self::Dismiss => record.step,
            Self::WriteOff => {
                record.progress.failure =
                    Some(Failure::declined("the network did not take the payment"));
                Step::Failed
            }
        };
        record.enter(step);
        Ok(())
    }

    /// Says why the action cannot be taken, and who decided what instead.
    pub(crate) fn conflict(self, record: &Record) -> Error {
        let what = match self {
            Self::Approve => "approve",
            Self::Deny => "deny",
            Self::Refund => "refund",
            Self::Retry => "try again",
            Self::Dismiss => "dismiss",
            Self::WriteOff => "write off",
        };
        let mut why =
            format!("the payment is {}, so there is nothing to {what}", record.state().name());
        if self == Self::Refund && record.step == Step::Refunding {
            why = refund::UNDER_WAY.to_owned();
        }
        if let Some(Event { at, by, action, .. }) = last_decision(record) {
            why = format!("{why}: {action} by {by} at {}", Timestamp::from_unix(*at));
        }
        Error::new(ErrorKind::Conflict, why)
    }
}

fn last_decision(record: &Record) -> Option<&Event> {
    record.progress.history.iter().rfind(|event| event.by != SERVICE && event.action != NOTED)
}

struct Decision<'a> {
    action: Action,
    operator: &'a str,
    note: Option<&'a str>,
}

impl Decision<'_> {
    fn is_repeat(&self, record: &Record, now: Timestamp) -> bool {
        let is_after_part = record.progress.refunds.last().is_some_and(|last| !last.is_final);
        if self.action == Action::Refund && is_after_part {
            return false;
        }
        last_decision(record).is_some_and(|last| {
            let is_recent = now.unix() < last.at.saturating_add(REPEAT_WINDOW);
            (last.by == self.operator && last.action == self.action.word())
                && (is_recent || last.note.as_deref() == self.note)
        })
    }

    /// Returns whether the payment changed.
    fn take(&self, record: &mut Record, now: Timestamp) -> Result<bool, Error> {
        let Self { action, operator, note } = *self;
        if !action.applies_to(record) {
            let is_repeat = self.is_repeat(record, now);
            return if is_repeat {
                Ok(self.keep_note(record, now))
            } else {
                Err(action.conflict(record))
            };
        }
        if record.step == Step::Held && record.has_expired(now) {
            let time = Timestamp::from_unix(record.expires_at);
            return Err(Error::new(ErrorKind::Conflict, format!("the hold expired at {time}")));
        }
        action.apply(record)?;
        record.log(now, operator, action.word(), note);
        Ok(true)
    }

    /// Adds the note to the history, unless it is there. Returns whether it did.
    fn keep_note(&self, record: &mut Record, now: Timestamp) -> bool {
        let has_it =
            |event: &Event| event.by == self.operator && event.note.as_deref() == self.note;
        let is_new = self.note.is_some() && !record.progress.history.iter().any(has_it);
        if is_new {
            record.log(now, self.operator, NOTED, self.note);
        }
        is_new
    }
}

pub(crate) fn checked_note(note: &str) -> Result<Option<String>, Error> {
    let note = note.trim().replace("\r\n", "\n");
    let length = note.chars().count();
    if length > MAX_NOTE {
        let why = format!("a note has at most {MAX_NOTE} characters, and this has {length}");
        return Err(Error::invalid(why));
    }
    Ok((length > 0).then_some(note))
}

impl Processor {
    /// An operator's refund of a part.
    pub(crate) async fn refund_part(
        self: &Arc<Self>,
        id: &str,
        order: &RefundOrder<'_>,
    ) -> Result<Record, Problem> {
        self.change(&self.table.look_up(id).await?, |record, now| order.place(record, now)).await
    }

    pub(super) async fn decide(
        self: &Arc<Self>,
        id: &str,
        action: Action,
        operator: &str,
        note: &str,
    ) -> Result<Record, Error> {
        let note = checked_note(note)?;
        let decision = Decision { action, operator, note: note.as_deref() };
        let seen = self.table.look_up(id).await?;
        let decided = self.carry_out(&decision, &seen).await;
        if decided.as_ref().is_err_and(|error| error.kind() == ErrorKind::Conflict) {
            let now = self.agent.now();
            let keep = |record: &mut Record| {
                Ok::<_, Error>(decision.keep_note(record, now).then_some(now))
            };
            self.table.update(&seen, keep).await?;
        }
        decided
    }

    async fn carry_out(
        self: &Arc<Self>,
        decision: &Decision<'_>,
        seen: &Record,
    ) -> Result<Record, Error> {
        let action = decision.action;
        if action == Action::WriteOff && !decision.is_repeat(seen, self.agent.now()) {
            if !action.applies_to(seen) {
                return Err(action.conflict(seen));
            }
            // A rail that was taken out of the settings has no say.
            if let Ok(rail) = self.rail(&seen.rail) {
                rail.write_off(&seen.transfer).await?;
            }
        }
        let is_approval = action == Action::Approve;
        let denied = if is_approval { self.deny_if_revoked(seen).await? } else { None };
        let record = match denied {
            Some(denied) => denied,
            None => self.change(seen, |record, now| decision.take(record, now)).await?,
        };
        match &record.progress.failure {
            Some(Failure { detail, .. }) if is_approval && record.step == Step::Denied => {
                Err(Error::new(ErrorKind::Conflict, format!("the payment is denied: {detail}")))
            }
            _ => Ok(record),
        }
    }

    /// For the payer. Too late is no error: the payment is returned as it stands.
    pub(super) async fn cancel(self: &Arc<Self>, seen: &Record) -> Result<Record, Error> {
        self.change(seen, |record, now| {
            let is_in_time = matches!(record.step, Step::Screening | Step::Held);
            if is_in_time {
                record.enter(Step::Cancelled);
                record.log(now, seen.ordered_by().as_str(), "cancelled", None);
            }
            Ok(is_in_time)
        })
        .await
    }
}
