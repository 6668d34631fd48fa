//! x402's terms and payments for the `exact` scheme. A facilitator is told in these words what to
//! settle, whichever protocol the buyer spoke.

use std::time::Duration;

use bytes::Bytes;
use serde::Serialize;
use serde_json::{Value, json};

use super::address::Address;
use super::asset::Asset;
use super::authorization::{Authorization, SignedAuthorization};
use super::reason::Reason;
use crate::proto::Amount;
use crate::proto::json::{self, Object};

/// Version 1 knows chains by name. Its official client throws on any name but these.
const V1_NAMES: [(u64, &str); 15] = [
    (8453, "base"),
    (84532, "base-sepolia"),
    (43114, "avalanche"),
    (43113, "avalanche-fuji"),
    (137, "polygon"),
    (80002, "polygon-amoy"),
    (2741, "abstract"),
    (11124, "abstract-testnet"),
    (1329, "sei"),
    (1328, "sei-testnet"),
    (4689, "iotex"),
    (3338, "peaq"),
    (1514, "story"),
    (41923, "educhain"),
    (324_705_682, "skale-base-sepolia"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Version {
    V1 = 1,
    V2 = 2,
}

impl Version {
    /// The `x402Version` of a message.
    pub(crate) fn of(message: &Value) -> Result<Self, Reason> {
        let number = Amount::from_json(message.get("x402Version").ok_or(Reason::PAYLOAD)?);
        match number.and_then(u64::try_from) {
            Ok(1) => Ok(Self::V1),
            Ok(2) => Ok(Self::V2),
            _ => Err(Reason::VERSION),
        }
    }

    /// What this version calls a chain, if it can name it.
    pub(crate) fn network(self, chain_id: u64) -> Option<String> {
        match self {
            Self::V1 => V1_NAMES.iter().find(|(id, _)| *id == chain_id).map(|v1| v1.1.into()),
            Self::V2 => Some(format!("eip155:{chain_id}")),
        }
    }
}

/// Reads either version's name of a chain.
pub(crate) fn chain_id(network: &Value) -> Result<u64, Reason> {
    let name = network.as_str().ok_or(Reason::PAYLOAD)?.to_ascii_lowercase();
    let id = match name.strip_prefix("eip155:") {
        Some(id) => id.parse().ok(),
        None => V1_NAMES.iter().find(|(_, known)| *known == name).map(|(id, _)| *id),
    };
    id.ok_or(Reason::NETWORK)
}

fn check_scheme(terms: &Value) -> Result<(), Reason> {
    let method = terms["extra"]["assetTransferMethod"].as_str().unwrap_or("eip3009");
    match terms["scheme"].as_str() {
        Some("exact") if method == "eip3009" => Ok(()),
        Some(_) => Err(Reason::SCHEME),
        None => Err(Reason::PAYLOAD),
    }
}

/// An entry of `accepts`, less the token's domain, which each side takes from its own list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Requirements {
    pub(crate) chain_id: u64,
    pub(crate) asset: Address,
    pub(crate) pay_to: Address,
    pub(crate) amount: Amount,
    /// `maxTimeoutSeconds`: how long the authorization is to be valid.
    pub(crate) window: Duration,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    amount: Amount,
    asset: Address,
    extra: Domain<'a>,
    max_timeout_seconds: u64,
    network: String,
    pay_to: Address,
    scheme: &'static str,
}

#[derive(Serialize)]
struct Domain<'a> {
    name: &'a str,
    version: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PaymentPayload<'a, P> {
    accepted: &'a Entry<'a>,
    #[serde(flatten)]
    more: &'a Object,
    payload: P,
    x402_version: u8,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Call<'a, P> {
    payment_payload: PaymentPayload<'a, P>,
    payment_requirements: &'a Entry<'a>,
    x402_version: u8,
}

impl Requirements {
    /// Reads an entry of either version.
    pub(crate) fn read(entry: &Value) -> Result<Self, Reason> {
        check_scheme(entry)?;
        let chain_id = chain_id(&entry["network"])?;
        let address = |name| Address::read(entry.get(name)?.as_str()?);
        let number = |name| Amount::from_json(entry.get(name)?).ok();
        let read = || {
            Some(Self {
                chain_id,
                asset: address("asset")?,
                pay_to: address("payTo")?,
                amount: number("amount").or_else(|| number("maxAmountRequired"))?,
                window: Duration::from_secs(number("maxTimeoutSeconds")?.try_into().ok()?),
            })
        };
        read().ok_or(Reason::REQUIREMENTS)
    }

    /// The entry of version 2, with the domain of `asset`.
    pub(crate) fn to_v2(self, asset: &Asset) -> Value {
        json!(self.entry(asset))
    }

    fn entry(self, token: &Asset) -> Entry<'_> {
        let (Self { amount, asset, pay_to, window, .. }, (name, version)) = (self, token.domain());
        Entry {
            amount,
            asset,
            extra: Domain { name, version },
            max_timeout_seconds: window.as_secs(),
            network: token.network(),
            pay_to,
            scheme: "exact",
        }
    }

    /// The body for a facilitator's `/verify` and `/settle`. `more` are further members of the
    /// payment.
    pub(crate) fn request(
        self,
        asset: &Asset,
        signed: &SignedAuthorization,
        more: &Object,
    ) -> Bytes {
        let (terms, payload) = (&self.entry(asset), signed.payload());
        let payment_payload = PaymentPayload { accepted: terms, more, payload, x402_version: 2 };
        json::to_vec(&Call { payment_payload, payment_requirements: terms, x402_version: 2 }).into()
    }

    pub(crate) fn is_in(&self, asset: &Asset) -> bool {
        (self.chain_id, self.asset) == (asset.chain_id(), asset.address())
    }

    /// Refuses an authorization for another recipient or amount.
    pub(crate) fn check(&self, authorization: &Authorization) -> Result<(), Reason> {
        if authorization.to() != self.pay_to {
            return Err(Reason::RECIPIENT);
        }
        if authorization.value() != self.amount {
            return Err(Reason::VALUE);
        }
        Ok(())
    }
}

/// x402's `PaymentPayload`. Only the authorization is signed: the rest can choose among a seller's
/// terms, and never be them.
#[derive(Debug, Clone)]
pub(crate) struct Payment {
    pub(crate) version: Version,
    pub(crate) chain_id: u64,
    /// Version 1 does not name the token.
    pub(crate) asset: Option<Address>,
    pub(crate) signed: SignedAuthorization,
}

impl Payment {
    pub(crate) fn read(payment: &Value) -> Result<Self, Reason> {
        let version = Version::of(payment)?;
        let echo = if version == Version::V1 { payment } else { &payment["accepted"] };
        check_scheme(echo)?;
        Ok(Self {
            version,
            chain_id: chain_id(&echo["network"])?,
            asset: echo["asset"].as_str().and_then(Address::read),
            signed: SignedAuthorization::from_payload(&payment["payload"])?,
        })
    }
}
