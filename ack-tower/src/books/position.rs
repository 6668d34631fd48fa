//! The order of entries.

use std::fmt;
use std::str::FromStr;

use crate::proto::Timestamp;
use crate::proto::error::{Error, quoted};

/// Where an entry stands: by its time, and within one second by the number that the books gave it.
///
/// It prints and parses, so it can be the cursor of a paged answer.
///
/// ```
/// # use ack_tower::books::Position;
/// assert_eq!("1800000000-17".parse::<Position>()?.number(), 17);
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    time: Timestamp,
    number: u64,
}

impl Position {
    pub(super) fn new(time: Timestamp, number: u64) -> Self {
        Self { time, number }
    }

    /// The entry's time.
    pub fn time(self) -> Timestamp {
        self.time
    }

    /// The entry's number.
    pub fn number(self) -> u64 {
        self.number
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.time.unix(), self.number)
    }
}

impl FromStr for Position {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let read = || {
            let (time, number) = text.split_once('-')?;
            Some(Self::new(Timestamp::from_unix(time.parse().ok()?), number.parse().ok()?))
        };
        read().ok_or_else(|| Error::invalid(format!("{} is no place in the books", quoted(text))))
    }
}
