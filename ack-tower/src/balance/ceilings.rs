//! The highest ceiling among the routes that share a balance. A top-up's quote states it, since the
//! caller spends the money on routes that it is never quoted for.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use crate::Agent;
use crate::proto::Tariff;
use crate::proto::balance::Sum;

/// By a balance's name and currency.
#[derive(Default)]
struct Ceilings(Mutex<HashMap<(String, String), HighestCeiling>>);

#[derive(Debug, Clone, Default)]
pub(super) struct HighestCeiling(Arc<Mutex<Sum>>);

impl HighestCeiling {
    /// Counts one more route of the agent's.
    pub(super) fn with(agent: &Agent, tariff: &Tariff) -> Self {
        let ceilings = agent.part::<Ceilings>();
        let mut all = ceilings.0.lock().unwrap_or_else(PoisonError::into_inner);
        let shared = all.entry((tariff.name().into(), tariff.currency().into())).or_default();
        let mut highest = shared.0.lock().unwrap_or_else(PoisonError::into_inner);
        *highest = tariff.ceiling.max(*highest);
        shared.clone()
    }

    /// The route's terms as they are quoted, if another route has a higher ceiling.
    pub(super) fn above(&self, tariff: &Tariff) -> Option<Tariff> {
        let highest = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        (highest > tariff.ceiling)
            .then(|| Tariff { highest_ceiling: Some(highest), ..tariff.clone() })
    }
}
