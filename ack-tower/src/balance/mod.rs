//! Charges each call for what it used, such as a model's tokens.
//!
//! The cost of such a call is known only afterwards, so the caller pays in advance. Its payment, a
//! top-up, fills a balance that it has with this seller. Before each call [`AckMeterLayer`]
//! reserves the most that the call can cost, its ceiling. The handler reports what it used to a
//! [`Meter`], and the [`Rate`] turns that into the charge. [`Balances`] lets the seller read what
//! is left.
//!
//! # Example
//!
//! The test kit, from the feature `testing`, supplies the agents and play money.
//!
#![cfg_attr(feature = "testing", doc = "```")]
#![cfg_attr(not(feature = "testing"), doc = "```ignore")]
//! use ack_tower::proto::Money;
//! use ack_tower::testing::TestKit;
//! use ack_tower::{AckIdLayer, AckMeterLayer, Body, Meter, Rate, Refusal};
//! use http::{Request, Response};
//!
//! async fn complete(request: Request<Body>) -> Result<Response<Body>, Refusal> {
//!     Meter::from_extensions(request.extensions())?.add(3);
//!     Ok(Response::new(Body::from("three short words")))
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), ack_tower::BoxError> {
//! let kit = TestKit::new().await?;
//! // A word costs a cent, a call uses at most 50, and callers prepay a dollar at a time.
//! let rate = Rate::per(1, "word", "0.01 USD")?.at_most(50).top_up("1.00 USD", kit.issuer().did())?;
//! let app = tower::ServiceBuilder::new()
//!     .layer(AckIdLayer::new(kit.server(), kit.trust()))
//!     .layer(AckMeterLayer::new(kit.server(), rate)?)
//!     .service_fn(complete);
//!
//! // The client pays the first top-up by itself.
//! let (client, url) = (kit.client(app)?, kit.url("/complete"));
//! assert_eq!(client.post(&url).send().await?.text().await?, "three short words");
//!
//! let statement = client.post(&url).statement().await?;
//! assert_eq!(statement.balance(), "0.97 USD".parse::<Money>()?);
//! # Ok(()) }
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
