//! The days whose totals an operator asks for.

use serde::Deserialize;

use crate::Error;
use crate::payment::PaymentService;
use crate::payment::daily_totals::{self, DailyTotal};
use crate::period::{DAY, Period};

const USUAL_DAYS: u64 = 30;
const MOST_DAYS: u64 = 366;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct TotalsQuery {
    from: String,
    to: String,
}

pub(super) struct Totals {
    /// Whole days, and at least one.
    pub(super) period: Period,
    pub(super) days: Vec<DailyTotal>,
}

impl Totals {
    /// The period ends today and has 30 days, unless the query says otherwise.
    pub(super) async fn read(service: &PaymentService, query: &TotalsQuery) -> Result<Self, Error> {
        let asked = Period::read(&query.from, &query.to)?;
        let now = service.0.agent.now().unix();
        let end = if query.to.trim().is_empty() { now.max(asked.start) + 1 } else { asked.end };
        let end = end.next_multiple_of(DAY);
        let start = match query.from.trim() {
            "" => end.saturating_sub(USUAL_DAYS * DAY),
            _ => asked.start / DAY * DAY,
        };
        if end - start > MOST_DAYS * DAY {
            return Err(Error::invalid(format!(
                "totals are for at most {MOST_DAYS} days at a time"
            )));
        }
        let period = Period { start, end };
        Ok(Self { period, days: daily_totals::read(service.database(), period).await? })
    }
}
