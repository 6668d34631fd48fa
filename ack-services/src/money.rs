//! Money in JSON and in settings.

use ack_axum::proto::{Amount, Money};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::Error;

/// Written as `{amount, decimals, currency}`, and read from that or from `"0.05 USD"`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Sum(pub(crate) Money);

#[derive(Serialize, Deserialize)]
struct Parts {
    amount: Amount,
    decimals: u8,
    currency: String,
}

impl Serialize for Sum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (amount, decimals) = (self.0.subunits(), self.0.decimals());
        Parts { amount, decimals, currency: self.0.currency().to_owned() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Sum {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let money = match Value::deserialize(deserializer)? {
            Value::String(text) => text.parse(),
            parts @ Value::Object(_) => {
                let parts: Parts = serde_json::from_value(parts).map_err(D::Error::custom)?;
                Money::new(parts.amount, parts.decimals, &parts.currency)
            }
            _ => return Err(D::Error::custom(r#"write money with its currency: "0.05 USD""#)),
        };
        money.map(Self).map_err(D::Error::custom)
    }
}

/// Money as elsewhere, except that its text may be finer than the currency's usual decimals.
pub(crate) fn exact(amount: Value) -> Result<Money, Error> {
    if let Some(text) = amount.as_str()
        && let [first, second] = *text.split_whitespace().take(3).collect::<Vec<_>>()
    {
        let is_turned = first.starts_with(char::is_alphabetic);
        let (number, currency) = if is_turned { (second, first) } else { (first, second) };
        let places = number.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        return Ok(Money::with_decimals(number, places.try_into().unwrap_or(u8::MAX), currency)?);
    }
    let sum = serde_json::from_value(amount).map_err(|error| Error::invalid(error.to_string()));
    sum.map(|Sum(money)| money)
}

/// The same value with no more decimals than it, or its currency, needs.
pub(crate) fn tidy(money: Money) -> Money {
    let usual = usual_decimals(money.currency()).unwrap_or(0);
    (usual..=usual.max(money.decimals())).find_map(|places| money.rescale(places)).unwrap_or(money)
}

pub(crate) fn usual_decimals(currency: &str) -> Option<u8> {
    format!("0 {currency}").parse().ok().map(|zero: Money| zero.decimals())
}
