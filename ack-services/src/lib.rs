//! The services that stand between buyers and sellers in the Agent Commerce Kit, as Axum routers.
//!
//! In the Agent Commerce Kit (ACK), programs that are called agents prove who they are and pay each
//! other for requests. To sell or to buy, you need only `ack-axum`. This crate is for whoever runs
//! the services on which they rely, and it is what `ack serve` runs.
//!
//! | Service | Does |
//! |---|---|
//! | [`PaymentService`] | Moves a buyer's money to a seller, over a [`rail`] |
//! | [`ReceiptService`] | Signs that a seller's price has been paid |
//! | [`IdentityProvider`] | Signs that an agent belongs to an owner |
//! | [`policy::PolicyService`] | Decides by Rego policies what agents may do |
//!
//! They run alone or in one process, and keep their state in a [`Database`]. [`Services`] builds
//! any of them from [`Settings`]. Owners and account holders call them through [`identity`] and
//! [`account`].
//!
//! # Example
//!
//! This starts the services on a local port with play money, and has an agent pay an invoice there.
//!
//! ```
//! use ack_axum::Agent;
//! use ack_axum::client::{Budget, Client};
//! use ack_axum::proto::{Did, Money, PaymentOption, PaymentRequest};
//! use ack_services::{Database, Operator, Services, Settings};
//! # use ack_axum::proto::{Algorithm, PrivateKey};
//!
//! # #[tokio::main] async fn main() -> Result<(), ack_axum::BoxError> {
//! # let new_key = || PrivateKey::generate(Algorithm::EdDsa);
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
//! let origin = format!("http://{}", listener.local_addr()?);
//! let service = Agent::builder(new_key()?).origin(&origin).allow_loopback().build()?;
//! let settings = Settings::dev(Operator::new("me", Operator::generate_key()?))?;
//! let services = Services::open(&service, &Database::temporary().await?, settings).await?;
//! let app = services.router().merge(ack_axum::well_known(&service));
//! tokio::spawn(async move { axum::serve(listener, app).await });
//!
//! let buyer = Agent::builder(new_key()?).allow_loopback().build()?;
//! let client = Client::builder(&buyer).wallet(&origin, Budget::per_day("5 USD")?).build()?;
//! let shop: Did = "did:web:shop.example.com".parse()?;
//! let option = PaymentOption::new("usd", "4 USD".parse()?, shop.as_str())?;
//! client.pay_invoice(&PaymentRequest::new("payment-1", [option])?.with_reference("INV-7")).await?;
//!
//! let takings = services.ledger().unwrap().balances(&shop).await?;
//! assert_eq!(takings, ["4 USD".parse::<Money>()?]);
//! services.shut_down().await;
//! # Ok(()) }
//! ```
//!
//! # Features
//!
//! Neither is on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `evm` | `rail::Evm`, which pays in tokens such as USDC on a blockchain, and an x402 facilitator, which [`Services`] builds from its settings |
//! | `stripe` | `rail::Stripe`, which charges saved cards |
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod account;
mod call;
mod conflicts;
mod database;
mod digest;
mod error;
#[cfg(feature = "evm")]
mod facilitator;
mod guesses;
pub mod identity;
mod key_use;
mod money;
mod network;
mod operator;
pub mod payment;
mod period;
pub mod policy;
mod problem;
pub mod rail;
mod receipt;
mod register;
mod roster;
mod secret;
mod services;
mod settings;
#[doc(hidden)]
pub mod state;
mod typed;

pub use database::Database;
pub use error::{Error, ErrorKind};
pub use identity::IdentityProvider;
pub use key_use::KeyUse;
#[doc(hidden)]
pub use network::NetworkSettings;
pub use payment::PaymentService;
pub use payment::operators::Operator;
pub use receipt::ReceiptService;
pub use secret::Secret;
pub use services::Services;
pub use settings::Settings;
