//! A service that the seller has named and that takes JSON: a facilitator or a node.

use std::fmt;
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, StatusCode};
use http_body_util::{BodyExt, Limited};
use serde_json::Value;
use url::Url;

use crate::Error;
use crate::proto::did::is_loopback;
use crate::proto::json;

/// Its URL may hold an API key, so only the origin is ever shown.
#[derive(Clone)]
pub(super) struct Endpoint {
    http: reqwest::Client,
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
    pub(super) fn new(what: &str, url: &str, max_answer: usize) -> Result<Self, Error> {
        let url = Url::parse(url.trim())
            .ok()
            .filter(|url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url)));
        let url = url.ok_or_else(|| {
            Error::invalid(format!("the {what}'s URL must be https, or http on loopback"))
        })?;
        let http = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(Duration::from_secs(5))
            .user_agent(concat!("ack-tower/", env!("CARGO_PKG_VERSION")));
        let http = if is_loopback(&url) { http.no_proxy() } else { http };
        let http = (http.build())
            .map_err(|error| Error::invalid("the HTTP client cannot be set up").caused_by(error))?;
        Ok(Self { http, url, max_answer })
    }

    /// Posts once. The answer is `Null` if it is not JSON.
    pub(super) async fn post(
        &self,
        url: Url,
        headers: HeaderMap,
        body: &Value,
        timeout: Duration,
    ) -> Result<(StatusCode, Value), CallError> {
        let request = (self.http.post(url).timeout(timeout).body(json::to_vec(body)))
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
