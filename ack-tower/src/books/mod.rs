//! A seller's lasting record of what was sold to whom, what was answered, and what was returned.
//!
//! Give an agent [`Books`], and its layers write every sale there before they serve it. Read the
//! entries with a [`Query`], add them up with [`Totals`], and write them out with [`export`].
//! [`MemoryBooks`] are for tests. The feature `books` adds `SqlBooks`, which outlast the process,
//! and the module `sales`, which makes refunds.
//!
//! # Example
//!
//! The test kit, from the feature `testing`, supplies a buyer and play money.
//!
#![cfg_attr(feature = "testing", doc = "```")]
#![cfg_attr(not(feature = "testing"), doc = "```ignore")]
//! use ack_tower::books::{Books, Kind, MemoryBooks, Query};
//! use ack_tower::testing::TestKit;
//! use ack_tower::{AckIdLayer, AckPayLayer, Agent, Trust};
//! # use ack_tower::proto::{Algorithm, PrivateKey};
//! # async fn report(_: http::Request<ack_tower::Body>) -> Result<http::Response<ack_tower::Body>, ack_tower::Refusal> {
//! #     Ok(http::Response::new(ack_tower::Body::from("the report")))
//! # }
//!
//! # #[tokio::main] async fn main() -> Result<(), ack_tower::BoxError> {
//! # let key = PrivateKey::generate(Algorithm::EdDsa)?;
//! # let did = key.public_key().to_did_key();
//! let kit = TestKit::new().await?;
//! let books = MemoryBooks::new();
//! let seller = Agent::builder(key)
//!     .origin("https://api.example.com")
//! #   .did(did).clock(kit.clock().clone())
//!     .books(books.clone())
//!     .build()?;
//! let app = tower::ServiceBuilder::new()
//!     .layer(AckIdLayer::new(&seller, Trust::any()))
//!     .layer(AckPayLayer::new(&seller, kit.price("0.05 USD")?))
//!     .service_fn(report);
//!
//! let request = kit.client(app)?.get("https://api.example.com/report");
//! # let request = request.server(seller.did().clone());
//! assert_eq!(request.send().await?.status(), 200);
//!
//! let sales = books.read(&Query::new().of_kinds([Kind::Sale])).await?;
//! assert_eq!(sales.len(), 1);
//! assert_eq!(sales[0].amount().to_string(), "0.05 USD");
//! # Ok(()) }
//! ```

mod entry;
mod error;
pub mod export;
mod kind;
mod memory;
mod new_entry;
mod pages;
mod position;
mod query;
mod report;
#[cfg(feature = "books")]
mod sql;
mod totals;

use std::sync::Arc;

use async_trait::async_trait;

pub use entry::Entry;
pub use error::BooksError;
pub use kind::Kind;
pub use memory::MemoryBooks;
pub use pages::Pages;
#[cfg(feature = "books")]
pub(crate) use pages::by_payment;
pub(crate) use pages::unsettled;
pub use position::Position;
pub use query::Query;
pub use report::{Report, State};
#[cfg(feature = "books")]
pub(crate) use report::{got_nothing, less_refunds};
#[cfg(feature = "books")]
pub use sql::SqlBooks;
pub use totals::Totals;

/// Where a seller's entries are kept. All servers that act as one agent share the same books.
///
/// Entries are only ever added. To keep them in a database of your own, save
/// [`Entry::to_record`] under a unique [`Entry::id`] and a number that counts up, and index what
/// a [`Query`] asks for. Methods that later releases add will have a default.
///
/// The [module](self) has an example.
#[async_trait]
pub trait Books: Send + Sync + 'static {
    /// Adds all of these entries or none. They survive a crash once this returns.
    ///
    /// An entry whose id is in the books already is left out, and the first one stands, also when
    /// two servers write at once.
    async fn record(&self, entries: &[Entry]) -> Result<(), BooksError>;

    /// One page of the entries that [match](Query::matches), in the order of their [`Position`].
    /// It sees every entry whose `record` has returned.
    async fn read(&self, query: &Query) -> Result<Vec<Entry>, BooksError>;
}

#[async_trait]
impl<B: Books + ?Sized> Books for Arc<B> {
    async fn record(&self, entries: &[Entry]) -> Result<(), BooksError> {
        (**self).record(entries).await
    }

    async fn read(&self, query: &Query) -> Result<Vec<Entry>, BooksError> {
        (**self).read(query).await
    }
}
