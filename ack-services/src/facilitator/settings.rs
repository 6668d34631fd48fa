//! For whom the facilitator spends gas.

use std::num::{NonZeroU16, NonZeroU32, NonZeroU64};

use serde::Deserialize;

use crate::Secret;
use crate::money::Sum;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FacilitatorSettings {
    pub(super) key: Secret,
    pub(super) recipients: Vec<String>,
    #[serde(deserialize_with = "crate::typed::amounts")]
    pub(super) minimum: Vec<Sum>,
    pub(super) api_keys: Option<Vec<Secret>>,
    pub(super) confirmations: Option<NonZeroU64>,
    pub(super) wait_seconds: Option<NonZeroU16>,
    pub(super) max_gas: Option<NonZeroU32>,
}
