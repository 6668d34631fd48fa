//! Web Bot Auth (draft-ietf-webbotauth-httpsig-protocol): a signer is an origin that publishes a
//! directory of keys, and its signature need cover no more than the host that it calls.

use http::HeaderMap;
use serde_json::{Value, json};

use super::base::RequestView;
use super::input::{self, Input};
use super::read::{HttpSignature, Nonce};
use crate::proto::error::Error;
use crate::proto::freshness::Window;
use crate::proto::refusal::Refusal;
use crate::proto::{Algorithm, Did, DidDocument, PublicKey, Timestamp};

/// Where an origin's key directory is.
pub(crate) const KEY_DIRECTORY: &str = "/.well-known/http-message-signatures-directory";

/// As seconds, this would be the year 5138. Cloudflare's directories have milliseconds.
const FIRST_IN_MILLISECONDS: f64 = 1e11;

/// The origin of a bot, such as `https://bot.example`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct BotOrigin {
    url: String,
    /// The origin's did:web, by which caches and replay records know it. A bot has not proved it.
    pub(crate) name: Did,
}

impl BotOrigin {
    /// Earlier drafts named the directory itself, so that is taken too.
    pub(crate) fn parse(text: &str) -> Result<Self, Error> {
        let name = Did::from_url(text.strip_suffix(KEY_DIRECTORY).unwrap_or(text)).ok();
        name.as_ref().and_then(Self::of).ok_or_else(|| {
            Error::invalid("a bot is named by an origin such as https://bot.example, with no path")
        })
    }

    /// `None` unless this is the did:web of a whole site.
    pub(crate) fn of(did: &Did) -> Option<Self> {
        let url = did.base_url().ok().filter(|url| did.method() == "web" && url.path() == "/")?;
        Some(Self { url: url.origin().ascii_serialization(), name: did.clone() })
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.url
    }
}

/// Whether a request is signed by Web Bot Auth, and by nobody who asks for more than that.
pub(crate) fn is_claimed(headers: &HeaderMap, max_bytes: usize) -> bool {
    let Ok(inputs) = Input::all(headers, max_bytes) else { return false };
    let first = inputs.iter().find_map(|input| input.agent_keys().next());
    let agent = first.and_then(|key| input::agent(headers, key).ok());
    inputs.iter().any(Input::has_bot_tag)
        && inputs.iter().all(|input| input.has_bot_tag() || !input.names_agent())
        && !agent.is_some_and(|(name, _)| name.starts_with("did:"))
}

/// Reads the first signature that has the tag of Web Bot Auth.
pub(crate) fn read(
    request: RequestView<'_>,
    window: &Window,
    max_bytes: usize,
) -> Result<(BotOrigin, HttpSignature), Refusal> {
    let wrong = |why| Refusal::proof_invalid(format!("the Web Bot Auth signature {why}"));
    let input = Input::all(request.headers, max_bytes)?.into_iter().find(Input::has_bot_tag);
    let input = input.ok_or_else(|| wrong("is missing"))?;
    if !input.covers("@authority") && !input.covers("@target-uri") {
        return Err(wrong("covers neither `@authority` nor `@target-uri`"));
    }
    // A signer may cover another signer's member beside its own.
    let key = input.agent_keys().find(|key| *key == input.label).or(input.agent_keys().next());
    let key = key.ok_or_else(|| wrong("does not cover `signature-agent`"))?;
    let (url, parameters) = input::agent(request.headers, key)?;
    let kind = parameters.get("type").map(|kind| kind.as_token().map(|kind| kind.as_str()));
    if kind.is_some_and(|kind| kind != Some("directory")) {
        return Err(wrong("names its keys by a `type` other than `directory`"));
    }
    let origin = BotOrigin::parse(&url)
        .map_err(|error| Refusal::proof_invalid(format!("`Signature-Agent`: {error}")))?;
    let signer = |_: &Input| Ok(origin.name.clone());
    let signature = HttpSignature::new(request.into(), input, window, Nonce::Optional, signer)?;
    Ok((origin, signature))
}

/// The keys of a directory that are in date, in the form that signatures are checked against.
pub(crate) fn read_directory(name: &Did, json: &Value, now: &Window) -> Result<DidDocument, Error> {
    let time = |value: &Value| {
        let number = value.as_f64()?;
        let seconds = if number < FIRST_IN_MILLISECONDS { number } else { number / 1000.0 };
        Some(Timestamp::from_unix(seconds as u64))
    };
    let holds = |value: &Value, is_out: fn(&Window, Timestamp) -> bool| {
        value.is_null() || time(value).is_some_and(|time| !is_out(now, time))
    };
    let keys = json["keys"].as_array().ok_or_else(|| Error::invalid("it is not a JWK set"))?;
    let is_in_date = |key: &&Value| {
        holds(&key["nbf"], Window::is_ahead) && holds(&key["exp"], Window::has_passed)
    };
    DidDocument::from_jwks(
        name,
        &json!({"keys": keys.iter().filter(is_in_date).collect::<Vec<_>>()}),
    )
}

/// The name of an algorithm in IANA's registry, to which Web Bot Auth is limited.
pub(crate) fn registered(algorithm: Algorithm) -> Option<&'static str> {
    match algorithm {
        Algorithm::EdDsa => Some("ed25519"),
        Algorithm::Es256 => Some("ecdsa-p256-sha256"),
        Algorithm::Es256k => None,
    }
}

pub(crate) fn write_directory<'a>(keys: impl Iterator<Item = &'a PublicKey>) -> Value {
    let keys = keys.filter(|key| registered(key.algorithm()).is_some()).map(|key| {
        let mut jwk = key.to_jwk();
        (jwk["kid"], jwk["use"]) = (key.thumbprint().into(), "sig".into());
        jwk
    });
    json!({"keys": keys.collect::<Vec<_>>()})
}
