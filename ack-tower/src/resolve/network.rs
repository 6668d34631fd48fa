//! One HTTP exchange, made only with addresses that the guard has seen.

use std::error::Error as _;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, Response};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::sync::Semaphore;
use url::Url;

use super::{FetchError, address};
use crate::Body;

/// Sends one request and follows no redirect. It is a GET, or a POST of the JSON given.
#[async_trait]
pub(crate) trait Transport: Send + Sync + 'static {
    async fn send(&self, url: &Url, json: Option<Bytes>) -> Result<Response<Body>, FetchError>;
}

/// Finds the addresses of a name. It may block.
pub(crate) type Lookup = fn(&str) -> io::Result<Vec<SocketAddr>>;

/// A DNS hook that refuses names with an address that is not public. The client connects to the
/// very addresses that were checked, so a second answer from DNS changes nothing.
#[derive(Debug, Clone)]
pub(crate) struct GuardedDns {
    lookup: Lookup,
    /// A lookup cannot be cancelled, so its thread counts until it really ends.
    threads: Arc<Semaphore>,
}

impl GuardedDns {
    pub(crate) fn new(lookup: Lookup) -> Self {
        Self { lookup, threads: Arc::new(Semaphore::new(super::AT_ONCE)) }
    }

    pub(crate) fn guard(self, builder: reqwest::ClientBuilder) -> reqwest::ClientBuilder {
        // A proxy would resolve names out of the guard's sight.
        builder.dns_resolver(self).no_proxy()
    }
}

impl Default for GuardedDns {
    fn default() -> Self {
        Self::new(|name| Ok((name, 0).to_socket_addrs()?.collect()))
    }
}

impl Resolve for GuardedDns {
    fn resolve(&self, name: Name) -> Resolving {
        let Self { lookup, threads } = self.clone();
        Box::pin(async move {
            let permit = threads.acquire_owned().await?;
            let look_up = move || -> Result<_, crate::BoxError> {
                let _permit = permit;
                let found = lookup(name.as_str())?;
                found.iter().try_for_each(|at| address::check_resolved(name.as_str(), at.ip()))?;
                Ok(found)
            };
            let found = tokio::task::spawn_blocking(look_up).await??;
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}

/// The real network.
#[derive(Debug, Default)]
pub(crate) struct Network {
    dns: GuardedDns,
    /// Loading the root certificates is slow, and many agents never fetch.
    client: OnceLock<Result<reqwest::Client, FetchError>>,
}

impl Network {
    #[cfg(test)]
    pub(crate) fn with_lookup(lookup: Lookup) -> Self {
        Self { dns: GuardedDns::new(lookup), client: OnceLock::new() }
    }

    fn build(&self) -> Result<reqwest::Client, FetchError> {
        let builder = (self.dns.clone().guard(reqwest::Client::builder()))
            .redirect(reqwest::redirect::Policy::none())
            // Strangers can name any number of hosts, and each is asked about once a minute.
            .pool_max_idle_per_host(0)
            .user_agent(concat!("ack-tower/", env!("CARGO_PKG_VERSION")));
        builder.build().map_err(|error| {
            tracing::error!(?error, "cannot make an HTTP client");
            FetchError::unavailable("this server cannot make HTTPS requests")
        })
    }
}

#[async_trait]
impl Transport for Network {
    async fn send(&self, url: &Url, json: Option<Bytes>) -> Result<Response<Body>, FetchError> {
        let client = self.client.get_or_init(|| self.build()).as_ref().map_err(Clone::clone)?;
        let method = if json.is_some() { Method::POST } else { Method::GET };
        let mut request =
            client.request(method, url.clone()).header(ACCEPT, "application/json, */*;q=0.8");
        if let Some(json) = json {
            request = request.header(CONTENT_TYPE, "application/json").body(json);
        }
        match request.send().await {
            Ok(response) => Ok(Response::from(response).map(Body::new)),
            Err(error) => Err(guard_refusal(&error).unwrap_or_else(|| {
                tracing::debug!(error = ?error.without_url(), "a fetch failed");
                FetchError::unavailable("the host cannot be reached")
            })),
        }
    }
}

/// The guard's refusal, if that is why a client failed.
pub(crate) fn guard_refusal(error: &reqwest::Error) -> Option<FetchError> {
    let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.find_map(|cause| cause.downcast_ref().cloned())
}
