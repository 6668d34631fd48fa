//! x402 over HTTP, versions 1 and 2.

use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};

use crate::evm::facilitator::Settlement;
use crate::evm::requirements::{Requirements, Version};
use crate::evm::{Reason, SignedAuthorization};
use crate::proto::encoding::{base64, from_any_base64};
use crate::proto::headers::{
    PAYMENT_REQUIRED, PAYMENT_RESPONSE, PAYMENT_SIGNATURE, X_PAYMENT, X_PAYMENT_RESPONSE,
};
use crate::proto::json;

const MAX_HEADER_BYTES: usize = 32 * 1024;
pub(super) const PAYMENT_IDENTIFIER: &str = "payment-identifier";

/// The header that carries a payment.
pub(super) fn payment_header(version: Version) -> HeaderName {
    match version {
        Version::V1 => X_PAYMENT,
        Version::V2 => PAYMENT_SIGNATURE,
    }
}

/// The header that says how a payment ended.
pub(super) fn result_header(version: Version) -> HeaderName {
    match version {
        Version::V1 => X_PAYMENT_RESPONSE,
        Version::V2 => PAYMENT_RESPONSE,
    }
}

/// A header's value: JSON in padded base64, the only form that the official clients read.
pub(super) fn encode(message: &Value) -> HeaderValue {
    // Base64 is always a valid value.
    HeaderValue::try_from(base64(json::to_vec(message))).unwrap_or(HeaderValue::from_static(""))
}

pub(crate) fn decode(value: &[u8]) -> Result<Value, Reason> {
    let text = std::str::from_utf8(value).ok().filter(|text| text.len() <= MAX_HEADER_BYTES);
    let bytes = text.and_then(|text| from_any_base64(text.trim())).ok_or(Reason::PAYLOAD)?;
    json::parse(&bytes).ok().filter(Value::is_object).ok_or(Reason::PAYLOAD)
}

/// How a payment ended, if the response says.
pub(super) fn settlement(headers: &HeaderMap) -> Option<Settlement> {
    let value = headers.get(PAYMENT_RESPONSE).or_else(|| headers.get(X_PAYMENT_RESPONSE))?;
    Settlement::read(&decode(value.as_bytes()).ok()?)
}

/// The x402 part of a 402, as a buyer reads it.
#[derive(Debug, Clone)]
pub(crate) struct Required {
    pub(super) version: Version,
    message: Value,
}

impl Required {
    /// Reads the header of version 2, or else the body of version 1. `None` is a 402 without x402.
    pub(crate) fn read(headers: &HeaderMap, body: &[u8]) -> Option<Result<Self, Reason>> {
        let message = match headers.get(PAYMENT_REQUIRED) {
            Some(value) => decode(value.as_bytes()),
            None => Ok(json::parse(body).ok().filter(|body| body.get("x402Version").is_some())?),
        };
        Some(message.and_then(|message| Ok(Self { version: Version::of(&message)?, message })))
    }

    /// Each entry of `accepts` that is `exact` by EIP-3009, as it was written and as it is read.
    pub(crate) fn accepts(&self) -> impl Iterator<Item = (&Value, Requirements)> {
        let entries = self.message["accepts"].as_array().into_iter().flatten();
        entries.filter_map(|entry| Some((entry, Requirements::read(entry).ok()?)))
    }

    /// Whether an entry is `exact` on an EVM chain, and its other terms cannot be read.
    pub(super) fn has_unreadable_terms(&self) -> bool {
        let mut entries = self.message["accepts"].as_array().into_iter().flatten();
        entries.any(|entry| Requirements::read(entry) == Err(Reason::REQUIREMENTS))
    }

    /// Why the seller asks, or asks again. It is the seller's own text.
    pub(super) fn error(&self) -> Option<&str> {
        self.message["error"].as_str()
    }

    /// What is for sale, in the seller's words. Version 1 has it in each entry.
    pub(super) fn description<'a>(&'a self, entry: &'a Value) -> Option<&'a str> {
        self.message["resource"]["description"].as_str().or(entry["description"].as_str())
    }

    pub(super) fn has_extension(&self, name: &str) -> bool {
        self.message["extensions"].get(name).is_some()
    }

    /// The header that pays `entry`. The identifier is sent if the seller asks for one, and is 16
    /// to 128 letters, digits, `-` and `_`.
    pub(super) fn pay(
        &self,
        entry: &Value,
        signed: &SignedAuthorization,
        identifier: &str,
    ) -> (HeaderName, HeaderValue) {
        let mut payment = json!({"x402Version": self.version as u8, "payload": signed.payload()});
        if self.version == Version::V1 {
            payment["scheme"] = entry["scheme"].clone();
            payment["network"] = entry["network"].clone();
        } else {
            payment["accepted"] = entry.clone();
            for name in ["resource", "extensions"] {
                if self.message[name].is_object() {
                    payment[name] = self.message[name].clone();
                }
            }
            let info = payment.pointer_mut(&format!("/extensions/{PAYMENT_IDENTIFIER}/info"));
            if let Some(Value::Object(info)) = info {
                info.insert("id".into(), identifier.into());
            }
        }
        let mut value = encode(&payment);
        value.set_sensitive(true);
        (payment_header(self.version), value)
    }
}
