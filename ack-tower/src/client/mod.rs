//! The buyer's side: an HTTP client that signs its requests, and pays for them within a budget.
//!
//! When a seller answers `402 Payment Required`, a [`Client`] checks the seller's signed price
//! against its [`Budget`], has a [`Wallet`] pay it, and repeats the request with the receipt. Each
//! step is stored first, so a call that is interrupted and made again goes on with the same
//! payment.
//!
//! The usual wallet is a payment service, which [`ClientBuilder::wallet`] names. [`Client::a2a`]
//! talks to agents over the Agent2Agent protocol (A2A). [`SignLayer`] and [`PayLayer`] are the
//! client's parts, for any Tower client.
//!
//! # Example
//!
//! Here the seller is in memory, and the test kit, from the feature `testing`, supplies the agents
//! and a wallet of play money. [`Client`] shows a call over the network.
//!
#![cfg_attr(feature = "testing", doc = "```")]
#![cfg_attr(not(feature = "testing"), doc = "```ignore")]
//! use ack_tower::client::{Budget, Client, ClientErrorKind};
//! use ack_tower::testing::TestKit;
//! # use ack_tower::{AckIdLayer, AckPayLayer};
//! # async fn report(_: http::Request<ack_tower::Body>) -> Result<http::Response<ack_tower::Body>, ack_tower::Refusal> {
//! #     Ok(http::Response::new(ack_tower::Body::from("the report")))
//! # }
//!
//! # #[tokio::main] async fn main() -> Result<(), ack_tower::BoxError> {
//! let kit = TestKit::new().await?;
//! # let seller = tower::ServiceBuilder::new()
//! #     .layer(AckIdLayer::new(kit.server(), kit.trust()))
//! #     .layer(AckPayLayer::new(kit.server(), kit.price("0.05 USD")?))
//! #     .service_fn(report);
//! let client = Client::builder(kit.caller())
//!     .custom_wallet(kit.wallet(), Budget::per_day("0.08 USD")?)
//!     .transport(seller)
//!     .build()?;
//!
//! let response = client.get(kit.url("/report")).send().await?;
//! assert_eq!(response.purchase().unwrap().amount().to_string(), "0.05 USD");
//! assert_eq!(response.text().await?, "the report");
//!
//! // Another five cents would pass the day's limit, so nothing is paid.
//! let error = client.get(kit.url("/another-report")).send().await.unwrap_err();
//! assert_eq!(error.kind(), ClientErrorKind::OverBudget);
//! # Ok(()) }
//! ```

mod a2a;
mod builder;
mod error;
mod fate;
mod handle;
mod marks;
mod pay;
mod purchase;
mod reading;
mod redirects;
mod request;
mod response;
mod server;
mod sign;
mod transport;

pub use a2a::{Answer, Connect, Conversation, Event, EventStream};
pub use builder::ClientBuilder;
pub use error::{ClientError, ClientErrorKind};
pub use handle::Client;
pub use marks::PayAgain;
pub use pay::{Budget, Pay, PayLayer, RemoteWallet, purchase_count, purchases};
pub use purchase::Purchase;
pub use request::RequestBuilder;
pub use response::Response;
pub use server::ExpectedServer;
pub use sign::{Sign, SignLayer};
pub use transport::{Next, ResponseFuture};

pub use crate::ways::ack::wallet::Wallet;
#[cfg(any(feature = "x402", feature = "mpp"))]
pub use crate::ways::eip3009::wallet::EvmWallet;
pub use crate::ways::order::{Order, PayError};
