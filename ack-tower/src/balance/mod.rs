//! Selling by the unit: a caller tops a balance up once, and each call is charged what it used.
//!
//! ```
//! # use ack_tower::{AckMeterLayer, Agent, Meter, Rate};
//! async fn complete(meter: Meter, prompt: String) -> String {
//!     let answer = format!("You said: {prompt}");
//!     meter.add(answer.split_whitespace().count() as u64);
//!     answer
//! }
//!
//! # let folder = tempfile::tempdir()?;
//! let agent = Agent::open("https://api.example.com", &folder)?;
//! let rate = Rate::per(1_000_000, "token", "0.60 USD")?
//!     .at_most(8_000)
//!     .top_up("1.00 USD", "did:web:receipts.example.com")?;
//! let layer = AckMeterLayer::new(&agent, rate)?;
//! # Ok::<(), ack_tower::BoxError>(())
//! ```

mod account;
mod admission;
mod balances;
mod ceilings;
mod charging;
mod customers;
mod delivery;
mod keyed;
mod layer;
mod meter;
mod rate;
mod reservation;
mod shortfall;
mod stream;

pub use balances::Balances;
pub use layer::{AckMeter, AckMeterLayer};
pub use meter::{Meter, OpenMeter};
pub use rate::Rate;
