//! Taking a payment from one step to the next.
//!
//! A step is stored before its work is done, the work is safe to repeat, and the result counts
//! only if the payment is still at that step. So a crash or a second instance changes nothing.

use std::time::Duration;

use ack_axum::proto::{Timestamp, Token};
use ack_axum::resolve::{FetchError, FetchErrorKind};
use serde_json::json;

use super::action::APPROVED;
use super::compliance::Verdict;
use super::processor::Processor;
use super::record::{Failure, Record, RefundOutcome};
use super::step::Step;
use super::view::Payment;
use super::{refund, shortfall};
use crate::Error;
use crate::rail::{Outcome, Rail};
use crate::roster::halt::Halt;

const STEP_TIMEOUT: Duration = Duration::from_secs(60);
/// With the waits below, about a day.
const CALLBACK_ATTEMPTS: u32 = 36;
/// With the waits below, about ten minutes.
const PATIENCE: u32 = 25;

/// What the work of a step found.
pub(super) enum StepResult {
    Verdict(Verdict),
    /// With the network's name for the settlement.
    Settled(String),
    Unsettled,
    /// The money did not move, and never will.
    Refused(Failure),
    Receipt(Token),
    Notified,
    /// The callback's URL is one that is never posted to.
    Unreachable(String),
    Revoked,
    Nothing,
}

impl StepResult {
    async fn of(outcome: Outcome, rail: &dyn Rail, record: &Record) -> Self {
        match outcome {
            Outcome::Settled(settlement) => Self::Settled(settlement),
            Outcome::Pending => Self::Unsettled,
            Outcome::Declined(reason) => Self::Refused(Failure::declined(&reason)),
            Outcome::InsufficientFunds => Self::Refused(Failure {
                code: "insufficient_funds".into(),
                detail: shortfall::explain(rail, record).await,
            }),
        }
    }
}

impl Processor {
    /// Works on a payment that the caller has claimed, until it has to wait.
    pub(super) async fn advance(&self, id: &str) -> Result<(), Error> {
        let mut record = self.table.get(id).await?;
        loop {
            let result = tokio::time::timeout(STEP_TIMEOUT, self.work(&record)).await;
            let result =
                result.unwrap_or_else(|_| Err(Error::unavailable("no answer within a minute")));
            if let Err(error) = &result {
                tracing::warn!(payment = id, step = ?record.step, %error, "a payment's step failed");
            }
            let (seen, mut goes_on) = (record, false);
            let change = |record: &mut Record| {
                let now = self.agent.now();
                if (record.step, record.progress.refunds_begun)
                    != (seen.step, seen.progress.refunds_begun)
                {
                    return Ok::<_, Error>(notice_late_charge(record, &result, now));
                }
                let wait = apply(record, result, now);
                // The payer is not kept waiting for the seller's callback.
                goes_on =
                    wait.is_none() && record.step.is_active() && record.step != Step::Notifying;
                Ok(Some(now + if goes_on { self.lease } else { wait.unwrap_or_default() }))
            };
            record = self.table.update(&seen, change).await?;
            if record.step != seen.step {
                tracing::info!(payment = id, step = ?record.step, "a payment moved on");
            }
            if !goes_on {
                self.wake.notify_one();
                return Ok(());
            }
        }
    }

    async fn work(&self, record: &Record) -> Result<StepResult, Error> {
        Ok(match record.step {
            Step::Screening if record.has_expired(self.agent.now()) => StepResult::Nothing,
            Step::Screening => StepResult::Verdict(self.review(&Payment(record.clone())).await?),
            Step::Charging => {
                let rail = self.rail(&record.rail)?;
                if record.has_expired(self.agent.now()) || record.progress.is_cut_off {
                    rail.abandon(&record.transfer).await?;
                }
                let outcome = rail.execute(&record.transfer_on(APPROVED)).await?;
                StepResult::of(outcome, rail, record).await
            }
            Step::Receipting => {
                StepResult::Receipt(self.issuers.of(record)?.issue(&self.agent, record).await?)
            }
            Step::Notifying => match self.notify(record).await {
                Ok(()) => StepResult::Notified,
                Err(error) if error.kind() == FetchErrorKind::NotAllowed => {
                    StepResult::Unreachable(error.to_string())
                }
                Err(error) => return Err(Error::unavailable(error.to_string())),
            },
            Step::Refunding => {
                let rail = self.rail(&record.rail)?;
                StepResult::of(refund::send(rail, record).await?, rail, record).await
            }
            Step::Revoking => self
                .issuers
                .of(record)?
                .revoke(&self.agent, record)
                .await
                .map(|()| StepResult::Revoked)?,
            _ => StepResult::Nothing,
        })
    }

    async fn notify(&self, record: &Record) -> Result<(), FetchError> {
        let url = record.request.callback.as_deref().unwrap_or_default();
        self.agent.fetcher().post(url, &json!({"receipt": record.progress.receipt})).await
    }

    /// The strictest of all verdicts.
    pub(super) async fn review(&self, payment: &Payment) -> Result<Verdict, Error> {
        let mut strictest = Verdict::Allow;
        for check in &self.compliance {
            match check.review(payment).await? {
                Verdict::Allow => {}
                hold @ Verdict::Hold(_) => strictest = hold,
                deny @ Verdict::Deny(_) => return Ok(deny),
            }
        }
        Ok(strictest)
    }
}

