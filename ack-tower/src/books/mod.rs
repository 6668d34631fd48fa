//! A seller's books: what was sold to whom, what was answered, and what was returned.
//!
//! Give an agent books, and its layers write every sale there before they serve it.
//!
//! ```
//! use ack_tower::Agent;
//! use ack_tower::books::{Books, Kind, MemoryBooks, Query};
//! # use ack_tower::proto::{Algorithm, PrivateKey};
//! # async fn example() -> Result<(), ack_tower::BoxError> {
//! # let key = PrivateKey::generate(Algorithm::EdDsa)?;
//!
//! let books = MemoryBooks::new();
//! let agent = Agent::builder(key).books(books.clone()).build()?;
//! for sale in books.read(&Query::new().of_kinds([Kind::Sale])).await? {
//!     println!("{} for {:?}", sale.amount(), sale.route());
//! }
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
