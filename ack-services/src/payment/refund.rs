//! Refunds. One is under way at a time, and together they never pass the payment.

use ack_axum::proto::{Amount, Money, Timestamp};
use axum::http::StatusCode;

use super::conversion::{Rate, Rounding};
use super::record::{Record, Refund, RefundOutcome};
use super::step::{State, Step};
use crate::money::{Sum, tidy};
use crate::problem::Problem;
use crate::rail::{Outcome, Rail};
use crate::{Error, ErrorKind};

/// The history's word for the start of a refund.
pub(super) const ORDERED: &str = "refund ordered";
pub(super) const UNDER_WAY: &str = "another refund of this payment is under way";

/// These bound what a recipient can add to a payment's record.
const MAX_FAILURES: usize = 10;
const MAX_PARTS: usize = 100;

pub(super) fn can_begin(record: &Record) -> bool {
    match record.step {
        Step::Receipting | Step::Notifying | Step::Paid => true,
        // Something is left if a refund failed after the rail had called it done.
        Step::Refunded => left(record).is_ok_and(|(amount, _)| amount.subunits() > Amount::ZERO),
        _ => false,
    }
}

/// The refund whose id at the rail ends in `number`.
pub(super) fn numbered(record: &mut Record, number: u32) -> Option<&mut Refund> {
    let later = record.progress.refunds_begun.checked_sub(number)?;
    record.progress.refunds.iter_mut().nth_back(later.try_into().ok()?)
}

/// What is left of the amount, and of the charge.
pub(crate) fn left(record: &Record) -> Result<(Money, Money), Error> {
    let paid = (record.transfer.amount().clone(), record.transfer.charge().clone());
    let left = record.refunds_done().try_fold(paid, |(amount, charge), done| {
        amount.checked_sub(&done.amount.0).zip(charge.checked_sub(&done.charge.0))
    });
    left.ok_or_else(|| Error::unavailable("a payment's refunds do not add up"))
}

fn begin(record: &mut Record, key: Option<&str>, (amount, charge): (Money, Money), is_final: bool) {
    let progress = &mut record.progress;
    progress.refunds_begun = progress.refunds_begun.saturating_add(1);
    progress.refunds.push(Refund {
        key: key.map(str::to_owned),
        amount: Sum(amount),
        charge: Sum(charge),
        is_final,
        outcome: RefundOutcome::Pending,
    });
    record.enter(Step::Refunding);
}

/// Begins to return all that is left.
pub(super) fn begin_final(record: &mut Record) -> Result<(), Error> {
    let left = left(record)?;
    begin(record, None, left, true);
    Ok(())
}

/// Asks the rail for the refund that is pending.
pub(super) async fn send(rail: &dyn Rail, record: &Record) -> Result<Outcome, Error> {
    let progress = &record.progress;
    let refund =
        progress.refunds.last().ok_or_else(|| Error::unavailable("no refund is stored"))?;
    let id = format!("{}/refund/{}", record.id(), progress.refunds_begun);
    let settlement = progress.settlement.as_deref().unwrap_or_default();
    let whole = record.transfer_on(ORDERED).with_id(id);
    if refund.amount.0 == *whole.amount() {
        return rail.refund(&whole, settlement).await;
    }
    rail.refund_part(&whole.part(refund.amount.0.clone(), refund.charge.0.clone()), settlement)
        .await
}

/// Writes down how the pending refund ended. Returns whether it was for all that was left.
pub(super) fn end(record: &mut Record, outcome: RefundOutcome) -> bool {
    let Some(refund) = record.progress.refunds.last_mut() else { return false };
    refund.outcome = outcome;
    refund.is_final
}

/// What the payer gets back for a part: its share of the charge, at the rate that was paid. It is
/// rounded down, and the final refund makes that up.
fn share_of_charge(record: &Record, part: &Money) -> Option<Money> {
    let (amount, charge) = (record.transfer.amount(), record.transfer.charge());
    if amount == charge {
        return Some(part.clone());
    }
    let charge = charge.rescale(charge.decimals().max(part.decimals()))?;
    Rate::new(amount.clone(), charge).ok()?.convert(part, Rounding::Down)
}