/// Writes down what was found. Returns how long to wait if the step has to be taken again.
pub(super) fn apply(
    record: &mut Record,
    result: Result<StepResult, Error>,
    now: Timestamp,
) -> Option<Duration> {
    if matches!(record.step, Step::Screening | Step::Held) && record.has_expired(now) {
        record.reach(Step::Expired, now, "expired", None);
        return None;
    }
    match result {
        Err(error) => return retry(record, Some(error), now),
        Ok(StepResult::Nothing) => {}
        Ok(StepResult::Unsettled) => return retry(record, None, now),
        Ok(StepResult::Settled(settlement)) => apply_outcome(record, Ok(settlement), now),
        Ok(StepResult::Refused(failure)) => apply_outcome(record, Err(failure), now),
        Ok(StepResult::Verdict(Verdict::Allow)) => {
            record.reach(Step::Charging, now, "allowed", None)
        }
        Ok(StepResult::Verdict(Verdict::Hold(reason))) => {
            record.reach(Step::Held, now, "held", Some(&reason));
            record.progress.reason = Some(reason);
        }
        Ok(StepResult::Verdict(Verdict::Deny(reason))) => {
            record.reach(Step::Denied, now, "denied", Some(&reason));
            record.progress.reason = Some(reason);
        }
        Ok(StepResult::Receipt(receipt)) => {
            record.progress.receipt = Some(receipt.as_str().to_owned());
            record.reach(record.step_after_charge(), now, "receipt issued", None);
        }
        Ok(StepResult::Notified) => {
            record.progress.notified = true;
            record.reach(Step::Paid, now, "callback delivered", None);
        }
        Ok(StepResult::Unreachable(why)) => {
            record.reach(Step::Paid, now, "callback given up", Some(&why));
            record.progress.exception = Some(format!("notifying: {why}"));
        }
        Ok(StepResult::Revoked) => {
            record.progress.is_revoked = true;
            record.reach(Step::Refunded, now, "receipt revoked", None);
        }
    }
    None
}

fn apply_outcome(record: &mut Record, outcome: Result<String, Failure>, now: Timestamp) {
    match (record.step, outcome) {
        (Step::Charging, Ok(settlement)) => {
            record.reach(Step::Receipting, now, "charged", Some(&settlement));
            record.progress.settlement = Some(settlement);
        }
        (Step::Charging, Err(mut failure)) => {
            if record.progress.is_cut_off {
                failure = Halt::stopped(record.transfer.payer()).into();
            }
            record.reach(Step::Failed, now, "failed", Some(&failure.detail));
            record.progress.failure = Some(failure);
        }
        (_, Ok(settlement)) => {
            let is_final = refund::end(record, RefundOutcome::Done(settlement.clone()));
            let next = if is_final { Step::Revoking } else { record.step_after_charge() };
            record.reach(next, now, "money returned", Some(&settlement));
        }
        (_, Err(failure)) => {
            refund::end(record, RefundOutcome::Failed(failure.detail.clone()));
            record.reach(record.step_after_charge(), now, "refund failed", Some(&failure.detail));
            record.progress.exception = Some(format!("the refund failed: {}", failure.detail));
        }
    }
}

/// Waits of 1, 2, 4, ... seconds, up to a bound.
fn retry(record: &mut Record, error: Option<Error>, now: Timestamp) -> Option<Duration> {
    let attempts = record.progress.attempts.saturating_add(1);
    record.progress.attempts = attempts;
    let longest = match (record.step, &error) {
        (Step::Notifying, _) => 3600,
        (_, Some(_)) => 300,
        (_, None) => 30,
    };
    let is_slow = (attempts > PATIENCE).then(|| "the rail has not settled yet".to_owned());
    let problem = error.map(|error| error.to_string()).or(is_slow);
    let exception = problem.map(|problem| format!("{}: {problem}", record.step.name()));
    if record.step == Step::Notifying && attempts >= CALLBACK_ATTEMPTS {
        record.reach(Step::Paid, now, "callback given up", None);
    }
    record.progress.exception = exception;
    Some(Duration::from_secs(2_u64.saturating_pow(attempts - 1).min(longest)))
}

/// An operator wrote the payment off while the rail was charging it after all.
fn notice_late_charge(
    record: &mut Record,
    result: &Result<StepResult, Error>,
    now: Timestamp,
) -> Option<Timestamp> {
    let (Step::Failed, Ok(StepResult::Settled(settlement))) = (record.step, result) else {
        return None;
    };
    record.progress.exception = Some(format!("written off, but it settled as {settlement}"));
    Some(now)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_callback_backs_off_for_about_a_day_and_is_then_left_to_an_operator() {
        let (did, sum) = ("did:web:a.example", "1 USD");
        let record = json!({
            "step": "notifying", "rail": "ledger", "day_total": sum, "receipt_service": did,
            "transfer": {"id": "a", "payer": did, "recipient": did, "amount": sum, "charge": sum},
            "request": {"token": "", "issuer": did, "id": "a", "option_id": "a"},
            "created_at": 0, "expires_at": 0,
        });
        let (mut record, mut waits): (Record, _) =
            (serde_json::from_value(record).unwrap(), vec![]);
        while record.step == Step::Notifying && waits.len() < 100 {
            let wait = apply(&mut record, Err(Error::unavailable("down")), Timestamp::from_unix(0));
            waits.push(wait.unwrap().as_secs());
        }
        assert_eq!((&waits[..4], waits.iter().sum::<u64>() / 3600), (&[1, 2, 4, 8][..], 25));
        assert_eq!(
            (record.step, record.progress.exception),
            (Step::Paid, Some("notifying: down".into()))
        );
    }
}
