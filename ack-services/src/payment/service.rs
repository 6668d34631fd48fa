//! The payment service as a program sees it.

use std::fmt;
use std::sync::Arc;

use axum::Router;

use super::action::Action;
use super::index::{Filter, Listing};
use super::processor::Processor;
use super::routes;
use super::view::Payment;
use crate::period::Period;
use crate::{Database, Error};

/// Moves buyers' money to sellers. It checks each order, converts the currency if need be, charges
/// once, and returns a receipt.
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
pub struct PaymentService(pub(crate) Arc<Processor>);

impl PaymentService {
    /// The routes under `/payments`, `/allowances` and `/webhooks`.
    pub fn router(&self) -> Router {
        routes::all(&self.0)
    }

    /// Starts no more work, and waits for the steps that are under way. What is unfinished is
    /// stored, and is taken up by another instance or after a restart, as it is after a crash.
    pub async fn shut_down(&self) {
        *self.0.is_shut.write().await = true;
    }

    pub(crate) fn database(&self) -> &Database {
        &self.0.table.0
    }

    /// One payment, by its id or by that of its payment request.
    pub async fn payment(&self, id: &str) -> Result<Payment, Error> {
        self.0.table.look_up(id).await.map(Payment)
    }

    /// Up to `limit` payments, newest first. For the next page, pass the last one's id as `before`.
    pub async fn payments(
        &self,
        listing: Listing,
        before: Option<&str>,
        limit: u16,
    ) -> Result<Vec<Payment>, Error> {
        let filter = Filter::new(listing, "", None, Period::ALWAYS);
        Ok(self
            .0
            .table
            .page(&filter, before, limit)
            .await?
            .records
            .into_iter()
            .map(Payment)
            .collect())
    }

    /// Records a decision under the name `operator`, whom the caller has authenticated, and waits
    /// up to 3 s for what follows from it. Of two who decide at once, one gets a conflict that says
    /// what the other did. An operator who repeats a decision gets the payment as it stands.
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
