//! Calling a facilitator.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use serde_json::Value;

use super::cdp::CdpKey;
use super::messages::{Settlement, Verdict};
use crate::Error;
use crate::evm::endpoint::{CallError, Endpoint};
use crate::proto::Timestamp;
use crate::resolve::Network;

const MAX_ANSWER: usize = 64 * 1024;
const VERIFY_TIMEOUT: Duration = Duration::from_secs(10);

/// A facilitator that speaks x402 version 2, and how to sign in to it. No redirect is followed.
///
/// Needs the feature `evm`.
///
/// ```
/// # use ack_tower::evm::{Chain, Facilitator};
/// # fn terms(key_id: &str, secret: &str) -> Result<(), ack_tower::Error> {
/// let coinbase = Facilitator::new(Facilitator::COINBASE)?.cdp_key(key_id, secret)?;
/// let payee = Chain::base().usdc().pay_to("0x71C7656EC7ab88b098defB751B7401B5f6d8976F")?;
/// let usdc = payee.settled_by(coinbase);
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Facilitator {
    endpoint: Endpoint,
    headers: HeaderMap,
    cdp_key: Option<CdpKey>,
    timeout: Duration,
}

impl Facilitator {
    /// The URL of Coinbase's facilitator, which needs a [`cdp_key`](Self::cdp_key).
    pub const COINBASE: &str = "https://api.cdp.coinbase.com/platform/v2/x402";

    /// The facilitator whose routes are under `url`, which is `https`, or `http` to a host that
    /// cannot be public, such as `localhost` or `facilitator`.
    pub fn new(url: &str) -> Result<Self, Error> {
        let url = Network::service_url("the facilitator's URL", url)?;
        let endpoint = Endpoint::new(url, MAX_ANSWER, &Network::new());
        let timeout = Duration::from_secs(60);
        Ok(Self { endpoint, headers: HeaderMap::new(), cdp_key: None, timeout })
    }

    /// Reaches the facilitator, and the [node](crate::evm::Terms::node) beside it, with this
    /// network's proxy and certificate authorities.
    pub fn network(mut self, network: &Network) -> Self {
        self.endpoint = self.endpoint.in_network(network);
        self
    }

    pub(in crate::evm) fn own_network(&self) -> &Network {
        self.endpoint.network()
    }

    /// Sends this header with every call, such as an API key or `authorization`.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, Error> {
        let name = HeaderName::try_from(name.trim())
            .map_err(|_| Error::invalid("a header's name is one word, such as x-api-key"))?;
        let value = secret(value).filter(|value| !value.is_empty());
        let wrong = || Error::invalid(format!("the value of {name} must be one line of text"));
        let value = value.ok_or_else(wrong)?;
        self.headers.insert(name, value);
        Ok(self)
    }

    /// Signs each call with an API key of the Coinbase Developer Platform. The secret is an
    /// Ed25519 key in base64, or a P-256 key in PEM.
    pub fn cdp_key(self, id: &str, secret: &str) -> Result<Self, Error> {
        Ok(Self { cdp_key: Some(CdpKey::new(id, secret)?), ..self })
    }

    /// How long settling may take. The default is 60 seconds. Verifying gets at most 10.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub(crate) async fn verify(&self, body: Bytes, now: Timestamp) -> Result<Verdict, CallError> {
        let timeout = self.timeout.min(VERIFY_TIMEOUT);
        let (status, answer) = self.call("verify", body, now, timeout).await?;
        let verdict = Verdict::read(&answer).filter(|it| agrees(status, it.refusal.is_none()));
        verdict.ok_or_else(|| self.misshapen(status))
    }

    pub(crate) async fn settle(
        &self,
        body: Bytes,
        now: Timestamp,
    ) -> Result<Settlement, CallError> {
        let (status, answer) = self.call("settle", body, now, self.timeout).await?;
        let settled = Settlement::read(&answer).filter(|it| agrees(status, it.refusal.is_none()));
        settled.ok_or_else(|| self.misshapen(status))
    }

    async fn call(
        &self,
        route: &str,
        body: Bytes,
        now: Timestamp,
        timeout: Duration,
    ) -> Result<(StatusCode, Value), CallError> {
        let (mut url, mut headers) = (self.endpoint.url.clone(), self.headers.clone());
        url.set_path(&format!("{}/{route}", url.path().trim_end_matches('/')));
        if let Some(key) = &self.cdp_key {
            let token = key.token(&url, now).await.ok();
            let bearer = token.and_then(|token| secret(&format!("Bearer {token}")));
            let unsigned = || CallError::NotMade("the CDP key cannot sign".into());
            headers.insert(AUTHORIZATION, bearer.ok_or_else(unsigned)?);
        }
        self.endpoint.post(url, headers, body, timeout).await
    }

    fn misshapen(&self, status: StatusCode) -> CallError {
        let host = &self.endpoint;
        match status.as_u16() {
            401..=403 => CallError::NotMade(format!("{host:?} refuses this seller with {status}")),
            404 | 405 | 429 => CallError::NotMade(format!("{host:?} answered {status}")),
            _ => CallError::Unanswered(format!("{host:?} answered {status} in an unknown form")),
        }
    }
}

/// A yes comes with a success. A no may come with a 4xx too, but a 5xx judges no payment.
fn agrees(status: StatusCode, is_yes: bool) -> bool {
    status.is_success() || (!is_yes && matches!(status.as_u16(), 400 | 402 | 409 | 412 | 422))
}

fn secret(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text.trim()).ok()?;
    value.set_sensitive(true);
    Some(value)
}

impl fmt::Debug for Facilitator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Facilitator").field("origin", &self.endpoint).finish_non_exhaustive()
    }
}
