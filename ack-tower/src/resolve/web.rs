//! did:web and did:jwks.

use async_trait::async_trait;
use serde_json::Value;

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
        let well_known = if base.path() == "/" { ".well-known/" } else { "" };
        let get = async |url: String| -> Result<Value, Refusal> {
            let body = fetcher.get(&url).await.map_err(|error| failed(did, &error))?;
            read_json(&body).map_err(|error| unusable(did, &error.to_string()))
        };
        let document = if did.method() == "web" {
            DidDocument::from_json(&get(format!("{base}{well_known}did.json")).await?)
        } else {
            let keys = match get(format!("{base}{well_known}jwks.json")).await {
                Err(refusal) if refusal.code() == Code::DidNotFound => {
                    let settings = get(format!("{base}.well-known/openid-configuration")).await?;
                    get(settings["jwks_uri"].as_str().ok_or(refusal)?.to_owned()).await?
                }
                keys => keys?,
            };
            DidDocument::from_jwks(did, &keys)
        };
        document.map_err(|error| unusable(did, &error.to_string()))
    }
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
