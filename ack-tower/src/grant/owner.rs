//! One owner, and the keys that a server has pinned for it.

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use url::Url;

use crate::Error;
use crate::proto::did::is_loopback;
use crate::proto::json::one_or_many;
use crate::proto::{Algorithm, Did, PublicKey};

/// An owner whose grants count, with the keys that sign them. You learn these from the owner
/// itself: they are never fetched.
///
/// In a settings file it is a table with `did`, `keys` and `revocation_list = { url, key }`. A key
/// is a did:key or a public JWK, and an owner that is a did:key needs no `keys`.
///
/// ```
/// # use ack_tower::{grant::Owner, proto::{Algorithm, PrivateKey}};
/// # let key = || PrivateKey::generate(Algorithm::EdDsa).map(|key| key.public_key().clone());
/// # let (grant_key, list_key) = (key()?, key()?);
/// let acme = Owner::new("did:web:acme.example".parse()?, grant_key)?
///     .revocation_list("https://acme.example/revoked.jwt", list_key)?;
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Owner {
    did: Did,
    pub(super) keys: Vec<PublicKey>,
    pub(super) revocations: Option<(Url, PublicKey)>,
}

impl Owner {
    /// The owner that signs grants with this Ed25519 or ES256 key.
    pub fn new(did: Did, key: PublicKey) -> Result<Self, Error> {
        Self { did, keys: Vec::new(), revocations: None }.key(key)
    }

    /// Adds another key that signs its grants, as during a rotation.
    pub fn key(mut self, key: PublicKey) -> Result<Self, Error> {
        self.keys.push(key);
        self.checked()
    }

    /// Where it publishes its revocation list, and the key that signs the list and no grants.
    /// While the list cannot be had, none of the owner's grants are served.
    pub fn revocation_list(mut self, url: &str, key: PublicKey) -> Result<Self, Error> {
        let is_safe =
            |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url));
        let url = Url::parse(url).ok().filter(is_safe).ok_or_else(|| {
            Error::invalid("a revocation list's URL must use https, or http on loopback")
        })?;
        self.revocations = Some((url, key));
        self.checked()
    }

    /// The name that the owner's grants give as their issuer.
    pub fn did(&self) -> &Did {
        &self.did
    }

    fn checked(self) -> Result<Self, Error> {
        let list_key = self.revocations.as_ref().map(|(_, key)| key);
        let why = if self.keys.iter().chain(list_key).any(|k| k.algorithm() == Algorithm::Es256k) {
            "must have Ed25519 or ES256 keys, not ES256K"
        } else if list_key.is_some_and(|key| self.keys.contains(key)) {
            "needs a key for its revocation list that signs no grants"
        } else {
            return Ok(self);
        };
        Err(Error::invalid(format!("the owner {} {why}", self.did)))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OwnerTable {
    did: String,
    #[serde(alias = "key")]
    keys: Option<Value>,
    revocation_list: Option<ListTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ListTable {
    url: String,
    key: Value,
}

impl OwnerTable {
    fn owner(self) -> Result<Owner, Error> {
        let did = Did::from_input(&self.did)?;
        let keys = match &self.keys {
            Some(keys) => one_or_many(Some(keys)).iter().map(read_key).collect::<Result<_, _>>()?,
            None => Vec::from_iter(PublicKey::of_did_key(&did)),
        };
        if keys.is_empty() {
            return Err(Error::invalid(format!("the owner {did} needs `keys`: none is fetched")));
        }
        let owner = Owner { did, keys, revocations: None }.checked()?;
        match self.revocation_list {
            Some(list) => owner.revocation_list(&list.url, read_key(&list.key)?),
            None => Ok(owner),
        }
    }
}

/// No message repeats the value, which may be a private key.
fn read_key(value: &Value) -> Result<PublicKey, Error> {
    let wrong = || Error::invalid("an owner's key must be a did:key or a public JWK");
    let jwk = match value.as_str().map(str::trim) {
        Some(text) if text.starts_with("did:") => {
            return text.parse().ok().as_ref().and_then(PublicKey::of_did_key).ok_or_else(wrong);
        }
        Some(text) => serde_json::from_str(text).map_err(|_| wrong())?,
        None => value.clone(),
    };
    if jwk.get("d").is_some() {
        return Err(Error::invalid(
            "an owner's key has `d`, so it is private; pin the public half",
        ));
    }
    PublicKey::from_jwk(&jwk)
}

impl<'de> Deserialize<'de> for Owner {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        OwnerTable::deserialize(deserializer)?.owner().map_err(serde::de::Error::custom)
    }
}