fn conflict(why: impl Into<String>) -> Problem {
    Error::new(ErrorKind::Conflict, why).into()
}

/// A recipient's or an operator's wish to give money back.
pub(crate) struct RefundOrder<'a> {
    pub(crate) by: &'a str,
    pub(crate) key: Option<&'a str>,
    /// Without one, all that is left.
    pub(crate) amount: Option<Money>,
    pub(crate) note: Option<String>,
}

impl RefundOrder<'_> {
    /// The refund that answers this order: the one with its key, or without a key the latest.
    pub(crate) fn find_in<'r>(&self, record: &'r Record) -> Option<&'r Refund> {
        let mut refunds = record.progress.refunds.iter();
        refunds.rfind(|refund| self.key.is_none() || refund.key.as_deref() == self.key)
    }

    /// Begins the refund, unless that was done. Returns whether the payment changed.
    pub(super) fn place(&self, record: &mut Record, now: Timestamp) -> Result<bool, Problem> {
        let is_unfit =
            |key: &str| !(1..=200).contains(&key.len()) || key.contains(char::is_control);
        if self.key.is_some_and(is_unfit) {
            return Err(Problem::unreadable("a key is one line of 1 to 200 bytes"));
        }
        if self.is_placed(record)? {
            return Ok(false);
        }
        if record.step == Step::Refunding {
            return Err(Problem::new(StatusCode::CONFLICT, "refund_in_progress", UNDER_WAY));
        }
        if !can_begin(record) {
            let state = record.state().name();
            return Err(conflict(format!("the payment is {state}, so there is nothing to refund")));
        }
        if record.progress.refunds.len() - record.refunds_done().count() >= MAX_FAILURES {
            return Err(conflict("too many refunds of this payment failed; ask the operator"));
        }
        let left = left(record)?;
        let part = self.amount.clone().map(tidy).filter(|amount| *amount != left.0);
        let note: Vec<_> = part.iter().map(Money::to_string).chain(self.note.clone()).collect();
        let note = Some(note.join(": ")).filter(|note| !note.is_empty());
        match part {
            None => begin(record, self.key, left, true),
            Some(part) => {
                let charge = check_part(record, &part, &left.0)?;
                begin(record, self.key, (part, charge), false);
            }
        }
        record.log(now, self.by, ORDERED, note.as_deref());
        Ok(true)
    }

    fn is_placed(&self, record: &Record) -> Result<bool, Problem> {
        let Some(key) = self.key else {
            return Ok(
                matches!(record.state(), State::Refunding | State::Refunded) && !can_begin(record)
            );
        };
        let Some(first) = self.find_in(record) else { return Ok(false) };
        if self.amount.as_ref().map_or(first.is_final, |amount| *amount == first.amount.0) {
            return Ok(true);
        }
        Err(conflict(format!("the key {key:?} was used for a refund of {}", first.amount.0)))
    }
}

/// Returns the part's share of the charge, if the part can go back.
fn check_part(record: &Record, part: &Money, left: &Money) -> Result<Money, Problem> {
    if part.currency() != left.currency() || part.subunits() == Amount::ZERO {
        let detail = format!("a refund of this payment is more than 0 {}", left.currency());
        return Err(Problem::unreadable(detail));
    }
    if part > left {
        let detail = format!("{part} is more than the {} that is left", tidy(left.clone()));
        return Err(Problem::refused("refund_too_large", detail));
    }
    if record.progress.receipt.is_none() {
        return Err(conflict("the payment has no receipt yet, so it can only be refunded whole"));
    }
    if record.progress.refunds.len() >= MAX_PARTS {
        return Err(conflict(format!(
            "after {MAX_PARTS} parts, only all that is left can go back"
        )));
    }
    let share = record.transfer.amount().checked_sub(part).and(share_of_charge(record, part));
    share.ok_or_else(|| Problem::unreadable(format!("{part} is too fine a part of this payment")))
}
