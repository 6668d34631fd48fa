//! The networks over which a payment service moves money, which are called rails.
//!
//! [`Ledger`] is built in, and moves money between prepaid accounts. The feature `evm` adds `Evm`,
//! for tokens on a blockchain, and `stripe` adds `Stripe`, for saved cards. For another network,
//! implement [`Rail`]. Give each rail to [`Builder::rail`](crate::payment::Builder::rail).
//!
//! # Example
//!
//! After a crash, the payment service asks a rail for the same [`Transfer`] again. The money must
//! still move only once.
//!
//! ```
//! use ack_axum::proto::{Did, Money};
//! use ack_services::Database;
//! use ack_services::rail::{Ledger, Outcome, Rail, Transfer};
//!
//! # #[tokio::main] async fn main() -> Result<(), ack_axum::BoxError> {
//! let ledger = Ledger::open(&Database::temporary().await?).await?;
//! let buyer: Did = "did:web:buyer.example.com".parse()?;
//! ledger.deposit("wire-0042", &buyer, &"20 USD".parse()?).await?;
//!
//! let transfer = Transfer::new("order-1", buyer.clone(), "did:web:shop.example.com", "5 USD".parse()?);
//! for _ in 0..2 {
//!     assert!(matches!(ledger.execute(&transfer).await?, Outcome::Settled(_)));
//! }
//! assert_eq!(ledger.balances(&buyer).await?, ["15 USD".parse::<Money>()?]);
//! # Ok(()) }
//! ```

mod decision;
#[cfg(feature = "evm")]
pub(crate) mod evm;
#[cfg(any(feature = "evm", feature = "stripe"))]
mod http;
pub(crate) mod ledger;
mod setback;
#[cfg(feature = "stripe")]
mod stripe;
mod transfer;

use ack_axum::proto::{Did, Money, Timestamp};
use async_trait::async_trait;
use axum::http::HeaderMap;
use serde_json::{Map, Value};

use crate::database::Schema;
use crate::{Error, ErrorKind};

#[cfg(feature = "evm")]
pub use evm::{Evm, EvmSettings};
pub use ledger::{Ledger, Report};
pub use setback::{Setback, SetbackKind};
#[cfg(feature = "stripe")]
pub use stripe::{Stripe, StripeSettings};
pub use transfer::Transfer;

pub(crate) const SCHEMA: Schema =
    Schema { name: "rail", steps: &[include_str!("migrations/0001_rails.sql")] };

