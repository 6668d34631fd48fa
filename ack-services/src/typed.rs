//! Amounts and parties in settings, as people type them. Each function is for `deserialize_with`.

use ack_axum::proto::{Did, Money};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::money::Sum;

struct Amount(Sum);

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Money::from_input(&text).map(Sum).map_err(D::Error::custom),
            parts => Sum::deserialize(parts).map_err(D::Error::custom),
        }
        .map(Self)
    }
}

struct Party(Did);

impl<'de> Deserialize<'de> for Party {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        party(deserializer).map(Self)
    }
}

pub(crate) fn amounts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Sum>, D::Error> {
    Ok(Vec::deserialize(deserializer)?.into_iter().map(|Amount(sum)| sum).collect())
}

pub(crate) fn party<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Did, D::Error> {
    Did::from_input(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

pub(crate) fn parties<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Did>, D::Error> {
    Ok(Vec::deserialize(deserializer)?.into_iter().map(|Party(did)| did).collect())
}

pub(crate) fn some_parties<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<Did>>, D::Error> {
    let parties = Option::<Vec<Party>>::deserialize(deserializer)?;
    Ok(parties.map(|parties| parties.into_iter().map(|Party(did)| did).collect()))
}
