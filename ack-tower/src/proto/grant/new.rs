//! A grant that is yet to be signed.

use std::time::Duration;

use serde_json::{Value, json};

use super::Link;
use super::envelope::Unsigned;
use super::link::audience;
use crate::proto::encoding::from_base64url;
use crate::proto::error::{Error, quoted};
use crate::proto::json::{self, Object};
use crate::proto::jwt::Type;
use crate::proto::{Did, PublicKey, Timestamp, random};

/// What to let an agent do, for [`Agent::issue_grant`](crate::Agent::issue_grant) and
/// [`Agent::narrow_grant`](crate::Agent::narrow_grant).
///
/// ```
/// # use std::time::Duration;
/// # use ack_tower::{grant::NewGrant, proto::{Algorithm, PrivateKey}};
/// # let key = PrivateKey::generate(Algorithm::EdDsa)?.public_key().clone();
/// let grant = NewGrant::to(&"did:web:agent.example".parse()?, &key)
///     .audience("https://shop.example")
///     .scope("orders:create")
///     .constraint("region", "eu")
///     .lifetime(Duration::from_secs(600));
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct NewGrant {
    subject: Did,
    subject_key: String,
    kind: Type,
    audiences: Vec<String>,
    scopes: Vec<String>,
    constraints: Object,
    lifetime: Duration,
    not_before: Option<Timestamp>,
}

impl NewGrant {
    /// A grant for `subject`, when it signs with `key`.
    pub fn to(subject: &Did, key: &PublicKey) -> Self {
        Self::to_thumbprint(subject, key.thumbprint())
    }

    /// A grant for `subject`, when it signs with the key that has this RFC 7638 thumbprint.
    pub fn to_thumbprint(subject: &Did, thumbprint: &str) -> Self {
        Self {
            subject: subject.clone(),
            subject_key: thumbprint.trim().to_owned(),
            kind: Type::Leaf,
            audiences: Vec::new(),
            scopes: Vec::new(),
            constraints: Object::new(),
            lifetime: Duration::from_secs(3600),
            not_before: None,
        }
    }

    /// The origin or the DID of the server that it is for. An intermediate may have several, or
    /// none, for any server.
    pub fn audience(mut self, server: impl AsRef<str>) -> Self {
        self.audiences.push(server.as_ref().to_owned());
        self
    }

    /// Adds scope words, parted by spaces. An intermediate may have `*` or `prefix:*`.
    pub fn scope(mut self, words: impl AsRef<str>) -> Self {
        self.scopes.extend(words.as_ref().split_whitespace().map(str::to_owned));
        self
    }

    /// Narrows it in a way that the server must know, or it refuses the grant.
    pub fn constraint(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.constraints.insert(name.into(), value.into());
        self
    }

    /// How long after its signing it ends. The default is 1 h.
    pub fn lifetime(mut self, lifetime: Duration) -> Self {
        self.lifetime = lifetime;
        self
    }

    /// When it starts to count.
    pub fn not_before(mut self, time: Timestamp) -> Self {
        self.not_before = Some(time);
        self
    }

    /// Makes it an intermediate, which its subject can narrow for others and for itself, and which
    /// authorises no request.
    pub fn intermediate(mut self) -> Self {
        self.kind = Type::Intermediate;
        self
    }

    /// What it leaves unsaid is as in `parent`, and it ends no later.
    pub(crate) fn unsigned(
        &self,
        (issuer, key): (&Did, &PublicKey),
        parent: Option<&Link>,
        now: Timestamp,
    ) -> Result<Unsigned, Error> {
        if from_base64url(&self.subject_key).is_none_or(|hash| hash.len() != 32) {
            let text = quoted(&self.subject_key);
            return Err(Error::invalid(format!("{text} is not the thumbprint of a key")));
        }
        let last = parent.map_or(Timestamp::MAX, Link::expires_at);
        if last <= now {
            return Err(Error::invalid(format!("the parent grant expired at {last}")));
        }
        let scopes = match parent {
            Some(parent) if self.scopes.is_empty() => parent.scopes(),
            _ => &self.scopes,
        };
        if scopes.is_empty() {
            return Err(Error::invalid("a grant needs a scope"));
        }
        let mut constraints = parent.map(Link::constraints).cloned().unwrap_or_default();
        constraints.extend(self.constraints.clone());
        let claims = json::object([
            ("iss", Some(issuer.as_str().into())),
            ("sub", Some(self.subject.as_str().into())),
            ("aud", self.audience_claim(parent)?),
            ("scope", Some(scopes.join(" ").into())),
            ("iat", Some(now.unix().into())),
            ("nbf", self.not_before.map(|time| time.unix().into())),
            ("exp", Some(last.min(now + self.lifetime).unix().into())),
            ("jti", Some(random::uuid().to_string().into())),
            ("cnf", Some(json!({"jkt": self.subject_key.trim_end_matches('=')}))),
            ("constraints", (!constraints.is_empty()).then(|| constraints.into())),
            ("chain", parent.map(|parent| json!([parent.reference()]))),
            ("crit", parent.map(|_| json!(["chain"]))),
        ]);
        Unsigned::new(self.kind, key, &claims)
    }

    fn audience_claim(&self, parent: Option<&Link>) -> Result<Option<Value>, Error> {
        let spell = |text: &String| {
            let why = "is neither an origin such as https://example.com nor a DID";
            audience(text).ok_or_else(|| Error::invalid(format!("{} {why}", quoted(text))))
        };
        let names = match parent {
            Some(parent) if self.audiences.is_empty() => parent.audiences().to_vec(),
            _ => self.audiences.iter().map(spell).collect::<Result<_, _>>()?,
        };
        match (names.as_slice(), self.kind) {
            ([one], _) => Ok(Some(one.as_str().into())),
            ([], Type::Intermediate) => Ok(None),
            (_, Type::Intermediate) => Ok(Some(names.into())),
            _ => Err(Error::invalid("a grant that is no intermediate needs exactly one audience")),
        }
    }
}
