//! What the routes and tasks of one payment service share.

use std::sync::Arc;
use std::time::Duration;

use ack_axum::{Agent, Trust};
use tokio::sync::{Notify, RwLock};
use url::Url;

use super::allowance::settings::Allowances;
use super::compliance::Compliance;
use super::conversion::{Rates, Rounding};
use super::issuer::Issuers;
use super::operators::Operators;
use super::table::Table;
use crate::Error;
use crate::rail::Rail;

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
