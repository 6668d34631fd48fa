//! Calls to an API that the operator chose.

use std::time::Duration;

use ack_axum::proto::Did;
use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder, StatusCode, redirect};
use serde_json::Value;
use url::Url;

use crate::Error;

const MAX_ANSWER: usize = 8 << 20;

pub(super) fn client() -> Result<Client, Error> {
    let builder = Client::builder().redirect(redirect::Policy::none()).no_proxy();
    builder
        .timeout(Duration::from_secs(20))
        .build()
        .map_err(|error| Error::unavailable(format!("the HTTP client cannot be set up: {error}")))
}

/// The URL may hold an API key, so no message shows it.
pub(super) fn endpoint(url: &str, setting: &str) -> Result<Url, Error> {
    // The sites that have a did:web are those on https, and those on loopback.
    let is_safe = |url: &Url| Did::from_url(&url.origin().ascii_serialization()).is_ok();
    Url::parse(url).ok().filter(is_safe).ok_or_else(|| {
        Error::invalid(format!("{setting} must be an https URL, or http on loopback"))
    })
}

pub(super) async fn send(
    request: RequestBuilder,
    peer: &str,
) -> Result<(StatusCode, HeaderMap, Value), Error> {
    let lost = |error: reqwest::Error| {
        Error::unavailable(format!("{peer} did not answer: {}", error.without_url()))
    };
    let mut response = request.send().await.map_err(lost)?;
    let (status, mut body) = (response.status(), Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(lost)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_ANSWER {
            return Err(Error::unavailable(format!("the answer of {peer} is too long")));
        }
    }
    let json = serde_json::from_slice(&body)
        .map_err(|_| Error::unavailable(format!("{peer} answered {status} with no JSON")))?;
    Ok((status, std::mem::take(response.headers_mut()), json))
}
