//! An agent's keys and credential at one moment, and the signatures that they make.

use std::sync::Arc;

use moka::policy::EvictionPolicy;
use serde_json::{Value, json};

use crate::proto::encoding::sha256;
use crate::proto::httpsig::Unsigned;
use crate::proto::httpsig::bot::{self, BotOrigin};
use crate::proto::json::{self, Object};
use crate::proto::key::normalize;
use crate::proto::{ControllerCredential, Did, DidDocument, PublicKey, Signer, Timestamp, Token};
use crate::proto::{jwt, random, vc};
use crate::{Error, ErrorKind};

const KNOWN_QUOTES: u64 = 20_000;
const CREDENTIAL_CACHE_BYTES: u64 = 32 << 20;

/// All that can change while an agent runs.
#[derive(Clone)]
pub(super) struct Profile {
    pub(super) signer: Arc<dyn Signer>,
    pub(super) other_keys: Vec<PublicKey>,
    pub(super) credential: Option<Token>,
    pub(super) controller: Option<Did>,
    pub(super) services: Vec<(String, String)>,
    pub(super) bot: Option<BotOrigin>,
}

impl Profile {
    pub(super) fn set_service(&mut self, kind: &str, url: &str) {
        self.services.retain(|(known, _)| known != kind);
        self.services.push((kind.to_owned(), url.to_owned()));
    }

    fn document(&self, did: &Did, key: &PublicKey) -> Result<DidDocument, Error> {
        let mut keys = vec![key];
        for other in &self.other_keys {
            keys.extend((!keys.contains(&other)).then_some(other));
        }
        let methods = keys.into_iter().map(|key| {
            let id = format!("{did}#{}", key.thumbprint());
            json!({"id": id, "type": "JsonWebKey2020", "publicKeyJwk": key.to_jwk()})
        });
        let mut document = DidDocument::listing(did, methods.collect());
        document["@context"] =
            json!(["https://www.w3.org/ns/did/v1", "https://w3id.org/security/suites/jws-2020/v1"]);
        if let Some(controller) = &self.controller {
            document["controller"] = controller.as_str().into();
        }
        let service = |(kind, url): &(String, String)| {
            let name = if kind == "AgentCard" { "agent-card" } else { kind };
            json!({"id": format!("{did}#{name}"), "type": kind, "serviceEndpoint": url})
        };
        if !self.services.is_empty() {
            document["service"] = self.services.iter().map(service).collect();
        }
        DidDocument::from_json(&document)
    }
}

pub(crate) struct Identity {
    pub(super) profile: Profile,
    pub(crate) document: DidDocument,
    pub(crate) credential: Option<Token>,
    /// The credential in the JSON form that a handshake carries.
    pub(crate) wrapped_credential: Option<Value>,
    pub(super) key: PublicKey,
    jwt_header: String,
    /// Digests of the latest quotes that this key signed, which therefore need no verifying.
    quotes: moka::sync::Cache<[u8; 32], ()>,
    /// Credentials whose signature has been checked, each until its issuer's document goes stale.
    /// The issuer may be this agent, so they go when its keys change, a check under way included.
    pub(super) verified: moka::sync::Cache<Token, Arc<(ControllerCredential, Timestamp)>>,
}

impl Identity {
    pub(super) fn new(did: &Did, profile: Profile) -> Result<Self, Error> {
        let key = profile.signer.public_key();
        let (document, name) = match DidDocument::derive(did).transpose()? {
            None => (profile.document(did, &key)?, key.thumbprint().to_owned()),
            Some(document) => {
                let method = document.methods().iter().find(|method| method.is_for(&key));
                let name = method.map(|method| method.fragment.clone()).ok_or_else(|| {
                    Error::invalid(format!("{did} stands for one key, and the signer's is another"))
                })?;
                (document, name)
            }
        };
        if profile.bot.is_some() && bot::registered(key.algorithm()).is_none() {
            return Err(Error::invalid("Web Bot Auth needs an Ed25519 or a P-256 key"));
        }
        if let Some(token) = &profile.credential {
            let (credential, _) = ControllerCredential::parse(token.clone())?;
            if credential.subject() != did {
                let subject = credential.subject();
                return Err(Error::invalid(format!("the credential is for {subject}, not {did}")));
            }
        }
        Ok(Self {
            jwt_header: jwt::header(key.algorithm(), &format!("{did}#{name}")),
            credential: profile.credential.clone(),
            wrapped_credential: profile.credential.as_ref().map(vc::wrap).transpose()?,
            quotes: moka::sync::Cache::builder()
                .max_capacity(KNOWN_QUOTES)
                .eviction_policy(EvictionPolicy::lru())
                .build(),
            verified: moka::sync::Cache::builder()
                .max_capacity(CREDENTIAL_CACHE_BYTES)
                .weigher(|token: &Token, _| {
                    (2 * token.as_str().len()).try_into().unwrap_or(u32::MAX)
                })
                .build(),
            profile,
            document,
            key,
        })
    }

    /// Signs `claims`, with the agent as `iss`.
    pub(crate) async fn sign_jwt(&self, mut claims: Object) -> Result<Token, Error> {
        claims.insert("iss".into(), self.document.id().as_str().into());
        self.sign_payload(&json::to_vec(&claims)).await
    }

    #[cfg(feature = "x402")]
    pub(crate) fn algorithm(&self) -> crate::proto::Algorithm {
        self.key.algorithm()
    }

    pub(crate) async fn sign_payload(&self, payload: &[u8]) -> Result<Token, Error> {
        let mut text = String::with_capacity(self.jwt_header.len() + payload.len() * 4 / 3 + 92);
        text.push_str(&self.jwt_header);
        jwt::append(&mut text, payload);
        let signature = self.sign(text.as_bytes()).await?;
        jwt::append(&mut text, &signature);
        Ok(Token::new(text))
    }

    pub(crate) async fn sign_quote(&self, claims: Object) -> Result<Token, Error> {
        let token = self.sign_jwt(claims).await?;
        self.quotes.insert(sha256(token.as_str().as_bytes()), ());
        Ok(token)
    }

    pub(super) fn knows_quote(&self, token: &Token) -> bool {
        self.quotes.contains_key(&sha256(token.as_str().as_bytes()))
    }

    /// Prepares an RFC 9421 signature. Give the text that it yields to [`Self::sign_http`].
    pub(crate) fn unsigned(&self, now: Timestamp) -> Unsigned<'_> {
        let (did, credential) = (self.document.id(), self.credential.as_ref());
        let (key, bot) = (&self.key, self.profile.bot.as_ref());
        Unsigned { did, credential, key, bot, now, nonce: random::uuid() }
    }

    pub(crate) async fn sign_http(
        &self,
        base: &[u8],
        headers: &mut http::HeaderMap,
    ) -> Result<(), Error> {
        Unsigned::attach(headers, &self.sign(base).await?)
    }

    pub(super) async fn sign(&self, message: &[u8]) -> Result<[u8; 64], Error> {
        let failed = |why| Error::new(ErrorKind::Signer, why);
        let signature = (self.profile.signer.sign(message).await)
            .map_err(|cause| failed("the signer failed").caused_by(cause))?;
        normalize(self.key.algorithm(), &signature)
            .ok_or_else(|| failed("the signer's answer is not a signature of its algorithm"))
    }
}
