//! The server behind the proxy, and the connections to it.

use std::sync::Arc;
use std::time::Duration;

use ack_axum::server::Activity;
use ack_axum::{Body, Code, Refusal};
use http::header::UPGRADE;
use http::{HeaderMap, Request, Response, Uri, Version};
use http_body_util::BodyExt;
use hyper_rustls::{ConfigBuilderExt, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::{self, ClientConfig, RootCertStore};
use url::Url;

use super::silence::limit_silence;

const CONNECT_TIME: Duration = Duration::from_secs(10);
/// Under the 5 s after which uvicorn and Node close a connection, so that no request crosses that.
const POOL_TIME: Duration = Duration::from_secs(4);

type Pool = Client<HttpsConnector<HttpConnector>, Body>;

pub(super) struct Upstream {
    /// Without a slash at the end.
    pub(super) url: String,
    /// What the proxy adds to each request, such as the upstream's API key.
    pub(super) headers: HeaderMap,
    timeout: Duration,
    usual: Pool,
    /// An upgrade is a feature of HTTP/1.1.
    for_upgrades: Pool,
}

impl Upstream {
    pub(super) fn new(
        url: &Url,
        headers: HeaderMap,
        timeout: Duration,
        only_http2: bool,
    ) -> Result<Self, rustls::Error> {
        let tls = ClientConfig::builder_with_provider(Arc::new(default_provider()));
        let tls = tls.with_safe_default_protocol_versions()?;
        // A machine that only forwards plain HTTP need not have root certificates.
        let tls = match url.scheme() {
            "https" => tls.try_with_platform_verifier()?,
            _ => tls.with_root_certificates(RootCertStore::empty()),
        };
        let tls = tls.with_no_client_auth();
        let connector =
            || HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIME));
        let mut pool = Client::builder(TokioExecutor::new());
        pool.pool_timer(TokioTimer::new()).pool_idle_timeout(POOL_TIME);
        let for_upgrades = pool.build(connector().enable_http1().wrap_connector(tcp.clone()));
        let either = connector().enable_all_versions().wrap_connector(tcp);
        let usual = pool.http2_only(only_http2).build(either);
        let url = url.as_str().trim_end_matches('/').to_owned();
        Ok(Self { url, headers, timeout, usual, for_upgrades })
    }

    /// Sends a request with the path and query that it has. The time limit is on silence, so a
    /// long upload or download that makes progress does not run into it.
    pub(super) async fn send(&self, request: Request<Body>) -> Result<Response<Body>, Refusal> {
        let (mut head, body) = request.into_parts();
        let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
        head.uri = Uri::try_from(format!("{}{target}", self.url))
            .map_err(|_| Refusal::new(Code::TooLarge, "the URL is too long"))?;
        head.version = Version::HTTP_11;
        head.headers.extend(self.headers.clone());
        let pool =
            if head.headers.contains_key(UPGRADE) { &self.for_upgrades } else { &self.usual };

        let activity = Activity::default();
        let progress = activity.clone();
        let body = Body::new(body.inspect_frame(move |_| progress.touch()));
        let outcome = tokio::select! {
            outcome = pool.request(Request::from_parts(head, body)) => outcome,
            () = activity.idle_for(self.timeout) => {
                tracing::warn!(upstream = self.url, "the upstream did not answer in time");
                let detail = "the server behind the proxy did not answer in time";
                return Err(Refusal::new(Code::UpstreamTimeout, detail));
            }
        };
        let response = outcome.map_err(|error| {
            tracing::warn!(upstream = self.url, ?error, "the upstream failed");
            failed()
        })?;
        Ok(response.map(|body| limit_silence(Body::new(body), self.timeout)))
    }
}

/// The cause and the address go to the log alone.
pub(super) fn failed() -> Refusal {
    Refusal::new(Code::UpstreamUnavailable, "the server behind the proxy gave no usable answer")
}
