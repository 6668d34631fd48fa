//! did:web and did:jwks.

use async_trait::async_trait;
use serde_json::Value;
use url::Url;

use super::{FetchError, FetchErrorKind, Fetcher, Resolver};
use crate::proto::{Did, DidDocument, json};
use crate::{Code, Error, Refusal};

/// The default [`Resolver`]: did:web and did:jwks, through the guarded [`Fetcher`].
///
/// ```
/// # use ack_tower::{Agent, resolve::{Resolver, WebResolver}};
/// # async fn example(agent: Agent) -> Result<(), ack_tower::BoxError> {
/// // Past the agent's cache, and without its check of the document's `id`.
/// let document = WebResolver::new().resolve(&"did:web:bank.example".parse()?, agent.fetcher()).await?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct WebResolver;

impl WebResolver {
    /// The resolver. It has no settings of its own.
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl Resolver for WebResolver {
    async fn resolve(&self, did: &Did, fetcher: &Fetcher) -> Result<DidDocument, Refusal> {
        if !matches!(did.method(), "web" | "jwks") {
            let detail = format!("{did} is not a did:web, did:key, did:pkh or did:jwks");
            return Err(Refusal::new(Code::DidNotFound, detail));
        }
        let base = did.base_url().map_err(|e| Refusal::new(Code::DidNotAllowed, e.to_string()))?;
        let document = if did.method() == "web" {
            let well_known = if base.path() == "/" { ".well-known/" } else { "" };
            let url = format!("{base}{well_known}did.json");
            DidDocument::from_json(&get(did, fetcher, &url).await?)
        } else {
            DidDocument::from_jwks(did, &key_set(did, fetcher, &base).await?)
        };
        document.map_err(|error| unusable(did, &error.to_string()))
    }
}

/// Where the editions of did:jwks say that a key set is.
enum Place {
    KeySet(String),
    /// OpenID's configuration, under the DID's own URL.
    Configuration(String),
    /// The same by RFC 8414. That is outside the DID's folder, so it has to name its issuer.
    Metadata(String),
}

fn places(base: &Url) -> Vec<Place> {
    let keys = Place::KeySet(format!("{base}.well-known/jwks.json"));
    let configuration = Place::Configuration(format!("{base}.well-known/openid-configuration"));
    let (origin, path) = (base.origin().ascii_serialization(), base.path().trim_end_matches('/'));
    if path.is_empty() {
        return vec![keys, configuration];
    }
    let metadata = Place::Metadata(format!("{origin}/.well-known/openid-configuration{path}"));
    vec![Place::KeySet(format!("{base}jwks.json")), keys, metadata, configuration]
}

/// The first place that has something counts. An outage never moves on to the next.
async fn key_set(did: &Did, fetcher: &Fetcher, base: &Url) -> Result<Value, Refusal> {
    for place in places(base) {
        let (Place::KeySet(url) | Place::Configuration(url) | Place::Metadata(url)) = &place;
        let found = match get(did, fetcher, url).await {
            Err(refusal) if refusal.code() == Code::DidNotFound => continue,
            found => found?,
        };
        let issuer = found["issuer"].as_str().map(|issuer| issuer.trim_end_matches('/'));
        match (&place, found["jwks_uri"].as_str()) {
            (Place::KeySet(_), _) => return Ok(found),
            (Place::Metadata(_), _) if issuer != base.as_str().strip_suffix('/') => {}
            (_, Some(url)) => return get(did, fetcher, url).await,
            (_, None) => {}
        }
    }
    Err(unusable(did, "its host has no jwks.json and no OpenID configuration for it"))
}

async fn get(did: &Did, fetcher: &Fetcher, url: &str) -> Result<Value, Refusal> {
    let body = fetcher.get(url).await.map_err(|error| failed(did, &error))?;
    read_json(&body).map_err(|error| unusable(did, &error.to_string()))
}

fn unusable(did: &Did, why: &str) -> Refusal {
    Refusal::new(Code::DidNotFound, format!("the document of {did} cannot be used: {why}"))
}

fn failed(did: &Did, error: &FetchError) -> Refusal {
    Refusal::new(code_of(error), format!("the document of {did} was not fetched: {error}"))
}

pub(super) fn code_of(error: &FetchError) -> Code {
    match error.kind() {
        FetchErrorKind::NotAllowed => Code::DidNotAllowed,
        FetchErrorKind::NotFound | FetchErrorKind::TooLarge => Code::DidNotFound,
        FetchErrorKind::Unavailable => Code::DidUnavailable,
    }
}

pub(super) fn read_json(body: &[u8]) -> Result<Value, Error> {
    // Editors on Windows put a byte order mark first.
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    json::parse(body).map_err(|_| Error::invalid("it is not JSON, or has a key twice"))
}
