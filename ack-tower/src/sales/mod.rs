//! Refunds a seller's sales, and checks its [books](crate::books) against the payment service's.
//!
//! The books say what was sold, but the money is at a payment service. [`Sales`] joins the two. It
//! has the service return a payment and writes that down, and it reports each [`Difference`]
//! between the two records.
//!
//! Needs the feature `books`.
//!
//! # Example
//!
//! This refunds the latest sale. It needs the payment service through which the buyer paid.
//!
//! ```no_run
//! use ack_tower::AgentBuilder;
//! use ack_tower::books::{Books, Kind, Query, SqlBooks};
//! use ack_tower::sales::Sales;
//!
//! # #[tokio::main] async fn main() -> Result<(), ack_tower::BoxError> {
//! let books = SqlBooks::open("./agent/books.db").await?;
//! let agent = AgentBuilder::from_folder("./agent")
//!     .origin("https://api.example.com")
//!     .books(books.clone())
//!     .build()?;
//! let sales = Sales::new(&agent)?.service("https://pay.example.com")?;
//!
//! let latest = books.read(&Query::new().of_kinds([Kind::Sale]).newest_first().at_most(1)).await?;
//! if let Some(payment) = latest.first().and_then(|sale| sale.payment()) {
//!     let refund = sales.refund(payment, Some("the report was empty")).await?;
//!     println!("returned {}", refund.amount());
//! }
//! # Ok(()) }
//! ```

mod check;
mod difference;
mod enter;
mod handle;
mod refund;
mod refund_balance;
mod service;
mod share;
#[cfg(feature = "evm")]
mod token;

pub use difference::{Difference, DifferenceKind};
pub use handle::Sales;
