//! What a facilitator is asked, and what it answers.

use std::time::Duration;

use serde_json::{Value, json};

use crate::evm::address::{Address, Bytes32};
use crate::evm::asset::Asset;
use crate::evm::authorization::SignedAuthorization;
use crate::evm::reason::Reason;
use crate::evm::requirements::{Payment, Requirements, Version};
use crate::proto::{Timestamp, json};

/// The body of a call of `/verify` or `/settle`, in version 1 or 2.
///
/// Needs the feature `evm`.
///
/// ```
/// # use ack_tower::evm::facilitator::Request;
/// # use ack_tower::evm::{Chain, Reason};
/// # use ack_tower::proto::Timestamp;
/// fn check(body: &[u8], now: Timestamp) -> Result<(), Reason> {
///     let request = Request::parse(body)?;
///     request.check_terms(&Chain::base().usdc())?;
///     request.check_time(now)
/// }
/// assert_eq!(check(b"{}", Timestamp::MAX), Err(Reason::PAYLOAD));
/// ```
#[derive(Debug, Clone)]
pub struct Request {
    payment: Payment,
    requirements: Requirements,
}

impl Request {
    /// Reads a body. Only the `exact` scheme by EIP-3009 is understood.
    pub fn parse(body: &[u8]) -> Result<Self, Reason> {
        let body = json::parse(body).map_err(|_| Reason::PAYLOAD)?;
        let payment = Payment::read(&body["paymentPayload"])?;
        Ok(Self { payment, requirements: Requirements::read(&body["paymentRequirements"])? })
    }

    /// The authorization to settle.
    pub fn signed(&self) -> &SignedAuthorization {
        &self.payment.signed
    }

    /// The chain that the seller asks for.
    pub fn chain_id(&self) -> u64 {
        self.requirements.chain_id
    }

    /// That chain as the request's version names it, for the answer.
    pub fn network(&self) -> String {
        let named = |version: Version| version.network(self.chain_id());
        named(self.payment.version).or_else(|| named(Version::V2)).unwrap_or_default()
    }

    /// The token that the seller asks for.
    pub fn asset(&self) -> Address {
        self.requirements.asset
    }

    /// Refuses a request that is not in `asset`, or whose authorization has another recipient or
    /// amount than the seller asks for. The signature is not checked.
    pub fn check_terms(&self, asset: &Asset) -> Result<(), Reason> {
        if [self.chain_id(), self.payment.chain_id] != [asset.chain_id(); 2] {
            return Err(Reason::NETWORK);
        }
        if !self.requirements.is_in(asset) {
            return Err(Reason::ASSET);
        }
        self.requirements.check(self.signed().authorization())
    }

    /// Refuses an authorization that is not valid yet, or has less than six seconds left.
    pub fn check_time(&self, now: Timestamp) -> Result<(), Reason> {
        self.signed().authorization().check_time(now, Duration::ZERO)
    }
}

/// The answer of `/verify`.
///
/// Needs the feature `evm`.
///
/// ```
/// # use ack_tower::evm::{Reason, facilitator::Verdict};
/// assert_eq!(Verdict::invalid(Reason::PAYLOAD, None).to_json()["isValid"], false);
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verdict {
    pub(crate) refusal: Option<Reason>,
    pub(crate) payer: Option<Address>,
}

impl Verdict {
    /// The authorization could be settled now.
    pub fn valid(payer: Address) -> Self {
        Self { refusal: None, payer: Some(payer) }
    }

    /// The authorization could not be settled, for this reason.
    pub fn invalid(reason: Reason, payer: Option<Address>) -> Self {
        Self { refusal: Some(reason), payer }
    }

    /// The body of the answer.
    pub fn to_json(&self) -> Value {
        Value::Object(json::object([
            ("isValid", Some(self.refusal.is_none().into())),
            ("invalidReason", self.refusal.as_ref().map(|reason| reason.as_str().into())),
            ("payer", self.payer.map(|payer| json!(payer))),
        ]))
    }

