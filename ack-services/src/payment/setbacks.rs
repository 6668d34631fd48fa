//! What a rail learns after a transfer has settled: disputes, and refunds that failed late.

use std::sync::Arc;

use ack_axum::proto::Timestamp;

use super::processor::Processor;
use super::record::{Record, RefundOutcome, SERVICE};
use super::refund;
use super::step::Step;
use crate::rail::{Rail, Setback, SetbackKind};
use crate::{Error, ErrorKind};

impl Processor {
    pub(super) async fn read_setbacks(self: Arc<Self>) {
        for rail in &self.rails {
            if let Err(error) = self.store_setbacks(&**rail).await {
                tracing::warn!(rail = rail.name(), %error, "a rail's setbacks cannot be stored");
            }
        }
    }

    async fn store_setbacks(self: &Arc<Self>, rail: &dyn Rail) -> Result<(), Error> {
        for setback in rail.setbacks().await? {
            let id = setback.transfer().split('/').next().unwrap_or_default();
            let is_stored = match self.table.get(id).await {
                Ok(seen) if seen.rail == rail.name() => {
                    let record = self.change(&seen, |record, now| apply(record, &setback, now));
                    record.await?.progress.setbacks.iter().any(|id| id == setback.id())
                }
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => true,
            };
            if is_stored {
                rail.acknowledge(&setback).await?;
            }
        }
        Ok(())
    }
}

/// Returns whether the payment changed. One that is being worked on hears the news later, since
/// its next step would clear the exception.
fn apply(record: &mut Record, setback: &Setback, now: Timestamp) -> Result<bool, Error> {
    if record.step.is_active() || record.progress.setbacks.iter().any(|id| id == setback.id()) {
        return Ok(false);
    }
    let word = match setback.kind() {
        SetbackKind::RefundFailed => {
            let number = setback.transfer().rsplit('/').next().and_then(|n| n.parse().ok());
            if let Some(refund) = number.and_then(|number| refund::numbered(record, number)) {
                refund.outcome = RefundOutcome::Failed(setback.detail().to_owned());
            }
            "refund failed"
        }
        SetbackKind::Disputed => "disputed",
        SetbackKind::DisputeWon => "dispute won",
        SetbackKind::DisputeLost => {
            if refund::can_begin(record) {
                refund::begin_final(record)?;
                refund::end(record, RefundOutcome::Done(setback.id().to_owned()));
                record.enter(Step::Revoking);
            }
            "dispute lost"
        }
    };
    record.log(now, SERVICE, word, Some(setback.detail()));
    record.progress.exception = Some(setback.detail().to_owned());
    record.progress.setbacks.push(setback.id().to_owned());
    Ok(true)
}
