//! Tests guarded handlers with no network and a clock that can be moved.

mod clock;

pub use clock::TestClock;
