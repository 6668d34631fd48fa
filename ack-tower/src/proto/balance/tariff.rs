//! The terms of a balance, as a quote for a top-up states them.

use serde::{Deserialize, Serialize};

use super::sum::{Sum, currency};
use crate::proto::Money;

/// What a top-up buys: the `balance` member of a quote's `ack` claim.
///
/// ```
/// # use ack_tower::proto::Tariff;
/// let tariff: Tariff = serde_json::from_str(r#"{
///     "name": "default", "currency": "USD", "topUp": "1", "reserve": "0.0048", "ceiling": "0.0048",
///     "rates": [{"unit": "token", "per": 1000000, "price": "0.6"}]
/// }"#)?;
/// assert_eq!(tariff.ceiling().to_string(), "0.0048 USD");
/// # Ok::<(), ack_tower::BoxError>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tariff {
    pub(crate) name: String,
    #[serde(rename = "currency", with = "currency")]
    pub(crate) zero: Money,
    pub(crate) top_up: Sum,
    pub(crate) reserve: Sum,
    pub(crate) ceiling: Sum,
    /// The highest ceiling of all routes that draw on the balance, if that is another's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) highest_ceiling: Option<Sum>,
    pub(crate) rates: Vec<UnitPrice>,
}

/// `per` of `unit` cost `price`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct UnitPrice {
    pub(crate) unit: String,
    pub(crate) per: u64,
    pub(crate) price: Sum,
}

impl Tariff {
    /// The balance's name. A caller has one balance with a seller for each name and currency.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The balance's currency.
    pub fn currency(&self) -> &str {
        self.zero.currency()
    }

    /// What the payment adds to the balance, whichever option is paid.
    pub fn top_up(&self) -> Money {
        self.top_up.as_money(&self.zero)
    }

    /// What must be free in the balance for a call to start.
    pub fn reserve(&self) -> Money {
        self.reserve.as_money(&self.zero)
    }

    /// The most that one call is charged.
    pub fn ceiling(&self) -> Money {
        self.ceiling.as_money(&self.zero)
    }

    /// Each rate, as in "1,000,000 of `token` cost 0.60 USD".
    pub fn rates(&self) -> impl Iterator<Item = (u64, &str, Money)> {
        self.rates
            .iter()
            .map(|rate| (rate.per, rate.unit.as_str(), rate.price.as_money(&self.zero)))
    }
}