/// A network over which a payment service moves money, such as a ledger, a blockchain or a bank.
///
/// The payment service calls [`execute`](Self::execute) again and again, after crashes and from
/// several instances at once, until it gets a final answer. So **all calls with one
/// [`Transfer::id`] move the money at most once, and agree on how it ended.** An `Err` means that
/// the outcome is not known. The same holds for [`refund`](Self::refund).
///
/// Methods that later releases add will have a default.
///
/// ```
/// # use ack_services::{Error, rail::{Outcome, Rail, Transfer}};
/// # async fn wire_once(key: &str, _: &Transfer) -> Result<String, Error> { Ok(key.into()) }
/// struct Bank;
///
/// #[ack_axum::async_trait]
/// impl Rail for Bank {
///     fn name(&self) -> &str {
///         "bank"
///     }
///
///     async fn currencies(&self, transfer: &Transfer) -> Result<Vec<String>, Error> {
///         Ok(if transfer.network() == Some("sepa") { vec!["EUR".into()] } else { vec![] })
///     }
///
///     async fn execute(&self, transfer: &Transfer) -> Result<Outcome, Error> {
///         // The id is the bank's idempotency key.
///         Ok(Outcome::Settled(wire_once(transfer.id(), transfer).await?))
///     }
/// }
/// ```
#[async_trait]
pub trait Rail: Send + Sync + 'static {
    /// Names the rail in stored payments and in its webhook's path, so it must never change.
    fn name(&self) -> &str;

    /// The currencies in which the payer can be charged for this transfer, best first. None if
    /// this rail cannot make it.
    async fn currencies(&self, transfer: &Transfer) -> Result<Vec<String>, Error>;

    /// Why there are no [`currencies`](Self::currencies) for a transfer on this rail's network, if
    /// the payer can be told.
    fn objection(&self, transfer: &Transfer) -> Option<String> {
        let _ = transfer;
        None
    }

    /// Whether the payer seems to have enough for the transfer's charge. It only picks among the
    /// [`currencies`](Self::currencies), and reserves nothing.
    async fn covers(&self, transfer: &Transfer) -> Result<bool, Error> {
        let _ = transfer;
        Ok(true)
    }

    /// Whether a transfer costs the payer more than its charge, as gas does. An allowance cannot
    /// count that, so by default it does not pay over such a rail.
    fn adds_fees(&self) -> bool {
        false
    }

    /// Makes the transfer, or finds out how it went.
    async fn execute(&self, transfer: &Transfer) -> Result<Outcome, Error>;

    /// Called before each [`execute`](Self::execute) once the payment has expired. If the transfer
    /// has not begun, sees to it that it never does, so that `execute` declines. The default does
    /// nothing, so a rail that was down charges late.
    async fn abandon(&self, transfer: &Transfer) -> Result<(), Error> {
        let _ = transfer;
        Ok(())
    }

    /// Called before an operator ends the transfer as not charged, after which the rail is not
    /// asked about it again. An `Err` stops that; the operator is shown the text of a conflict.
    async fn write_off(&self, transfer: &Transfer) -> Result<(), Error> {
        let _ = transfer;
        Ok(())
    }

    /// Undoes the transfer that settled as `settlement`. Here `transfer` has the refund's own id.
    async fn refund(&self, transfer: &Transfer, settlement: &str) -> Result<Outcome, Error> {
        let _ = (transfer, settlement);
        Ok(Outcome::Declined("this rail makes no refunds".into()))
    }

    /// Returns a part of what settled as `settlement`. `part` has the refund's own id, and the
    /// amount and charge to return. The caller keeps the sum of all parts within the payment.
    async fn refund_part(&self, part: &Transfer, settlement: &str) -> Result<Outcome, Error> {
        let _ = (part, settlement);
        Ok(Outcome::Declined("this rail makes no partial refunds".into()))
    }

    /// Whether `party` is who the transfer pays, and so may ask for its refund.
    fn is_recipient(&self, party: &Did, transfer: &Transfer) -> bool {
        transfer.is_to(party)
    }

    /// The accounts that the rail itself keeps, each with its balances: at most `limit`, in the
    /// order of their owners, starting at `from`.
    async fn accounts(&self, from: &str, limit: u16) -> Result<Vec<(String, Vec<Money>)>, Error> {
        let _ = (from, limit);
        Ok(Vec::new())
    }

    /// What went wrong with transfers after they had settled, oldest first. Each is told again
    /// until it is acknowledged.
    async fn setbacks(&self) -> Result<Vec<Setback>, Error> {
        Ok(Vec::new())
    }

    /// Called once the setback is stored with its payment.
    async fn acknowledge(&self, setback: &Setback) -> Result<(), Error> {
        let _ = setback;
        Ok(())
    }

    /// Checks a transfer that the payer says it made itself, no earlier than `not_before`.
    /// `evidence` is the payer's word for where to look. `None` if the network is not this rail's.
    async fn verify(
        &self,
        transfer: &Transfer,
        evidence: &Map<String, Value>,
        not_before: Timestamp,
    ) -> Result<Option<Outcome>, Error> {
        let _ = (transfer, evidence, not_before);
        Ok(None)
    }

    /// Like [`verify`](Self::verify), for a network on which the evidence can show several equal
    /// transfers: a settlement for each, always in the same order. Empty if the network is not
    /// this rail's. The default asks `verify`.
    async fn verify_all(
        &self,
        transfer: &Transfer,
        evidence: &Map<String, Value>,
        not_before: Timestamp,
    ) -> Result<Vec<Outcome>, Error> {
        Ok(self.verify(transfer, evidence, not_before).await?.into_iter().collect())
    }

    /// Verifies a notice from the network, and returns the id of the transfer to look at again.
    async fn webhook(
        &self,
        headers: &HeaderMap,
        body: &[u8],
        now: Timestamp,
    ) -> Result<Option<String>, Error> {
        let _ = (headers, body, now);
        Err(Error::new(ErrorKind::NotFound, "this rail has no webhook"))
    }
}

/// How a transfer stands.
///
/// [`Rail`] has an example.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The money moved. This is the one spelling of the network's name for that settlement.
    Settled(String),
    /// It is on its way.
    Pending,
    /// The money did not move and never will, because there was too little.
    InsufficientFunds,
    /// The money did not move and never will, for this reason, which the payer is shown.
    Declined(String),
}
