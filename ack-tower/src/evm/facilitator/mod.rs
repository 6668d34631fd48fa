//! Talks to a facilitator: the service that puts x402 and MPP payments on the chain for a seller.
//!
//! A facilitator checks a buyer's signed authorization at `/verify`, and cashes it at `/settle`. A
//! seller only names one, as a [`Facilitator`], and the payment layer makes the calls. The other
//! types are the messages of those calls, for a program that is itself a facilitator.
//!
//! Needs the feature `evm`.
//!
//! ```
//! use ack_tower::evm::{Chain, Facilitator};
//!
//! let hosted = Facilitator::new("https://facilitator.example.com")?.header("x-api-key", "secret")?;
//! let payee = Chain::base().usdc().pay_to("0x71C7656EC7ab88b098defB751B7401B5f6d8976F")?;
//! let terms = payee.settled_by(hosted);
//!
//! // It is sent payments and your API key, so a public one must use HTTPS.
//! assert!(Facilitator::new("http://facilitator.example.com").is_err());
//! # Ok::<(), ack_tower::Error>(())
//! ```

mod cdp;
mod client;
mod messages;

pub use client::Facilitator;
pub use messages::{Request, Settlement, Verdict, supported};
