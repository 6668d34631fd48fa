//! The payment service, which moves a buyer's money to a seller and gets the receipt for it.
//!
//! A buyer orders the payment of a quote, which is a seller's signed price. The [`PaymentService`]
//! puts the order to its [`Compliance`] checks, such as [`Limits`]. These can deny it, or hold it
//! for the [`Action`] of a person, the operator. The service then moves the money over a
//! [rail](crate::rail), once however often it is asked, and answers with a receipt.
//!
//! With [`Allowances`], agents spend their owner's money up to limits. The owner follows that
//! through an [`OwnerAccount`].
//!
//! # Example
//!
//! ```
//! use ack_axum::client::{Budget, Client};
//! use ack_axum::proto::{Money, PaymentOption, PaymentRequest};
//! use ack_axum::{Agent, Trust};
//! use ack_services::payment::{Limits, State};
//! use ack_services::{Database, PaymentService, ReceiptService, rail::Ledger};
//! # use ack_axum::proto::{Algorithm, PrivateKey};
//!
//! # #[tokio::main] async fn main() -> Result<(), ack_axum::BoxError> {
//! # let new_key = || PrivateKey::generate(Algorithm::EdDsa);
//! # let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
//! # let origin = format!("http://{}", listener.local_addr()?);
//! # let service = Agent::builder(new_key()?).origin(&origin).allow_loopback().build()?;
//! # let buyer = Agent::builder(new_key()?).allow_loopback().build()?;
//! // `service` is the agent as which the services act, and `origin` is its URL.
//! let database = Database::temporary().await?;
//! let ledger = Ledger::open(&database).await?;
//! let receipts = ReceiptService::open(&service, &database).await?;
//! let payments = PaymentService::builder(&service, &database, Trust::any())
//!     .rail(ledger.clone())
//!     .receipts(&receipts)
//!     .compliance(Limits::default().hold_above("100 USD".parse()?))
//!     .build()
//!     .await?;
//! let app = payments.router().merge(receipts.router()).merge(ack_axum::well_known(&service));
//! tokio::spawn(async move { axum::serve(listener, app).await });
//!
//! // A buyer prepays 20 USD, and pays an invoice of 4.
//! ledger.deposit("wire-0042", buyer.did(), &"20 USD".parse()?).await?;
//! let client = Client::builder(&buyer).wallet(&origin, Budget::per_day("5 USD")?).build()?;
//! let option = PaymentOption::new("usd", "4 USD".parse()?, "did:web:shop.example.com")?;
//! client.pay_invoice(&PaymentRequest::new("payment-1", [option])?.with_reference("INV-7")).await?;
//!
//! assert_eq!(payments.payment("payment-1").await?.state(), State::Paid);
//! assert_eq!(ledger.balances(buyer.did()).await?, ["16 USD".parse::<Money>()?]);
//! payments.shut_down().await;
//! # Ok(()) }
//! ```

pub(crate) mod action;
pub(crate) mod allowance;
mod builder;
mod compliance;
mod conversion;
mod customers;
pub(crate) mod cut_off;
pub(crate) mod daily_totals;
pub(crate) mod grant_chain;
pub(crate) mod index;
mod insertion;
mod intake;
mod issuer;
mod local_steps;
mod machine;
pub(crate) mod operators;
mod order;
mod payer_totals;
mod processor;
pub(crate) mod record;
pub(crate) mod refund;
mod routes;
mod service;
mod setbacks;
mod shortfall;
mod standing;
mod step;
mod stored;
pub(crate) mod table;
mod terms;
pub(crate) mod view;
mod worker;

pub use action::Action;
pub use allowance::account::{CutOff, OwnerAccount};
pub use allowance::cut_offs::Spender;
pub use allowance::settings::Allowances;
pub use allowance::spending::Spending;
pub use builder::Builder;
pub(crate) use compliance::CurrentLimits;
pub use compliance::{Compliance, Limits, Verdict};
pub use conversion::{Rate, Rates, Rounding};
pub use index::Listing;
pub use service::PaymentService;
pub use step::State;
pub(crate) use table::SCHEMA;
pub use view::Payment;
