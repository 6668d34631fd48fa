//! A service that the seller has named and that takes JSON: a facilitator or a node.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, StatusCode};
use http_body_util::{BodyExt, Limited};
use serde_json::Value;
use url::Url;

use crate::proto::json;
use crate::resolve::Network;
use crate::resolve::clients::Clients;

/// Its URL may hold an API key, so only the origin is ever shown.
#[derive(Clone)]
pub(super) struct Endpoint {
    clients: Arc<Clients>,
    pub(super) url: Url,
    max_answer: usize,
}

/// Why a call has no answer.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CallError {
    #[error("the call was not made: {0}")]
    NotMade(String),
    /// The service may have acted on the call.
    #[error("the call got no usable answer: {0}")]
    Unanswered(String),
}

impl Endpoint {
    pub(super) fn new(url: Url, max_answer: usize, network: &Network) -> Self {
        let clients = Clients::new(network, |builder| {
            builder.retry(reqwest::retry::never()).connect_timeout(Duration::from_secs(5))
        });
        Self { clients: Arc::new(clients), url, max_answer }
    }

    pub(super) fn network(&self) -> &Network {
        &self.clients.network
    }

    pub(super) fn in_network(&self, network: &Network) -> Self {
        Self::new(self.url.clone(), self.max_answer, network)
    }

    /// Posts once. The answer is `Null` if it is not JSON.
    pub(super) async fn post(
        &self,
        url: Url,
        headers: HeaderMap,
        body: Bytes,
        timeout: Duration,
    ) -> Result<(StatusCode, Value), CallError> {
        let http = self.clients.named(&url).map_err(|why| CallError::NotMade(why.to_string()))?;
        let request = (http.post(url).timeout(timeout).body(body))
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json")
            .headers(headers);
        let response = request.send().await.map_err(|error| {
            if error.is_connect() {
                CallError::NotMade(format!("{self:?} cannot be reached"))
            } else if error.is_timeout() {
                CallError::Unanswered(format!("{self:?} took over {timeout:?}"))
            } else {
                CallError::Unanswered(format!("{self:?} broke off"))
            }
        })?;
        let (head, body) = http::Response::from(response).into_parts();
        let body = Limited::new(body, self.max_answer).collect().await.map_err(|_| {
            CallError::Unanswered(format!("the answer of {self:?} is cut short, late or too large"))
        })?;
        Ok((head.status, json::parse(&body.to_bytes()).unwrap_or_default()))
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url.origin().ascii_serialization())
    }
}
