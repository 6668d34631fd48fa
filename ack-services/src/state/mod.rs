//! A database as a whole: whose it is, copying it, and going on from a copy.
//!
//! This module serves the `ack` command, and is no part of the stable API.

mod contents;
mod recovery;
mod stamp;

pub use contents::{Contents, file_of, find};
pub use recovery::{Lost, Recovery, carry_over, distrust, last_issued, renumber, revoke_lost};
pub use stamp::Stamp;
