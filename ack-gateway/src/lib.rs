//! Lets programs in any language sell and buy requests, through a proxy and a local wallet.
//!
//! In the Agent Commerce Kit (ACK), a buyer signs its request, and the seller answers
//! `402 Payment Required` with a signed price. The buyer pays that through a payment service, and
//! repeats its request with the receipt. This crate does those steps for programs that know nothing
//! of them.
//!
//! [`Proxy`] stands in front of a seller's HTTP server, and forwards a priced request only once it
//! is paid for. It is what `ack proxy` runs. [`LocalWallet`] stands beside a buyer, and signs and
//! pays for its requests within a budget. It is what `ack wallet` runs.
//!
//! They add no rules to those of `ack-axum`: they read settings, and put its layers and its client
//! behind a socket. Depend on this crate to run them inside a program of your own. It has no
//! features.
//!
//! # Example
//!
//! This puts a price on one path of the server at `upstream`.
//!
//! ```
//! use ack_axum::{Agent, client::Client};
//! use ack_gateway::{Proxy, ProxySettings};
//! use tokio::net::TcpListener;
//! # use ack_axum::proto::{Algorithm, PrivateKey};
//!
//! # #[tokio::main] async fn main() -> Result<(), ack_axum::BoxError> {
//! # let (folder, server) = (tempfile::tempdir()?, TcpListener::bind("127.0.0.1:0").await?);
//! # let (key_folder, upstream) = (folder.path().join("agent").display().to_string(), server.local_addr()?);
//! # let key = PrivateKey::generate(Algorithm::EdDsa)?;
//! let listener = TcpListener::bind("127.0.0.1:0").await?;
//! let origin = format!("http://{}", listener.local_addr()?);
//! let settings = ProxySettings::parse(&format!(
//!     "origin = '{origin}'
//!      agent = '{key_folder}'
//!      upstream = 'http://{upstream}'
//!      trust = 'any'
//!      receipt_issuer = 'did:web:receipts.example.com'
//!
//!      [[route]]
//!      path = '/report'
//!      price = '0.05 USD'"
//! ))?;
//! let proxy = Proxy::open(&settings).await?;
//! tokio::spawn(proxy.serve(listener, std::future::pending::<()>()));
//!
//! // A caller that signs and has no wallet gets the price, and never reaches the server.
//! let caller = Agent::builder(key).allow_loopback().build()?;
//! let response = Client::new(&caller).get(format!("{origin}/report")).send().await?;
//! assert_eq!(response.status(), 402);
//! # Ok(()) }
//! ```
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod base_url;
mod headers;
mod proxy;
mod wallet;

pub use proxy::{Proxy, ProxySettings, SettingsError};
pub use wallet::{LocalWallet, WalletEndpoint};
