//! The one way in which a URL that a stranger chose is fetched.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use http::Response;
use http::header::LOCATION;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde_json::Value;
use tokio::sync::Semaphore;
use url::Url;

use super::{AT_ONCE, FetchError, FetchErrorKind, Network, Transport};
use crate::coding::{self, CodingError};
use crate::proto::json;
use crate::{Body, Limits};

/// Fetches URLs that strangers choose: over HTTPS, from public addresses and those that the
/// agent's [`Network`] allows, within its [`Limits`]. Each redirect is checked like the first URL.
///
/// Get one from [`Agent::fetcher`](crate::Agent::fetcher).
///
/// ```
/// # use ack_tower::{Agent};
/// # async fn example(agent: Agent, url_from_a_caller: &str) -> Result<(), ack_tower::BoxError> {
/// let bytes = agent.fetcher().get(url_from_a_caller).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Fetcher(Arc<Shared>);

struct Shared {
    transport: Arc<dyn Transport>,
    turns: Semaphore,
    limits: Limits,
    network: Network,
}

impl Fetcher {
    pub(crate) fn new(transport: Arc<dyn Transport>, limits: &Limits, network: &Network) -> Self {
        let (turns, limits) = (Semaphore::new(AT_ONCE), limits.clone());
        Self(Arc::new(Shared { transport, turns, limits, network: network.clone() }))
    }

    pub(crate) fn network(&self) -> &Network {
        &self.0.network
    }

    /// Refuses a URL that would not be fetched, as far as that shows without asking DNS.
    pub fn check(&self, url: &str) -> Result<(), FetchError> {
        self.0.network.check(&parse(url)?)
    }

    /// Gets a document.
    pub async fn get(&self, url: &str) -> Result<Bytes, FetchError> {
        self.get_up_to(parse(url)?, self.0.limits.document_bytes).await
    }

    /// Posts JSON, and succeeds on a 2xx. A redirect is not followed.
    pub async fn post(&self, url: &str, json: &Value) -> Result<(), FetchError> {
        let (url, json) = (parse(url)?, Some(json::to_vec(json).into()));
        self.in_time(async { succeeded(&self.send(&url, json).await?) }).await
    }

    pub(crate) async fn get_up_to(&self, mut url: Url, max: usize) -> Result<Bytes, FetchError> {
        self.in_time(async {
            for _ in 0..=self.0.limits.redirects {
                let response = self.send(&url, None).await?;
                let Some(next) = redirect(&url, &response) else {
                    succeeded(&response)?;
                    return read(response, max).await;
                };
                url = next;
            }
            Err(FetchError::not_allowed("the host redirects too often"))
        })
        .await
    }

    pub(super) async fn get_without_redirects(&self, url: &Url) -> Result<Bytes, FetchError> {
        self.in_time(async {
            let response = self.send(url, None).await?;
            if response.status().is_redirection() {
                return Err(FetchError::not_allowed("the host redirects"));
            }
            succeeded(&response)?;
            read(response, self.0.limits.document_bytes).await
        })
        .await
    }

    async fn send(&self, url: &Url, json: Option<Bytes>) -> Result<Response<Body>, FetchError> {
        self.0.network.check(url)?;
        self.0.transport.send(url, json).await
    }

    /// Waiting for a turn counts as time, so nothing queues for long.
    async fn in_time<T>(
        &self,
        fetch: impl Future<Output = Result<T, FetchError>>,
    ) -> Result<T, FetchError> {
        let in_turn = async {
            let _turn = self.0.turns.acquire().await;
            fetch.await
        };
        (tokio::time::timeout(self.0.limits.fetch_time, in_turn).await)
            .unwrap_or_else(|_| Err(FetchError::unavailable("the host did not answer in time")))
    }
}

impl fmt::Debug for Fetcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Fetcher").field("network", &self.0.network)).finish_non_exhaustive()
    }
}

fn parse(url: &str) -> Result<Url, FetchError> {
    Url::parse(url).map_err(|_| FetchError::not_allowed("it is not a URL"))
}

fn redirect(from: &Url, response: &Response<Body>) -> Option<Url> {
    let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
    from.join(location?.to_str().ok()?).ok()
}

fn succeeded(response: &Response<Body>) -> Result<(), FetchError> {
    match response.status().as_u16() {
        200..=299 => Ok(()),
        408 | 425 | 429 | 500.. => Err(FetchError::unavailable("the host is failing")),
        _ => Err(FetchError::new(FetchErrorKind::NotFound, "the host does not serve it")),
    }
}

async fn read(response: Response<Body>, max_bytes: usize) -> Result<Bytes, FetchError> {
    let (head, body) = response.into_parts();
    let too_large = FetchError::new(FetchErrorKind::TooLarge, "it is over the size limit");
    if body.known_size().is_some_and(|size| size > max_bytes) {
        return Err(too_large);
    }
    let whole = match Limited::new(body, max_bytes).collect().await {
        Ok(whole) => whole.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => return Err(too_large),
        Err(_) => return Err(FetchError::unavailable("the host broke off")),
    };
    // An object store serves a file as it was uploaded, whatever is asked for.
    match coding::decode(&head.headers, &whole, max_bytes) {
        Ok(plain) => Ok(plain.unwrap_or(whole)),
        Err(CodingError::TooLarge) => Err(too_large),
        Err(_) => Err(FetchError::new(FetchErrorKind::NotFound, "its compression cannot be read")),
    }
}