    pub(crate) fn read(answer: &Value) -> Option<Self> {
        let refusal = refusal(&answer["isValid"], &answer["invalidReason"])?;
        Some(Self { refusal, payer: answer["payer"].as_str().and_then(Address::read) })
    }
}

/// The answer of `/settle`, which a seller passes on to its buyer.
///
/// Needs the feature `evm`.
///
/// ```
/// # use ack_tower::evm::{Reason, facilitator::Settlement};
/// let answer = Settlement::failed(Reason::BALANCE, "eip155:8453", None).to_json();
/// assert_eq!((&answer["success"], &answer["transaction"]), (&false.into(), &"".into()));
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Settlement {
    pub(crate) refusal: Option<Reason>,
    pub(crate) transaction: Option<Bytes32>,
    pub(crate) network: String,
    pub(crate) payer: Option<Address>,
}

impl Settlement {
    /// The transfer is in a block.
    pub fn settled(transaction: Bytes32, network: impl Into<String>, payer: Address) -> Self {
        let (transaction, payer) = (Some(transaction), Some(payer));
        Self { refusal: None, transaction, network: network.into(), payer }
    }

    /// The transfer is not in a block, or not yet.
    pub fn failed(reason: Reason, network: impl Into<String>, payer: Option<Address>) -> Self {
        Self { refusal: Some(reason), transaction: None, network: network.into(), payer }
    }

    /// Names the transaction that is pending or has failed.
    pub fn with_transaction(self, transaction: Bytes32) -> Self {
        Self { transaction: Some(transaction), ..self }
    }

    /// The body of the answer.
    pub fn to_json(&self) -> Value {
        Value::Object(json::object([
            ("success", Some(self.refusal.is_none().into())),
            ("errorReason", self.refusal.as_ref().map(|reason| reason.as_str().into())),
            ("transaction", Some(self.transaction.map_or(json!(""), |hash| json!(hash)))),
            ("network", Some(self.network.as_str().into())),
            ("payer", self.payer.map(|payer| json!(payer))),
        ]))
    }

    pub(crate) fn read(answer: &Value) -> Option<Self> {
        Some(Self {
            refusal: refusal(&answer["success"], &answer["errorReason"])?,
            transaction: answer["transaction"].as_str().and_then(|hash| hash.parse().ok()),
            network: answer["network"].as_str().unwrap_or_default().into(),
            payer: answer["payer"].as_str().and_then(Address::read),
        })
    }
}

/// `None` if the flag is no boolean, or says yes beside a reason for no.
fn refusal(is_good: &Value, reason: &Value) -> Option<Option<Reason>> {
    match (is_good.as_bool()?, reason.as_str().unwrap_or_default()) {
        (true, "") => Some(None),
        (true, _) => None,
        (false, reason) => Some(Some(Reason::new(reason))),
    }
}

/// The answer of `/supported`, for a facilitator that pays gas from `signer` on these chains.
///
/// Needs the feature `evm`.
///
/// ```
/// # use ack_tower::evm::facilitator::supported;
/// let answer = supported([8453], "0x71C7656EC7ab88b098defB751B7401B5f6d8976F".parse()?);
/// assert_eq!(answer["kinds"][0]["network"], "eip155:8453");
/// # Ok::<(), ack_tower::Error>(())
/// ```
pub fn supported(chain_ids: impl IntoIterator<Item = u64>, signer: Address) -> Value {
    let kind = |version: Version, id| {
        let network = version.network(id)?;
        Some(json!({"x402Version": version as u8, "scheme": "exact", "network": network}))
    };
    let kinds = chain_ids.into_iter().flat_map(|id| [kind(Version::V2, id), kind(Version::V1, id)]);
    let kinds: Vec<_> = kinds.flatten().collect();
    json!({"kinds": kinds, "extensions": [], "signers": {"eip155:*": [signer]}})
}
