//! One signed token of a grant, and the rules that it must meet by itself.

use std::fmt;
use std::time::Duration;

use serde_json::{Map, Value};
use url::Url;

use super::envelope::{Envelope, did, text, time};
use crate::proto::encoding::{base64url, sha256};
use crate::proto::error::quoted;
use crate::proto::freshness::Window;
use crate::proto::json::{Json, Object};
use crate::proto::jwt::Type;
use crate::proto::signed::Signed;
use crate::proto::{Did, PublicKey, Timestamp, Token};

const MAX_ID_BYTES: usize = 256;
/// Of scope words, of audiences and of constraints.
const MAX_ITEMS: usize = 64;
/// The draft keeps these for other uses.
const RESERVED_SCOPES: [&str; 2] = ["control", "register"];

/// The longest lives that count at a server.
#[derive(Clone, Copy)]
pub(crate) struct Lifetimes {
    pub(crate) leaf: Duration,
    pub(crate) intermediate: Duration,
}

impl Default for Lifetimes {
    fn default() -> Self {
        let day = Duration::from_secs(86_400);
        Self { leaf: day, intermediate: 90 * day }
    }
}

/// One step of a [`Grant`](super::Grant): what an issuer lets a subject do.
///
/// ```
/// # use ack_tower::grant::Grant;
/// # fn example(grant: Grant) {
/// for link in grant.links() {
///     println!("{} lets {} do {:?}", link.issuer(), link.subject(), link.scopes());
/// }
/// # }
/// ```
#[derive(Clone)]
pub struct Link {
    pub(super) envelope: Envelope,
    /// The [`reference`] of its parent.
    pub(super) parent: Option<String>,
    id: String,
    issuer: Did,
    subject: Did,
    subject_key: String,
    audiences: Vec<String>,
    scopes: Vec<String>,
    constraints: Object,
    issued_at: Timestamp,
    not_before: Option<Timestamp>,
    expires_at: Timestamp,
}

impl Link {
    /// The link, or the rule that the token breaks.
    pub(super) fn read(token: Token) -> Result<Self, String> {
        let (envelope, claims) = Envelope::open(token, &[Type::Leaf, Type::Intermediate])?;
        let (claims, is_intermediate) = (claims.root(), envelope.kind == Type::Intermediate);
        let link = Self {
            envelope,
            parent: parent(claims)?,
            id: text(claims, "jti")?.to_owned(),
            issuer: did(claims, "iss")?,
            subject: did(claims, "sub")?,
            subject_key: text(claims.get("cnf"), "jkt")
                .map_err(|why| format!("`cnf`: {why}"))?
                .into(),
            audiences: audiences(claims, is_intermediate)?,
            scopes: scopes(text(claims, "scope")?)?,
            constraints: constraints(claims.get("constraints"))?,
            issued_at: time(claims, "iat")?,
            not_before: claims.get("nbf").given().map(|_| time(claims, "nbf")).transpose()?,
            expires_at: time(claims, "exp")?,
        };
        if link.id.len() > MAX_ID_BYTES {
            return Err(format!("`jti` is over {MAX_ID_BYTES} bytes"));
        }
        if link.expires_at <= link.start() {
            return Err("`exp` must lie after `iat` and `nbf`".into());
        }
        Ok(link)
    }

    /// Its name in revocation lists. Only its issuer keeps it unique.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Who gives it.
    pub fn issuer(&self) -> &Did {
        &self.issuer
    }

    /// The thumbprint of the key that it says it is signed by.
    pub fn signer_key(&self) -> &str {
        &self.envelope.signer_key
    }

    /// Who gets it.
    pub fn subject(&self) -> &Did {
        &self.subject
    }

    /// The thumbprint of the one key with which the subject can use it.
    pub fn subject_key(&self) -> &str {
        &self.subject_key
    }

    /// The origins or DIDs of the servers that it is for. An intermediate with none is for any.
    pub fn audiences(&self) -> &[String] {
        &self.audiences
    }

    /// Whether it is for the server with this origin or this DID.
    pub fn is_for(&self, server: &str) -> bool {
        self.allows_audience(audience(server).as_deref().unwrap_or(server))
    }

    /// What it allows, in the server's words. An intermediate may have `*` or `prefix:*`.
    pub fn scopes(&self) -> &[String] {
        &self.scopes
    }

    /// What narrows it further, by name.
    pub fn constraints(&self) -> &Map<String, Value> {
        &self.constraints
    }

    /// When it was signed.
    pub fn issued_at(&self) -> Timestamp {
        self.issued_at
    }

    /// When it starts to count, if its issuer has said so.
    pub fn not_before(&self) -> Option<Timestamp> {
        self.not_before
    }

    /// When it ends.
    pub fn expires_at(&self) -> Timestamp {
        self.expires_at
    }

    /// Whether it lets its subject sign narrower grants, and authorises no request by itself.
    pub fn is_intermediate(&self) -> bool {
        self.envelope.kind == Type::Intermediate
    }

    /// The token, as it travels.
    pub fn token(&self) -> &Token {
        &self.envelope.token
    }

    pub(crate) fn is_signed_by(&self, key: &PublicKey) -> bool {
        self.envelope.is_signed_by(key)
    }

