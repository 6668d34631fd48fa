//! A clock for tests.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::proto::{Clock, SystemClock, Timestamp};

/// A clock that stands still until it is moved. Its clones move with it.
///
/// Needs the feature `testing`.
///
/// ```
/// # use std::time::Duration;
/// # use ack_tower::{proto::Clock, testing::TestClock};
/// let clock = TestClock::new();
/// let start = clock.now();
/// clock.advance(Duration::from_secs(90));
/// assert_eq!(clock.now().since(start).as_secs(), 90);
/// ```
#[derive(Debug, Clone)]
pub struct TestClock(Arc<AtomicU64>);

impl TestClock {
    /// A clock that shows the present time.
    pub fn new() -> Self {
        Self::at(SystemClock.now())
    }

    /// A clock that shows this time.
    pub fn at(time: Timestamp) -> Self {
        Self(Arc::new(time.unix().into()))
    }

    /// Moves the clock forward, by whole seconds.
    pub fn advance(&self, span: Duration) {
        self.0.fetch_add(span.as_secs().min(Timestamp::MAX.unix()), Ordering::Relaxed);
    }
}

impl Default for TestClock {
    fn default() -> Self {
        Self::new()
    }
}

impl Clock for TestClock {
    fn now(&self) -> Timestamp {
        Timestamp::from_unix(self.0.load(Ordering::Relaxed))
    }
}
