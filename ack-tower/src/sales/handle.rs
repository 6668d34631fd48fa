//! A seller's books, with the ways by which its money can go back.

use std::time::Duration;

use super::service::Service;
#[cfg(feature = "evm")]
use super::token::TokenAccount;
use crate::books::{Books, Entry, Pages, Query, Totals};
use crate::client::{ClientError, ClientErrorKind};
use crate::proto::Did;
use crate::proto::error::quoted;
use crate::{Agent, Error};

/// Refunds and checks the sales in an agent's books.
///
/// Each refund is written to the books before any money moves, and is safe to repeat, also from
/// two processes at once. After any error, make the same call again.
/// [`PaymentPending`](ClientErrorKind::PaymentPending) means that the money is on its way.
///
/// The [module](super) has an example.
///
/// Needs the feature `books`.
#[derive(Debug, Clone)]
#[must_use]
pub struct Sales {
    pub(super) agent: Agent,
    pub(super) services: Vec<Service>,
    #[cfg(feature = "evm")]
    pub(super) tokens: Vec<TokenAccount>,
    pub(super) patience: Duration,
}

impl Sales {
    /// The sales of an agent that keeps books.
    pub fn new(agent: &Agent) -> Result<Self, Error> {
        let sales = Self {
            agent: agent.clone(),
            services: Vec::new(),
            #[cfg(feature = "evm")]
            tokens: Vec::new(),
            patience: Duration::from_secs(60),
        };
        sales.books()?;
        Ok(sales)
    }

    /// Adds a payment service that buyers pay through, by its URL or its did:web.
    pub fn service(mut self, service: impl AsRef<str>) -> Result<Self, Error> {
        self.services.push(Service::new(&self.agent, service.as_ref())?);
        Ok(self)
    }

    /// Returns x402 and MPP sales that were made on these terms. `key` is that of the address that
    /// was paid. It needs no gas, since the facilitator sends the transfer. The terms need a
    /// [node](crate::evm::Terms::node), which tells whether an earlier try went through.
    ///
    /// Needs the feature `evm`.
    #[cfg(feature = "evm")]
    pub fn token(mut self, terms: &crate::evm::Terms, key: impl crate::evm::EvmSigner) -> Self {
        self.tokens.push(TokenAccount::new(terms, key));
        self
    }

    /// How long to wait for money that is on its way. The default is a minute.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    pub(super) fn books(&self) -> Result<&dyn Books, Error> {
        let none = || Error::invalid("the agent keeps no books; see `AgentBuilder::books`");
        self.agent.books().ok_or_else(none)
    }

    pub(super) async fn write(&self, entry: Entry) -> Result<(), Error> {
        Ok(self.books()?.record(&[entry]).await?)
    }

    /// All entries of a payment, oldest first.
    pub(super) async fn story(&self, payment: &str) -> Result<Vec<Entry>, Error> {
        let mut pages = Pages::new(self.books()?, Query::new().of_payment(payment));
        let mut story = Vec::new();
        while let Some(page) = pages.next().await? {
            story.extend(page);
        }
        Ok(story)
    }

    /// The sums of the entries of a caller's balances with this name.
    pub(super) async fn totals_of(&self, caller: &Did, name: &str) -> Result<Totals, Error> {
        let query = Query::new().of_caller(caller).of_balance(name);
        let (mut pages, mut totals) = (Pages::new(self.books()?, query), Totals::new());
        while let Some(page) = pages.next().await? {
            page.iter().try_for_each(|entry| totals.add_entry(entry))?;
        }
        Ok(totals)
    }
}

/// A refund that the books or the rail do not allow.
pub(super) fn refused(payment: &str, why: impl std::fmt::Display) -> ClientError {
    ClientError::new(ClientErrorKind::Refused, format!("payment {} {why}", quoted(payment)))
}
