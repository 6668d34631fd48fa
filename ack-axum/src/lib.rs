//! Axum layers and extractors that tell a handler which program is calling, and charge it for
//! requests.
//!
//! The Agent Commerce Kit (ACK) is two open protocols. With ACK-ID a program proves who it is and
//! who owns it, and with ACK-Pay it pays for a request. Each party is an [`Agent`]: a key pair, and
//! a name for it that is called a DID, such as `did:web:api.example.com`.
//!
//! A buyer signs its request, and the seller answers `402 Payment Required` with a signed price,
//! the quote. The buyer has a payment service pay the quote, gets a signed receipt, and repeats its
//! request with that. It needs no account with the seller.
//!
//! This crate has all of `ack-tower`, so it is the only one that an Axum service needs.
//!
//! # Selling a route
//!
//! [`AckIdLayer`] checks the caller, and [`AckPayLayer`] that it has paid. The handler runs only
//! after both, and can take what they found as arguments.
//!
//! ```
//! use ack_axum::{AckIdLayer, AckPayLayer, Agent, PaidReceipt, Price, Trust, VerifiedPeer};
//! use axum::{Router, routing::get};
//!
//! async fn report(peer: VerifiedPeer, paid: PaidReceipt) -> String {
//!     format!("{} paid {}", peer.did(), paid.amount())
//! }
//!
//! # let folder = tempfile::tempdir()?;
//! // The server's public URL, and the folder in which its key is made and kept.
//! let agent = Agent::open("https://api.example.com", &folder)?;
//! // The amount, and the receipt service whose word you take that it was paid.
//! let price = Price::new("0.05 USD", "did:web:receipts.example.com")?;
//! let app: Router = Router::new()
//!     .route("/report", get(report).route_layer(AckPayLayer::new(&agent, price)))
//!     // Serves callers for whom this identity provider vouches.
//!     .layer(AckIdLayer::new(&agent, Trust::issuers(["did:web:id.example.com"])?))
//!     // Publishes the server's public key, with which buyers check its quotes.
//!     .merge(ack_axum::well_known(&agent));
//! # Ok::<(), ack_axum::BoxError>(())
//! ```
//!
//! # Buying from it in a test
//!
//! The test kit, from the feature `testing`, calls a router in memory and pays with play money.
//!
#![cfg_attr(feature = "testing", doc = "```")]
#![cfg_attr(not(feature = "testing"), doc = "```ignore")]
//! use ack_axum::testing::TestKit;
//! use ack_axum::{AckIdLayer, AckPayLayer, PaidReceipt};
//! use axum::{Router, routing::get};
//!
//! async fn report(paid: PaidReceipt) -> String {
//!     format!("thanks for {}", paid.amount())
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), ack_axum::BoxError> {
//! let kit = TestKit::new().await?;
//! let pay = AckPayLayer::new(kit.server(), kit.price("0.05 USD")?);
//! let app: Router = Router::new()
//!     .route("/report", get(report).route_layer(pay))
//!     .layer(AckIdLayer::new(kit.server(), kit.trust()));
//!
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
//! | Be found by agents that speak the Agent2Agent protocol (A2A) | [`AgentCard`] |
//! | Learn that an invoice has been paid | [`Callback`] |
//!
//! # Features
//!
//! None is on by default. The feature `axum` of `ack-tower` is always on.
//!
//! | Feature | Adds |
//! |---|---|
//! | `serve` | `serve`, which is like `axum::serve` with limits on idle and slow connections |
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

mod agent_card;
mod callback;
mod invoice;
#[cfg(feature = "serve")]
mod serve;
#[cfg(feature = "serve")]
#[doc(hidden)]
pub mod server;
mod well_known;

pub use ack_tower::*;
pub use agent_card::AgentCard;
pub use callback::Callback;
pub use invoice::Due;
#[cfg(feature = "serve")]
pub use serve::{Serve, serve};
pub use well_known::{key_directory, well_known};
