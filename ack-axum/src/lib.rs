//! Agent Commerce Kit for Axum: verified agents and paid routes, as layers and extractors.
//!
//! This crate has all of `ack-tower`, so it is the only one that an Axum service needs.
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
//! let agent = Agent::open("https://api.example.com", &folder)?;
//! let price = Price::new("0.05 USD", "did:web:receipts.example.com")?;
//! let app: Router = Router::new()
//!     .route("/report", get(report).route_layer(AckPayLayer::new(&agent, price)))
//!     .layer(AckIdLayer::new(&agent, Trust::issuers(["did:web:id.example.com"])?))
//!     .merge(ack_axum::well_known(&agent));
//! # Ok::<(), ack_axum::BoxError>(())
//! ```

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
