//! Spans of time, as people and programs ask for them.

use ack_axum::books::export::{end_of, start_of};
use ack_axum::proto::Timestamp;

use crate::Error;

pub(crate) const DAY: u64 = 86_400;

/// From `start` up to, and not including, `end`. Both are Unix seconds.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Period {
    pub(crate) start: u64,
    pub(crate) end: u64,
}

impl Period {
    pub(crate) const ALWAYS: Self = Self { start: 0, end: Timestamp::MAX.unix() + DAY };

    /// Each bound is empty, a month or day in UTC, or an RFC 3339 time. A month or day at either
    /// end is included.
    pub(crate) fn read(from: &str, to: &str) -> Result<Self, Error> {
        let bound = |name, text: &str, read: fn(&str) -> Result<Timestamp, ack_axum::Error>| {
            let time = Some(text.trim()).filter(|text| !text.is_empty()).map(read).transpose();
            time.map_err(|error| Error::from(error).at(name))
        };
        let start = bound("from", from, start_of)?.map_or(Self::ALWAYS.start, Timestamp::unix);
        let end = bound("to", to, end_of)?.map_or(Self::ALWAYS.end, Timestamp::unix);
        if start >= end {
            return Err(Error::invalid("the period is empty: \"from\" comes after \"to\""));
        }
        Ok(Self { start, end })
    }
}

/// The day in UTC, as `2027-01-31`.
pub(crate) fn date(seconds: u64) -> String {
    Timestamp::from_unix(seconds).to_string().chars().take(10).collect()
}
