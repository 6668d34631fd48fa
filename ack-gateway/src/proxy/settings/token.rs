//! A `[[token]]`: a token on a chain in which stock x402 and MPP clients can pay every price.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use ack_axum::evm::{Asset, Chain, Facilitator, Terms};
use ack_axum::resolve::Network;
use ack_axum::{Error, Price};
use ack_services::Secret;
use serde::Deserialize;
use toml::Spanned;

use super::error::{SettingsError, at};
use super::values::{OneOrMore, TextOr};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TokenTable {
    asset: Spanned<TextOr<AssetTable>>,
    pay_to: Spanned<String>,
    facilitator: Spanned<TextOr<FacilitatorTable>>,
    node: Option<Spanned<Secret>>,
    protocols: Option<Spanned<OneOrMore<Protocol>>>,
    handler_seconds: Option<NonZeroU32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AssetTable {
    chain_id: u64,
    address: String,
    symbol: String,
    decimals: u8,
    name: String,
    version: String,
    worth: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FacilitatorTable {
    url: String,
    #[serde(default)]
    headers: BTreeMap<String, Secret>,
    cdp_key: Option<CdpKey>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CdpKey {
    id: Secret,
    secret: Secret,
}

#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Protocol {
    #[serde(alias = "X402")]
    X402,
    #[serde(alias = "MPP")]
    Mpp,
}

pub(super) struct Token {
    terms: Terms,
    protocols: Vec<Protocol>,
}

impl Token {
    pub(super) fn new(table: &TokenTable, network: &Network) -> Result<Self, SettingsError> {
        let asset = at(&table.asset, asset)?;
        let payee = at(&table.pay_to, |address| asset.pay_to(address))?;
        let mut terms = payee.settled_by(at(&table.facilitator, facilitator)?.network(network));
        if let Some(node) = &table.node {
            terms = at(node, |url| terms.node(url.expose()))?;
        }
        if let Some(seconds) = table.handler_seconds {
            terms = terms.handler_time(Duration::from_secs(seconds.get().into()));
        }
        let protocols = table.protocols.as_ref().map(|list| at(list, OneOrMore::at_least_one));
        Ok(Self {
            terms,
            protocols: protocols.transpose()?.unwrap_or(vec![Protocol::X402, Protocol::Mpp]),
        })
    }

    pub(super) fn add_to(&self, mut price: Price) -> Result<Price, Error> {
        if self.protocols.contains(&Protocol::X402) {
            price = price.or_x402(&self.terms)?;
        }
        if self.protocols.contains(&Protocol::Mpp) {
            price = price.or_mpp(&self.terms)?;
        }
        Ok(price)
    }
}

fn asset(value: &TextOr<AssetTable>) -> Result<Asset, Error> {
    match value {
        TextOr::Text(text) => match *text.split_whitespace().collect::<Vec<_>>() {
            [usdc, "on", chain] if usdc.eq_ignore_ascii_case("usdc") => {
                Ok(chain.parse::<Chain>()?.usdc())
            }
            _ => Err(Error::invalid(r#"`asset` looks like "USDC on base", or is a table"#)),
        },
        TextOr::Table(AssetTable { chain_id, address, symbol, decimals, name, version, worth }) => {
            let asset = Asset::new(*chain_id, address.parse()?, symbol, *decimals)?;
            worth.as_deref().into_iter().try_fold(asset.with_domain(name, version), Asset::worth)
        }
    }
}

fn facilitator(value: &TextOr<FacilitatorTable>) -> Result<Facilitator, Error> {
    let FacilitatorTable { url, headers, cdp_key } = match value {
        TextOr::Text(url) => return Facilitator::new(url),
        TextOr::Table(table) => table,
    };
    let mut facilitator = Facilitator::new(url)?;
    for (name, value) in headers {
        facilitator = facilitator.header(name, value.expose())?;
    }
    match cdp_key {
        Some(key) => facilitator.cdp_key(key.id.expose(), key.secret.expose()),
        None => Ok(facilitator),
    }
}
