//! Tower middleware that tells a service which program is calling, and charges it for requests.
//!
//! The Agent Commerce Kit (ACK) is two open protocols. With ACK-ID a program proves who it is and
//! who owns it, and with ACK-Pay it pays for a request. Each party is an [`Agent`]: a key pair, and
//! a name for it that is called a DID, such as `did:web:api.example.com`.
//!
//! A buyer signs its request, and the seller answers `402 Payment Required` with a signed price,
//! the quote. The buyer has a payment service pay the quote, gets a signed receipt, and repeats its
//! request with that. It needs no account with the seller.
//!
//! [`AckIdLayer`] checks the caller, and [`AckPayLayer`] that it has paid, exactly once. With Axum,
//! depend on `ack-axum`, which has all of this crate.
//!
//! # Example
//!
//! This sells a report for five cents, and buys it. The test kit, from the feature `testing`,
//! supplies both agents and play money. A real seller gets its agent from [`Agent::open`] and its
//! price from [`Price::new`].
//!
#![cfg_attr(feature = "testing", doc = "```")]
#![cfg_attr(not(feature = "testing"), doc = "```ignore")]
//! use ack_tower::testing::TestKit;
//! use ack_tower::{AckIdLayer, AckPayLayer, Body, PaidReceipt, Refusal};
//! use http::{Request, Response};
//! use tower::ServiceBuilder;
//!
//! async fn report(request: Request<Body>) -> Result<Response<Body>, Refusal> {
//!     let paid = PaidReceipt::from_extensions(request.extensions())?;
//!     Ok(Response::new(Body::from(format!("thanks for {}", paid.amount()))))
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), ack_tower::BoxError> {
//! let kit = TestKit::new().await?;
//! let app = ServiceBuilder::new()
//!     .layer(AckIdLayer::new(kit.server(), kit.trust()))
//!     .layer(AckPayLayer::new(kit.server(), kit.price("0.05 USD")?))
//!     .service_fn(report);
//!
//! // The client signs, gets the quote, pays it, and asks again with the receipt.
//! let response = kit.client(app)?.get(kit.url("/report")).send().await?;
//! assert_eq!(response.text().await?, "thanks for 0.05 USD");
//! # Ok(()) }
//! ```
//!
//! # Where to go next
//!
//! | To | See |
//! |---|---|
//! | Know who is calling | [`id`] |
//! | Charge for each request, or sell a pass | [`pay`] |
//! | Charge for what a request used, such as a model's tokens | [`balance`] |
//! | Call other services, and pay within a budget | [`client`] |
//! | Serve only what an agent's owner has allowed | [`grant`] |
//! | Decide on each request by a rule of your own | [`policy`] |
//! | Keep a record of sales | [`books`] |
//! | Choose where spent receipts are remembered | [`store`] |
//! | Reach agents in a private network | [`resolve`] |
//! | Work with DIDs, keys, money and tokens | [`proto`] |
//!
//! # Features
//!
//! None is on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `axum` | [`VerifiedPeer`], [`PaidReceipt`] and the like as arguments of Axum handlers, with `Rejection`, and the path as it was sent in nested routers |
//! | `books` | `books::SqlBooks`, a seller's record in SQLite or PostgreSQL, and the module `sales`, for refunds |
//! | `redis` | `store::RedisStore`, for several servers that act as one agent |
//! | `x402` | Selling and buying for tokens such as USDC over the x402 protocol: `Price::or_x402`, `client::EvmWallet` |
//! | `mpp` | The same over the Machine Payments Protocol: `Price::or_mpp`, `client::EvmWallet` |
//! | `evm` | The module `evm`, for tokens on blockchains. `x402` and `mpp` each switch it on |
//! | `rego` | `policy::Rego`, for policies in the language Rego |
//! | `ironbook` | `policy::IronBookApi`, a client for the Iron Book policy service |
//! | `jsonwebtoken` | Conversions between this crate's keys and those of the `jsonwebtoken` crate |
//! | `decompression` | Reading answers that are compressed with br or zstd. gzip and deflate are always read |
//! | `testing` | The module `testing`, which calls your service in memory and pays with play money |
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod agent;
pub mod balance;
mod body;
pub mod books;
pub mod client;
mod coding;
#[cfg(feature = "evm")]
pub mod evm;
#[cfg(any(fuzzing, test))]
#[doc(hidden)]
pub mod fuzzing;
mod gate;
pub mod grant;
pub mod id;
#[doc(hidden)]
pub mod inspect;
mod limits;
pub mod pay;
pub mod policy;
pub mod proto;
pub mod resolve;
#[cfg(feature = "books")]
pub mod sales;
#[cfg(feature = "books")]
#[doc(hidden)]
pub mod sql;
pub mod store;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod ways;

/// The attribute for implementing this crate's traits.
pub use async_trait::async_trait;

pub use agent::{Agent, AgentBuilder, KeyFolder, VerifiedJwt};
pub use balance::{AckMeterLayer, Meter, Rate};
pub use body::Body;
#[cfg(feature = "axum")]
pub use gate::Rejection;
pub use gate::ResponseFuture;
pub use grant::{GrantLayer, VerifiedGrant};
pub use id::{AckIdLayer, Reply, Trust, VerifiedMessage, VerifiedPeer};
pub use limits::Limits;
pub use pay::{AckPayLayer, Charge, PaidReceipt, Price};
pub use proto::error::{BoxError, Error, ErrorKind};
pub use proto::refusal::{Code, Refusal};
