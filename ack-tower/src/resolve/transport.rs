//! One HTTP exchange of the fetcher.

use async_trait::async_trait;
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, Response};
use url::Url;

use super::clients::{Clients, guard_refusal};
use super::{FetchError, Network};
use crate::Body;

/// A host that has a status list in several forms is asked for the one that is a JWT.
const WANTED: &str = "application/vc+jwt, application/json, */*;q=0.8";

/// Sends one request and follows no redirect. It is a GET, or a POST of the JSON given.
#[async_trait]
pub(crate) trait Transport: Send + Sync + 'static {
    async fn send(&self, url: &Url, json: Option<Bytes>) -> Result<Response<Body>, FetchError>;
}

/// The real network.
pub(super) struct Http(pub(super) Clients);

impl Http {
    pub(super) fn new(network: &Network) -> Self {
        // Strangers can name any number of hosts, and each is asked about once a minute.
        Self(Clients::new(network, |builder| builder.pool_max_idle_per_host(0)))
    }

    fn explain(&self, url: &Url, error: reqwest::Error) -> FetchError {
        guard_refusal(&error).unwrap_or_else(|| {
            let error = format!("{:?}", error.without_url());
            tracing::debug!(error, "a fetch failed");
            FetchError::unavailable(if error.contains("InvalidCertificate") {
                "the host's certificate is not trusted here"
            } else if self.0.ignores_proxy(url) {
                "the host cannot be reached; HTTPS_PROXY counts only for hosts on the allow list"
            } else {
                "the host cannot be reached"
            })
        })
    }
}

#[async_trait]
impl Transport for Http {
    async fn send(&self, url: &Url, json: Option<Bytes>) -> Result<Response<Body>, FetchError> {
        let method = if json.is_some() { Method::POST } else { Method::GET };
        let client = self.0.guarded(url).await?;
        let mut request = client.request(method, url.clone()).header(ACCEPT, WANTED);
        if let Some(json) = json {
            request = request.header(CONTENT_TYPE, "application/json").body(json);
        }
        let response = request.send().await.map_err(|error| self.explain(url, error))?;
        Ok(Response::from(response).map(Body::new))
    }
}
