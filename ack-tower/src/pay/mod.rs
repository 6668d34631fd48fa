//! Selling: a 402 with the price, and a payment that is good for what it bought, exactly once.
//!
//! ```
//! # use ack_tower::{AckPayLayer, Agent, Price};
//! # let folder = tempfile::tempdir()?;
//! let agent = Agent::open("https://api.example.com", &folder)?;
//! let layer = AckPayLayer::new(&agent, Price::new("0.05 USD", "did:web:receipts.example.com")?);
//! # Ok::<(), ack_tower::BoxError>(())
//! ```

mod admission;
pub(crate) mod checkout;
mod customers;
mod delivery;
mod journal;
pub(crate) mod kept;
pub(crate) mod layer;
mod paid;
mod price;
mod request;
mod sale;
mod sent;
mod settlement;
mod sweep;
#[cfg(any(feature = "x402", feature = "mpp"))]
mod tokens;
pub(crate) mod top_up;
mod verified;

pub use crate::gate::served::Charge;
pub(crate) use journal::Credit;
pub use layer::{AckPay, AckPayLayer};
pub use paid::PaidReceipt;
pub(crate) use paid::Priced;
pub use price::Price;
pub use request::PriceRequest;
#[cfg(feature = "x402")]
pub use {crate::ways::x402::listing::Listing, tokens::catalog};
