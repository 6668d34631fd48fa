//! The payment service.

mod action;
mod builder;
mod compliance;
mod conversion;
mod issuer;
mod machine;
mod order;
pub(crate) mod record;
mod routes;
mod table;
mod totals;
mod view;
mod worker;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use ack_axum::{Agent, Trust};
use axum::Router;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, RwLock};
use url::Url;

use self::issuer::Issuer;
use self::table::Table;
use crate::operator::login::Logins;
use crate::rail::Rail;
use crate::{Database, Error};

pub use action::Action;
pub use builder::Builder;
pub use compliance::{Compliance, Limits, Verdict};
pub use conversion::{Rate, Rates, Rounding};
pub use view::{Payment, State};

/// Pays quotes for agents: it checks, converts, charges once, and returns a receipt.
///
/// ```no_run
/// # use ack_axum::Trust;
/// # use ack_services::{Database, Operator, PaymentService, ReceiptService, payment::Limits, rail::Ledger};
/// # async fn build(agent: ack_axum::Agent, key: String) -> Result<(), ack_axum::BoxError> {
/// let database = Database::open("./ack.db").await?;
/// let receipts = ReceiptService::open(&agent, &database).await?;
/// let payments = PaymentService::builder(&agent, &database, Trust::issuers(["did:web:id.example.com"])?)
///     .rail(Ledger::open(&database).await?)
///     .receipts(&receipts)
///     .compliance(Limits::default().hold_above("100 USD".parse()?))
///     .operator(Operator::new("treasury", key))
///     .build()
///     .await?;
/// let app = (payments.router().merge(payments.operator_router()))
///     .merge(receipts.router())
///     .merge(ack_axum::well_known(&agent));
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct PaymentService(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) agent: Agent,
    pub(crate) base: Url,
    pub(crate) logins: Logins,
    table: Table,
    payers: Trust,
    rails: Vec<Box<dyn Rail>>,
    issuers: Vec<Issuer>,
    compliance: Vec<Box<dyn Compliance>>,
    rates: Box<dyn Rates>,
    rounding: Rounding,
    hold_for: Duration,
    lease: Duration,
    wake: Arc<Notify>,
    /// Each task that works on a payment holds it for reading.
    is_shut: RwLock<bool>,
}

/// Which payments to list.
///
/// [`Payment`] has an example.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Listing {
    /// Those that wait for a decision.
    #[default]
    Held,
    /// Those with something that an operator should look at.
    Exceptions,
    /// All.
    All,
}

impl PaymentService {
    /// A service that acts as `agent`, which must have an origin, and pays for `payers`.
    pub fn builder(agent: &Agent, database: &Database, payers: Trust) -> Builder {
        Builder::new(agent, database, payers)
    }

    /// The routes under `/payments` and `/webhooks`.
    pub fn router(&self) -> Router {
        routes::all(self).with_state(self.clone())
    }

    /// The operators' page and API, under `/operator`. They can be served on an inner network.
    pub fn operator_router(&self) -> Router {
        crate::operator::routes().with_state(self.clone())
    }

    /// Starts no more work, and waits for the steps that are under way. What is unfinished is
    /// stored, and is taken up by another instance or after a restart, as it is after a crash.
    pub async fn shut_down(&self) {
        *self.0.is_shut.write().await = true;
    }

    /// One payment.
    pub async fn payment(&self, id: &str) -> Result<Payment, Error> {
        self.0.table.get(id).await.map(Payment)
    }

    /// Up to `limit` payments, newest first. For the next page, pass the last one's id as `before`.
    pub async fn payments(
        &self,
        listing: Listing,
        before: Option<&str>,
        limit: u16,
    ) -> Result<Vec<Payment>, Error> {
        Ok(self.0.table.list(listing, before, limit).await?.into_iter().map(Payment).collect())
    }

    /// Records a decision under the name `operator`, whom the caller has authenticated, and waits
    /// up to 3 s for what follows from it. Of two who decide at once, one gets a conflict.
    pub async fn decide(
        &self,
        id: &str,
        action: Action,
        operator: &str,
        note: &str,
    ) -> Result<Payment, Error> {
        self.0.decide(id, action, operator, note).await.map(Payment)
    }
}

impl fmt::Debug for PaymentService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PaymentService").field("did", self.0.agent.did()).finish_non_exhaustive()
    }
}
