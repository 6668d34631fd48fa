//! MPP's `evm` charge over HTTP: challenges, credentials and receipts.

use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};

use super::header::{self, Parameters};
use crate::evm::{Address, Asset, Bytes32, SignedAuthorization};
use crate::proto::encoding::{base64url, from_any_base64};
use crate::proto::headers::{PAYMENT_AUTHORIZATION, PAYMENT_RECEIPT};
use crate::proto::{Amount, Timestamp, json};

const MAX_HEADER_BYTES: usize = 32 * 1024;

/// JSON in base64url. Members are sorted, as RFC 8785 asks of `request` and `opaque`.
pub(super) fn encode(message: &Value) -> String {
    let mut message = message.clone();
    message.sort_all_objects();
    base64url(json::to_vec(&message))
}

pub(super) fn decode(text: &str) -> Option<Value> {
    let bytes = from_any_base64(Some(text.trim()).filter(|text| text.len() <= MAX_HEADER_BYTES)?)?;
    json::parse(&bytes).ok().filter(Value::is_object)
}

/// How an authorization's nonce is made from its challenge. Nothing on the wire tells which.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum NonceForm {
    /// The hash of the JSON `["id","realm"]`, as mppx has it since 0.13.
    List,
    /// The hash of the id followed by the realm, as the draft has it.
    Joined,
}

/// The `request` of an `evm` charge that an EIP-3009 authorization can pay.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Charge {
    pub(super) chain_id: u64,
    pub(super) asset: Address,
    pub(super) pay_to: Address,
    pub(super) amount: Amount,
}

impl Charge {
    fn read(request: &Value) -> Option<Self> {
        let details = &request["methodDetails"];
        let types = json::one_or_many(details.get("credentialTypes"));
        let is_payable = types.iter().any(|kind| kind == "authorization")
            && json::one_or_many(details.get("splits")).is_empty();
        let address = |name| Address::read(request.get(name)?.as_str()?);
        is_payable.then_some(Self {
            chain_id: Amount::from_json(&details["chainId"]).ok()?.try_into().ok()?,
            asset: address("currency")?,
            pay_to: address("recipient")?,
            amount: Amount::from_json(&request["amount"]).ok()?,
        })
    }

    pub(super) fn to_json(self, decimals: u8) -> Value {
        json!({
            "amount": self.amount, "currency": self.asset, "recipient": self.pay_to,
            "methodDetails": {
                "chainId": self.chain_id, "decimals": decimals, "credentialTypes": ["authorization"],
            },
        })
    }

    pub(super) fn is_in(&self, asset: &Asset) -> bool {
        (self.chain_id, self.asset) == (asset.chain_id(), asset.address())
    }
}

/// A `Payment` challenge. Its parameters are kept as they came, since a credential echoes them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Challenge(pub(super) Parameters);

impl Challenge {
    /// Every challenge in a response, of whichever method.
    pub(crate) fn all(headers: &HeaderMap) -> Vec<Self> {
        let lines = headers.get_all(WWW_AUTHENTICATE).iter();
        (lines.filter(|line| line.len() <= MAX_HEADER_BYTES))
            .flat_map(|line| header::read(&String::from_utf8_lossy(line.as_bytes())))
            .map(Self)
            .filter(Self::is_whole)
            .collect()
    }

    /// Reads a credential's echo. Over MCP, and from older clients, the parameters that hold JSON
    /// come as objects.
    fn from_json(echo: &Value) -> Option<Self> {
        let parameters = echo.as_object()?.iter().filter_map(|(name, value)| match value {
            Value::String(text) => Some((name.clone(), text.clone())),
            Value::Object(_) => Some((name.clone(), encode(value))),
            _ => None,
        });
        Some(Self(parameters.collect())).filter(Self::is_whole)
    }

    fn is_whole(&self) -> bool {
        ["id", "realm", "method", "intent", "request"].iter().all(|name| !self.get(name).is_empty())
    }

    /// A parameter, which is empty if it is missing.
    pub(super) fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// What it asks for, if it is an `evm` charge that an authorization can pay.
    pub(crate) fn charge(&self) -> Option<Charge> {
        let is_evm_charge = self.get("method") == "evm" && self.get("intent") == "charge";
        Charge::read(&decode(self.get("request")).filter(|_| is_evm_charge)?)
    }

    /// When it runs out, if it says so readably.
    pub(super) fn expires(&self) -> Option<Timestamp> {
        self.get("expires").parse().ok()
    }

    /// The nonce of the authorization that pays it.
    pub(crate) fn nonce(&self, form: NonceForm) -> Bytes32 {
        let parts = [self.get("id"), self.get("realm")];
        match form {
            NonceForm::List => Bytes32::keccak(json::to_vec(&parts)),
            NonceForm::Joined => Bytes32::keccak(parts.concat()),
        }
    }

    /// The header in which the credential is to be sent. `None` if the seller names any but the
    /// two that are meant for it.
    pub(super) fn credential_header(&self) -> Option<HeaderName> {
        let named = self.0.get("header").map_or("authorization", String::as_str);
        let mut known = [AUTHORIZATION, PAYMENT_AUTHORIZATION].into_iter();
        known.find(|name| name.as_str().eq_ignore_ascii_case(named))
    }

    /// The value of that header.
    pub(crate) fn pay(&self, asset: &Asset, signed: &SignedAuthorization) -> Option<HeaderValue> {
        let mut payload = json!(signed.authorization().fields());
        payload["type"] = "authorization".into();
        payload["signature"] = signed.signature_text().into();
        let source = asset.did_of(signed.authorization().from()).ok()?;
        let credential = json!({"challenge": self.0, "payload": payload, "source": source});
        let mut value = HeaderValue::try_from(format!("Payment {}", encode(&credential))).ok()?;
        value.set_sensitive(true);
        Some(value)
    }
}

/// A challenge's echo, and the authorization that pays it.
#[derive(Debug, Clone)]
pub(crate) struct Credential {
    pub(crate) challenge: Challenge,
    pub(crate) signed: SignedAuthorization,
}

impl Credential {
    /// What follows the scheme in a header's value, if that is `Payment`.
    pub(crate) fn text_in(value: &[u8]) -> Option<&[u8]> {
        let (scheme, rest) = value.trim_ascii().split_at_checked("payment".len())?;
        let is_whole_word = rest.first().is_none_or(u8::is_ascii_whitespace);
        (scheme.eq_ignore_ascii_case(b"payment") && is_whole_word).then_some(rest)
    }

    pub(crate) fn from_text(text: &[u8]) -> Option<Self> {
        Self::from_json(&decode(std::str::from_utf8(text).ok()?)?)
    }

    pub(super) fn from_json(credential: &Value) -> Option<Self> {
        let payload = Some(&credential["payload"]).filter(|it| it["type"] == "authorization")?;
        Some(Self {
            challenge: Challenge::from_json(&credential["challenge"])?,
            signed: SignedAuthorization::read(payload, &payload["signature"]).ok()?,
        })
    }
}

/// The transaction that a response's `Payment-Receipt` names.
pub(super) fn settled_in(headers: &HeaderMap) -> Option<Bytes32> {
    let receipt = decode(headers.get(PAYMENT_RECEIPT)?.to_str().ok()?)?;
    receipt["reference"].as_str().filter(|_| receipt["status"] == "success")?.parse().ok()
}
