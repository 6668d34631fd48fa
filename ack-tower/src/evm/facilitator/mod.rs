//! The service that checks authorizations and puts them on the chain, by x402's `/verify` and
//! `/settle`.
//!
//! A seller calls one through [`Facilitator`]. The other types are its messages, for a program
//! that is one.
//!
//! ```
//! use ack_tower::evm::Facilitator;
//!
//! let hosted = Facilitator::new("https://facilitator.example.com")?.header("x-api-key", "secret")?;
//! # Ok::<(), ack_tower::Error>(())
//! ```

mod cdp;
mod client;
mod messages;

pub use client::Facilitator;
pub use messages::{Request, Settlement, Verdict, supported};
