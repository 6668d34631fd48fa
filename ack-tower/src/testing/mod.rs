//! Tests guarded handlers with no network and a clock that can be moved.
//!
//! Start from [`TestKit`]. It runs the real protocol, so a test passes through every check that a
//! caller's request would.

mod clock;
mod kit;
mod stand_ins;

pub use clock::TestClock;
pub use kit::TestKit;
