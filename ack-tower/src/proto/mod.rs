//! The values that travel between agents. Nothing here does I/O.

pub(crate) mod did;
pub(crate) mod error;
pub(crate) mod money;
pub(crate) mod random;
pub(crate) mod time;

pub use did::Did;
pub use money::{Amount, Money};
pub use time::{Clock, SystemClock, Timestamp};
