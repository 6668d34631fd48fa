//! Points in time, and where they come from.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::error::{Error, quoted};

/// A point in time, in whole seconds since 1970. It prints and parses as RFC 3339.
///
/// ```
/// # use ack_tower::proto::Timestamp;
/// let noon: Timestamp = "2027-01-01T13:00:00+01:00".parse()?;
/// assert_eq!(noon.to_string(), "2027-01-01T12:00:00Z");
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(u64);

impl Timestamp {
    /// The last time that can be written, late in the year 9999. Arithmetic stops here.
    pub const MAX: Self = Self(253_402_207_200);

    /// The time that lies this many seconds after 1970.
    pub const fn from_unix(seconds: u64) -> Self {
        if seconds < Self::MAX.0 { Self(seconds) } else { Self::MAX }
    }

    /// Seconds since 1970.
    pub const fn unix(self) -> u64 {
        self.0
    }

    /// How long after `earlier` this is, or zero.
    pub const fn since(self, earlier: Self) -> Duration {
        Duration::from_secs(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self::from_unix(self.0.saturating_add(span.as_secs()))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(span.as_secs()))
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self::from_unix(time.duration_since(UNIX_EPOCH).map_or(0, |span| span.as_secs()))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = i64::try_from(self.0).ok().and_then(|s| jiff::Timestamp::from_second(s).ok());
        time.unwrap_or(jiff::Timestamp::MAX).fmt(f)
    }
}

impl FromStr for Timestamp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let time: jiff::Timestamp = text.parse().map_err(|_| {
            Error::invalid(format!("{} is not a time such as 2027-01-01T12:00:00Z", quoted(text)))
        })?;
        Ok(Self::from_unix(u64::try_from(time.as_second()).unwrap_or(0)))
    }
}

/// Tells the time. Every expiry is judged by the agent's clock, so a test can move it.
///
/// ```
/// # use ack_tower::proto::{Clock, Timestamp};
/// struct Stopped(Timestamp);
///
/// impl Clock for Stopped {
///     fn now(&self) -> Timestamp {
///         self.0
///     }
/// }
/// ```
pub trait Clock: Send + Sync + 'static {
    /// The present time.
    fn now(&self) -> Timestamp;
}

impl<C: Clock + ?Sized> Clock for Arc<C> {
    fn now(&self) -> Timestamp {
        (**self).now()
    }
}

/// The operating system's clock.
///
/// ```
/// # use ack_tower::proto::{Clock, SystemClock};
/// println!("it is {}", SystemClock::default().now());
/// ```
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        SystemTime::now().into()
    }
}
