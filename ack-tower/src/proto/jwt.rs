//! Compact JWS tokens.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::encoding::{base64url, from_base64url, push_base64url};
use super::json::{self, Json, Tree};
use super::refusal::{Code, Refusal};
use super::signed::{KeyHint, Signed};
use super::{Algorithm, Did, Timestamp};

/// The text of a signed token. Holding one can be worth money, so `Debug` hides it and there is
/// no `Display`.
///
/// ```
/// # use ack_tower::proto::Token;
/// let token = Token::new("a.b.c\n");
/// assert_eq!((token.as_str(), format!("{token:?}").as_str()), ("a.b.c", "Token(..)"));
/// # Ok::<(), ack_tower::BoxError>(())
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Token(Arc<str>);

impl Token {
    /// Wraps the text, less surrounding white space. Nothing is checked.
    pub fn new(text: impl AsRef<str>) -> Self {
        Self(text.as_ref().trim().into())
    }

    pub(crate) fn from_header(value: &[u8]) -> Result<Self, Refusal> {
        let not_text = |_| Refusal::unreadable("a header that must hold a token is not text");
        std::str::from_utf8(value).map(Self::new).map_err(not_text)
    }

    /// The token as it travels. Keep it out of logs.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The claims, which nobody has vouched for.
    pub fn unverified_claims(&self) -> Result<Value, Refusal> {
        Ok(self.payload()?.root().to_value())
    }

    pub(crate) fn payload(&self) -> Result<Tree, Refusal> {
        segment(self.0.split('.').nth(1).unwrap_or_default(), "payload")
    }
}

/// The [weight](json::weight) of a token's header and claims.
pub(crate) fn weight(token: &str) -> usize {
    // So short a token weighs about what any request may take without counting.
    if token.len() <= 1024 {
        return 0;
    }
    token.trim().split('.').take(2).filter_map(from_base64url).map(|text| json::weight(&text)).sum()
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

impl Serialize for Token {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Token {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::new)
    }
}

pub(crate) const STATUS_LIST: &str = "BitstringStatusListCredential";

/// Whether the claims are themselves a status list, as the W3C's data model 2.0 has it. No other
/// credential is read in that form.
pub(crate) fn is_bare_status_list(claims: Json<'_>) -> bool {
    claims.get("vc").is_null() && claims.get("type").lists(STATUS_LIST)
}

/// What a token is for. One signer makes all kinds, so each is refused in the others' places.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Handshake,
    HandshakeReply,
    Message,
    Event,
    Quote,
    Credential,
    /// A token of the application's own.
    Other,
}

impl Kind {
    /// `None` for claims that could pass for two kinds.
    pub(crate) fn of(claims: Json<'_>) -> Option<Self> {
        let has = |name| !claims.get(name).is_null();
        let (has_nonce, is_reply) = (has("nonce"), has("replyNonce"));
        let greeting = if is_reply { Self::HandshakeReply } else { Self::Handshake };
        let mut kinds = [
            (has_nonce || is_reply, greeting),
            (has("message"), Self::Message),
            (has("eventDigest"), Self::Event),
            (has("paymentOptions"), Self::Quote),
            (has("vc") && !has_nonce, Self::Credential),
            (is_bare_status_list(claims), Self::Credential),
        ]
        .into_iter()
        .filter_map(|(is, kind)| is.then_some(kind));
        let first = kinds.next().unwrap_or(Self::Other);
        kinds.next().is_none().then_some(first)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Handshake => "a handshake",
            Self::HandshakeReply => "the reply to a handshake",
            Self::Message => "a message signature",
            Self::Event => "an event signature",
            Self::Quote => "a quote",
            Self::Credential => "a credential",
            Self::Other => "a token of no ACK kind",
        }
    }
}

/// The kinds of token that are told by their `typ`. None passes for a [`Kind`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Type {
    Leaf,
    Intermediate,
    Revocations,
}

impl Type {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Leaf => "grant+jwt",
            Self::Intermediate => "grant-int+jwt",
            Self::Revocations => "revocation-list+jwt",
        }
    }

    /// A `typ` is a media type, whose letter case and `application/` do not count (RFC 7515).
    pub(super) fn of(header: Json<'_>) -> Option<Self> {
        let name = header.get("typ").as_str()?.to_ascii_lowercase();
        let name = name.strip_prefix("application/").unwrap_or(&name);
        [Self::Leaf, Self::Intermediate, Self::Revocations].into_iter().find(|t| t.name() == name)
    }
}