    /// Its signer's key, if that can be had without a fetch. Only a parent can vouch for it.
    pub(crate) fn key_at_hand(&self) -> Option<PublicKey> {
        PublicKey::of_did_key(&self.issuer).or_else(|| self.envelope.enclosed_key.clone())
    }

    /// Its signature, to be checked against its issuer's document.
    pub(crate) fn signed(&self) -> Signed<'_> {
        self.envelope.signed()
    }

    /// How a child or a receipt names it.
    pub(crate) fn reference(&self) -> String {
        reference(self.token())
    }

    pub(crate) fn check_dates(&self, window: &Window) -> Result<(), String> {
        if window.is_ahead(self.start()) {
            return Err(format!("it counts from {}, and it is now {}", self.start(), window.now));
        }
        if window.has_passed(self.expires_at) {
            return Err(format!("it expired at {}, and it is now {}", self.expires_at, window.now));
        }
        Ok(())
    }

    pub(crate) fn check_lifetime(&self, longest: Lifetimes) -> Result<(), String> {
        let max = if self.is_intermediate() { longest.intermediate } else { longest.leaf };
        if self.expires_at.since(self.issued_at) > max {
            return Err(format!("it lives longer than the {} s that count", max.as_secs()));
        }
        Ok(())
    }

    pub(crate) fn allows_audience(&self, wanted: &str) -> bool {
        let did = wanted.parse::<Did>().ok();
        let is_it = |own: &String| own == wanted || (did.is_some() && own.parse().ok() == did);
        self.audiences.is_empty() || self.audiences.iter().any(is_it)
    }

    fn start(&self) -> Timestamp {
        self.not_before.map_or(self.issued_at, |time| time.max(self.issued_at))
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Link").field("id", &self.id).field("issuer", &self.issuer))
            .field("subject", &self.subject)
            .field("scopes", &self.scopes)
            .finish_non_exhaustive()
    }
}

pub(super) fn reference(token: &Token) -> String {
    base64url(sha256(token.as_str().as_bytes()))
}

/// A DID, or an origin as its server spells it.
pub(super) fn audience(text: &str) -> Option<String> {
    let text = text.trim();
    if let Ok(did) = text.parse::<Did>() {
        return Some(did.canonical().to_owned());
    }
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "https" | "http"))?;
    let origin = format!("{}{}", url.origin().ascii_serialization(), url.path());
    (origin == url.as_str()).then(|| origin.trim_end_matches('/').to_owned())
}

/// What a scope word that is a wildcard lets its children's words start with.
pub(crate) fn wildcard_prefix(word: &str) -> Option<&str> {
    word.strip_suffix('*').filter(|prefix| prefix.is_empty() || prefix.ends_with(':'))
}

fn scopes(text: &str) -> Result<Vec<String>, String> {
    let words = text.split(' ').filter(|word| !word.is_empty());
    let words: Vec<_> = words.take(MAX_ITEMS + 1).map(str::to_owned).collect();
    if !(1..=MAX_ITEMS).contains(&words.len()) {
        return Err(format!("`scope` must have 1 to {MAX_ITEMS} words"));
    }
    for word in &words {
        let why = if RESERVED_SCOPES.contains(&word.as_str()) {
            "is reserved"
        } else if word.chars().any(|c| c.is_control() || c.is_whitespace()) {
            "holds white space or a control character"
        } else {
            continue;
        };
        return Err(format!("the scope {} {why}", quoted(word)));
    }
    Ok(words)
}

fn audiences(claims: Json<'_>, is_intermediate: bool) -> Result<Vec<String>, String> {
    match claims.find("aud") {
        None if is_intermediate => Ok(Vec::new()),
        Some(list) if is_intermediate && list.is_list() => {
            let names = list.items().map(|name| name.as_str().map(str::to_owned));
            (names.collect::<Option<Vec<_>>>())
                .filter(|names| (1..=MAX_ITEMS).contains(&names.len()))
                .ok_or_else(|| format!("`aud` must list 1 to {MAX_ITEMS} strings"))
        }
        Some(list) if list.is_list() => Err("only an intermediate's `aud` may be a list".into()),
        _ => Ok(vec![text(claims, "aud")?.to_owned()]),
    }
}

fn constraints(claim: Json<'_>) -> Result<Object, String> {
    if !(claim.is_null() || claim.is_object()) || claim.members().count() > MAX_ITEMS {
        return Err(format!("`constraints` must be an object of at most {MAX_ITEMS} members"));
    }
    Ok(claim.to_object())
}

/// `chain` is the one claim that `crit` can name here, and it must be named.
fn parent(claims: Json<'_>) -> Result<Option<String>, String> {
    let only = |name| {
        let mut items = claims.get(name).items();
        let first = items.next().filter(|_| claims.get(name).is_list());
        first.and_then(Json::as_str).filter(|_| items.next().is_none())
    };
    let has = |name| !claims.get(name).is_null();
    if has("crit") && only("crit") != Some("chain") {
        return Err("`crit` must list `chain` once, and no claim that is not understood".into());
    }
    match (has("chain"), has("crit")) {
        (false, false) => Ok(None),
        (true, true) => Ok(Some(only("chain").ok_or("`chain` must list exactly one hash")?.into())),
        (true, false) => Err("it has a `chain` that `crit` does not name".into()),
        (false, true) => Err("`crit` names `chain`, which is absent".into()),
    }
}
