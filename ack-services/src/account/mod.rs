//! Lets those who have money or agents at a service look after them.
//!
//! An account is the prepaid money that a DID has in a payment service's ledger. Through an
//! [`Account`], its holder reads the balance and statements, and asks for a [`Payout`] to its bank.
//! An owner also lists its agents there, and stops them. [`AccountService`] answers these calls,
//! and [`Services`](crate::Services) includes it.
//!
//! # Example
//!
//! ```
//! use ack_axum::proto::Money;
//! use ack_services::account::{Account, PayoutState};
//! # use ack_axum::Agent;
//! # use ack_services::{Database, Operator, Services, Settings};
//! # use ack_axum::proto::{Algorithm, PrivateKey};
//!
//! # #[tokio::main] async fn main() -> Result<(), ack_axum::BoxError> {
//! # let new_key = || PrivateKey::generate(Algorithm::EdDsa);
//! # let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
//! # let origin = format!("http://{}", listener.local_addr()?);
//! # let service = Agent::builder(new_key()?).origin(&origin).allow_loopback().build()?;
//! # let shop = Agent::builder(new_key()?).allow_loopback().build()?;
//! # let settings = Settings::dev(Operator::new("me", Operator::generate_key()?))?;
//! # let services = Services::open(&service, &Database::temporary().await?, settings).await?;
//! # let app = services.router().merge(ack_axum::well_known(&service));
//! # tokio::spawn(async move { axum::serve(listener, app).await });
//! # services.ledger().unwrap().deposit("opening", shop.did(), &"20 USD".parse()?).await?;
//! // The agent `shop` has 20 USD at `service`.
//! let account = Account::new(&shop, service.did())?;
//! let payout = account.ask_payout("2027-01", &"5 USD".parse()?, "our account at the bank").await?;
//!
//! // The money leaves the balance at once, and waits for an operator to send it.
//! assert_eq!(payout.state(), PayoutState::Waiting);
//! assert_eq!(account.balances().await?, ["15 USD".parse::<Money>()?]);
//! # services.shut_down().await;
//! # Ok(()) }
//! ```

mod agents;
mod client;
mod routes;
mod service;
mod views;

pub use client::Account;
pub use service::AccountService;
pub use views::{OwnedAgent, Stopped};

pub use crate::rail::ledger::{Payout, PayoutState, Statement};
pub use crate::roster::Standing;