/// A token that has been read and not yet verified.
pub(crate) struct Jwt {
    pub(crate) token: Token,
    pub(crate) issuer: Did,
    claims: Tree,
    algorithm: Algorithm,
    kid: Option<String>,
    signed_length: usize,
    signature: Vec<u8>,
}

impl Jwt {
    pub(crate) fn parse(token: Token, expected: Kind) -> Result<Self, Refusal> {
        let not_a_jwt = || Refusal::unreadable("the token is not a JWT of three base64url parts");
        let (signed, signature) = token.as_str().rsplit_once('.').ok_or_else(not_a_jwt)?;
        let (header, payload) = signed.split_once('.').ok_or_else(not_a_jwt)?;
        let signature = from_base64url(signature).ok_or_else(not_a_jwt)?;
        let (header, claims) = (segment(header, "header")?, segment(payload, "payload")?);
        let header = header.root();

        let algorithm = match header.get("alg").as_str() {
            Some("EdDSA" | "Ed25519") => Algorithm::EdDsa,
            Some("ES256K") => Algorithm::Es256k,
            Some("ES256") => Algorithm::Es256,
            _ => {
                return Err(Refusal::new(
                    Code::SignatureInvalid,
                    "`alg` must be EdDSA, ES256K or ES256",
                ));
            }
        };
        if header.find("crit").is_some() {
            return Err(Refusal::proof_invalid(
                "the token has `crit` headers, which are not known",
            ));
        }
        if Type::of(header).is_some() {
            let expected = expected.name();
            let detail = format!("expected {expected}, but this is a grant or a revocation list");
            return Err(Refusal::proof_invalid(detail));
        }
        let kind = Kind::of(claims.root());
        if kind != Some(expected) {
            let (found, expected) = (kind.map_or("of two kinds", Kind::name), expected.name());
            return Err(Refusal::proof_invalid(format!(
                "expected {expected}, but this is {found}"
            )));
        }
        let named = claims.root().find("issuer").filter(|_| is_bare_status_list(claims.root()));
        let named = named.map(|issuer| issuer.find("id").unwrap_or(issuer));
        let issuer = (claims.root().get("iss").given().or(named).and_then(Json::as_str))
            .ok_or_else(|| Refusal::proof_invalid("the token has no `iss`"))?;
        // Some signers name the key in `iss`.
        let issuer = (issuer.split('#').next().unwrap_or_default().parse())
            .map_err(|error| Refusal::proof_invalid(format!("`iss`: {error}")))?;
        let kid = header.text("kid")?.map(str::to_owned);
        let signed_length = signed.len();
        Ok(Self { token, issuer, claims, algorithm, kid, signed_length, signature })
    }

    pub(crate) fn claims(&self) -> Json<'_> {
        self.claims.root()
    }

    pub(crate) fn signed(&self) -> Signed<'_> {
        Signed {
            message: &self.token.as_str().as_bytes()[..self.signed_length],
            signature: &self.signature,
            algorithm: Some(self.algorithm),
            hint: KeyHint::Label(self.kid.as_deref()),
        }
    }

    /// A claim that holds seconds since 1970.
    pub(crate) fn time(&self, name: &str) -> Result<Option<Timestamp>, Refusal> {
        let wrong = || Refusal::proof_invalid(format!("`{name}` is not a number of seconds"));
        let read =
            |value: Json<'_>| Some(Timestamp::from_unix(value.as_number()?.as_f64()? as u64));
        self.claims().get(name).given().map(|value| read(value).ok_or_else(wrong)).transpose()
    }
}

pub(super) fn segment(text: &str, name: &str) -> Result<Tree, Refusal> {
    let wrong = |why: &dyn fmt::Display| Refusal::unreadable(format!("the token's {name} {why}"));
    let bytes = from_base64url(text).ok_or_else(|| wrong(&"is not base64url"))?;
    match Tree::parse(&bytes) {
        Ok(tree) if tree.root().is_object() => Ok(tree),
        Ok(_) => Err(wrong(&"is not a JSON object")),
        Err(error) => Err(wrong(&format_args!("is not usable JSON: {error}"))),
    }
}

/// Adds a part to a token that is being written.
pub(crate) fn append(token: &mut String, part: &[u8]) {
    token.push('.');
    push_base64url(token, part);
}

/// The first part of every token of one key.
pub(crate) fn header(algorithm: Algorithm, kid: &str) -> String {
    base64url(serde_json::json!({"alg": algorithm.as_str(), "typ": "JWT", "kid": kid}).to_string())
}
