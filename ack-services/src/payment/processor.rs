//! What the routes and tasks of one payment service share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use ack_axum::{Agent, Trust};
use tokio::sync::{Notify, RwLock, mpsc, oneshot};
use url::Url;

use super::allowance::settings::Allowances;
use super::compliance::Compliance;
use super::conversion::{Rates, Rounding};
use super::issuer::Issuers;
use super::operators::Operators;
use super::record::Record;
use super::table::Table;
use crate::Error;
use crate::problem::Problem;
use crate::rail::{Ledger, Rail};

/// Which of a payment's steps need nothing but the payments' database.
#[derive(Default)]
pub(super) struct Local {
    pub(super) ledger: Option<Ledger>,
    /// A compliance check that is not ours may do anything, and take a minute.
    pub(super) has_other_checks: bool,
    /// A receipt service here has been seen to wait for its signer.
    pub(super) has_slow_signer: AtomicBool,
}

/// A new payment that waits to be stored.
pub(super) struct Arrival {
    pub(super) record: Record,
    pub(super) answer: oneshot::Sender<Result<Record, Problem>>,
}

pub(crate) struct Processor {
    pub(crate) agent: Agent,
    pub(crate) base: Url,
    pub(crate) operators: Operators,
    pub(crate) table: Table,
    pub(crate) rails: Vec<Box<dyn Rail>>,
    pub(super) payers: Trust,
    pub(crate) allowances: Option<Allowances>,
    pub(super) issuers: Issuers,
    pub(super) compliance: Vec<Box<dyn Compliance>>,
    pub(super) rates: Box<dyn Rates>,
    pub(super) rounding: Rounding,
    pub(super) hold_for: Duration,
    pub(super) lease: Duration,
    pub(super) local: Local,
    pub(super) arrivals: mpsc::Sender<Arrival>,
    pub(super) wake: Arc<Notify>,
    /// Each task that works on a payment holds it for reading.
    pub(super) is_shut: RwLock<bool>,
}

impl Processor {
    pub(crate) fn rail(&self, name: &str) -> Result<&dyn Rail, Error> {
        let rail = self.rails.iter().find(|rail| rail.name() == name);
        rail.map(|rail| &**rail)
            .ok_or_else(|| Error::unavailable(format!("there is no rail {name:?}")))
    }
}
