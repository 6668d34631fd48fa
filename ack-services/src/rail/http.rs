//! Calls to an API that the operator chose.

use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value;

use crate::Error;

const MAX_ANSWER: usize = 8 << 20;
const TIMEOUT: Duration = Duration::from_secs(20);

pub(super) async fn send(
    request: RequestBuilder,
    peer: &str,
) -> Result<(StatusCode, HeaderMap, Value), Error> {
    let lost = |error: reqwest::Error| {
        Error::unavailable(format!("{peer} did not answer: {}", error.without_url()))
    };
    let mut response = request.timeout(TIMEOUT).send().await.map_err(lost)?;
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
