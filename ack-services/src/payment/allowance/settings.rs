//! Whose allowances a payment service honours.

use std::num::NonZeroU16;
use std::time::Duration;

use ack_axum::Agent;
use ack_axum::grant::{Allowance, GrantLayer, Owner, Owners};
use serde::Deserialize;

/// Whose allowances a payment service honours. Their accounts are charged for what their agents
/// order, whether or not the service trusts those agents as payers.
///
/// ```
/// # use ack_axum::grant::Owners;
/// # use ack_services::payment::{Allowances, Builder};
/// fn with_allowances(service: Builder, owners: &Owners) -> Builder {
///     service.allowances(Allowances::new(owners))
/// }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Allowances {
    pub(crate) owners: Owners,
    max_lifetime: Option<Duration>,
    pub(crate) allows_uncounted_fees: bool,
}

impl Allowances {
    /// Honours what these owners sign. Owners can be pinned and unpinned while the service runs.
    pub fn new(owners: &Owners) -> Self {
        Self { owners: owners.clone(), max_lifetime: None, allows_uncounted_fees: false }
    }

    /// How long a grant that is no intermediate may last. A day by default.
    pub fn max_lifetime(self, lifetime: Duration) -> Self {
        Self { max_lifetime: Some(lifetime), ..self }
    }

    /// Also pays over a rail that [adds fees](crate::rail::Rail::adds_fees). No limit bounds those,
    /// so an agent can use up its owner's gas with many small payments.
    pub fn allow_uncounted_fees(self) -> Self {
        Self { allows_uncounted_fees: true, ..self }
    }

    pub(crate) fn layer(&self, agent: &Agent) -> GrantLayer {
        let layer = GrantLayer::new(agent, &self.owners).scope(Allowance::SCOPE);
        let layer = Allowance::constraints().into_iter().fold(layer, GrantLayer::constraint);
        self.max_lifetime.into_iter().fold(layer, GrantLayer::max_lifetime)
    }
}

/// The table `payments.allowances`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AllowanceSettings {
    pub(crate) owners: Vec<Owner>,
    any_did_key: bool,
    max_hours: Option<NonZeroU16>,
    allow_uncounted_fees: bool,
}

impl AllowanceSettings {
    pub(crate) fn dev() -> Self {
        Self { any_did_key: true, ..Self::default() }
    }

    pub(crate) fn into_allowances(self) -> Allowances {
        let owners = if self.any_did_key { Owners::any_did_key() } else { Owners::new() };
        owners.replace(self.owners);
        let hours = |hours: NonZeroU16| Duration::from_secs(u64::from(hours.get()) * 3600);
        Allowances {
            owners,
            max_lifetime: self.max_hours.map(hours),
            allows_uncounted_fees: self.allow_uncounted_fees,
        }
    }
}
