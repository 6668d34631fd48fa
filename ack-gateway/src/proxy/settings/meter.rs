//! A route's `meter`: what each unit costs, and where the upstream reports it.

use std::num::NonZeroU64;
use std::sync::Arc;

use ack_axum::proto::Money;
use ack_axum::{AckMeterLayer, Agent, Error, Price, Rate};
use serde::Deserialize;
use toml::Spanned;

use super::error::{SettingsError, at};
use super::offer::Offer;
use super::values::OneOrMore;
use crate::proxy::usage::Unit;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MeterTable {
    top_up: Spanned<String>,
    balance: Option<Spanned<String>>,
    units: Vec<Spanned<UnitTable>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UnitTable {
    name: String,
    price: String,
    per: Option<NonZeroU64>,
    at_most: NonZeroU64,
    pointer: Option<OneOrMore<Pointer>>,
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
struct Pointer(String);

impl TryFrom<String> for Pointer {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let pointer = Some(text.trim()).filter(|text| text.starts_with('/'));
        pointer.map(|text| Self(text.into())).ok_or(r#"a pointer looks like "/usage/total_tokens""#)
    }
}

pub(in crate::proxy) struct Metered {
    rate: Rate,
    /// What a caller without an identity, and so without a balance, pays.
    each_call: Option<Price>,
    pub(in crate::proxy) units: Arc<[Unit]>,
}

impl Metered {
    pub(super) fn new(
        meter: &Spanned<MeterTable>,
        offer: &Offer<'_>,
        each_call: Option<Price>,
    ) -> Result<Self, SettingsError> {
        let (table, mut rate, mut units) = (meter.get_ref(), None::<Rate>, Vec::new());
        for unit in &table.units {
            rate = Some(at(unit, |unit| unit.add_to(rate.take()))?);
            units.push(at(unit, UnitTable::unit)?);
        }
        let mut rate = at(meter, |_| rate.ok_or("a meter needs at least one of `units`"))?;
        if let Some(name) = &table.balance {
            rate = at(name, |name| rate.balance(name))?;
        }
        let rate = at(&table.top_up, |amount| rate.top_up_by(offer.price(amount)?))?;
        at(&table.top_up, |_| rate.check())?;
        Ok(Self { rate, each_call, units: units.into() })
    }

    pub(in crate::proxy) fn layer(&self, agent: &Agent) -> Result<AckMeterLayer, Error> {
        let layer = AckMeterLayer::new(agent, self.rate.clone())?;
        Ok(self.each_call.iter().cloned().fold(layer, AckMeterLayer::or_each_call))
    }
}

impl UnitTable {
    fn add_to(&self, rate: Option<Rate>) -> Result<Rate, Error> {
        let per = self.per.map_or(1, NonZeroU64::get);
        let price = Money::from_input(&self.price)?.to_string();
        let rate = match rate {
            None => Rate::per(per, &self.name, &price),
            Some(rate) => rate.and(per, &self.name, &price),
        };
        Ok(rate?.at_most(self.at_most.get()))
    }

    fn unit(&self) -> Result<Unit, Error> {
        let pointers = self.pointer.as_ref().map(OneOrMore::at_least_one).transpose()?;
        let pointers = pointers.into_iter().flatten().map(|pointer| pointer.0).collect();
        Ok(Unit { name: self.name.trim().to_owned(), pointers })
    }
}
