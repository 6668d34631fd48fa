//! What the routes for holders and owners share.

use std::fmt;

use ack_axum::Agent;

use crate::payment::table::Table;
use crate::rail::Ledger;
use crate::{Database, Error, PaymentService};

/// The routes under `/account`, for holders and owners. [`Services`](crate::Services) adds them by
/// itself. Give it the database of the identity provider or the payment service.
///
/// ```no_run
/// # use ack_services::{Database, PaymentService, account::AccountService, rail::Ledger};
/// # async fn build(agent: ack_axum::Agent, database: Database, payments: PaymentService, ledger: Ledger) -> Result<(), ack_axum::BoxError> {
/// let accounts = AccountService::open(&agent, &database).await?.payments(&payments).ledger(&ledger);
/// let app = payments.router().merge(accounts.router());
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct AccountService {
    pub(super) agent: Agent,
    pub(super) table: Table,
    pub(super) payments: Option<PaymentService>,
    pub(super) ledger: Option<Ledger>,
}

impl AccountService {
    /// Answers as `agent`, for the agents that this database knows.
    pub async fn open(agent: &Agent, database: &Database) -> Result<Self, Error> {
        let table = Table::open(database).await?;
        Ok(Self { agent: agent.clone(), table, payments: None, ledger: None })
    }

    /// Has the stop of an agent reach this service's rails before the owner gets its answer.
    pub fn payments(self, payments: &PaymentService) -> Self {
        Self { payments: Some(payments.clone()), ..self }
    }

    /// Shows this ledger's accounts to their holders, and takes their requests for payouts.
    pub fn ledger(self, ledger: &Ledger) -> Self {
        Self { ledger: Some(ledger.clone().timed_by(&self.agent)), ..self }
    }

    pub(super) fn database(&self) -> &Database {
        &self.table.0
    }
}

impl fmt::Debug for AccountService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AccountService").field("did", self.agent.did()).finish_non_exhaustive()
    }
}
