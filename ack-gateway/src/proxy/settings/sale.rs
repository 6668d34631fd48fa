//! What a route costs.

use std::collections::BTreeMap;
use std::sync::Arc;

use ack_axum::Price;
use serde::Deserialize;

use super::meter::Metered;

pub(in crate::proxy) enum Sale {
    Free,
    Price(Price),
    /// By the name of an MCP tool.
    Tools(Arc<BTreeMap<String, Price>>),
    Meter(Metered),
}

/// What a buyer gets who repeats a paid request, if it is not the answer that was kept.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(in crate::proxy) enum Repeats {
    /// No answer is kept.
    Refused,
    /// Where none was kept, the upstream is asked again.
    Safe,
}
