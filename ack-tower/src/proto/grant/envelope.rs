//! The header and the signature that grants and revocation lists have in common.

use serde_json::json;

use crate::proto::encoding::{base64url, from_base64url};
use crate::proto::error::Error;
use crate::proto::json::{self, Json, Object, Tree};
use crate::proto::jwt::Type;
use crate::proto::signed::{KeyHint, Signed};
use crate::proto::{Algorithm, Did, PublicKey, Timestamp, Token, jwt};

/// A token whose signature has not been checked.
#[derive(Debug, Clone)]
pub(super) struct Envelope {
    pub(super) token: Token,
    pub(super) kind: Type,
    /// The thumbprint of the key that it claims to be signed by.
    pub(super) signer_key: String,
    /// That key, if the header holds it.
    pub(super) enclosed_key: Option<PublicKey>,
    algorithm: Algorithm,
    signed_length: usize,
    signature: Vec<u8>,
}

impl Envelope {
    /// The envelope and the claims, or the rule that the token breaks.
    pub(super) fn open(token: Token, expected: &[Type]) -> Result<(Self, Tree), String> {
        let not_a_jwt = "it is not a JWT of three base64url parts";
        let (signed, signature) = token.as_str().rsplit_once('.').ok_or(not_a_jwt)?;
        let (header, claims) = signed.split_once('.').ok_or(not_a_jwt)?;
        let signature = from_base64url(signature).ok_or(not_a_jwt)?;
        let part = |text, name| jwt::segment(text, name).map_err(|why| why.detail().to_owned());
        let header = part(header, "header")?;
        let header = header.root();

        let kind = Type::of(header).filter(|kind| expected.contains(kind)).ok_or_else(|| {
            let names: Vec<_> = expected.iter().map(|kind| kind.name()).collect();
            format!("`typ` must be {}", names.join(" or "))
        })?;
        let algorithm = match header.get("alg").as_str() {
            Some("Ed25519" | "EdDSA") => Algorithm::EdDsa,
            Some("ES256") => Algorithm::Es256,
            _ => return Err("`alg` must be Ed25519, EdDSA or ES256".into()),
        };
        if header.find("crit").is_some() {
            return Err("it has `crit` headers, which are not known".into());
        }
        let signer_key = text(header, "kid")?.to_owned();
        let enclosed_key = (header.get("jwk").given())
            .and_then(|jwk| PublicKey::from_jwk(&jwk.to_value()).ok())
            .filter(|key| key.thumbprint() == signer_key);
        let (claims, signed_length) = (part(claims, "payload")?, signed.len());
        let envelope =
            Self { token, kind, signer_key, enclosed_key, algorithm, signed_length, signature };
        Ok((envelope, claims))
    }

    pub(super) fn is_signed_by(&self, key: &PublicKey) -> bool {
        key.thumbprint() == self.signer_key
            && key.algorithm() == self.algorithm
            && key.verifies(self.signed().message, &self.signature)
    }

    pub(super) fn signed(&self) -> Signed<'_> {
        Signed {
            message: &self.token.as_str().as_bytes()[..self.signed_length],
            signature: &self.signature,
            algorithm: Some(self.algorithm),
            hint: KeyHint::Thumbprint(&self.signer_key),
        }
    }
}

/// A token that lacks only its signature.
pub(crate) struct Unsigned(String);

impl Unsigned {
    pub(super) fn new(kind: Type, key: &PublicKey, claims: &Object) -> Result<Self, Error> {
        let algorithm = match key.algorithm() {
            Algorithm::EdDsa => "Ed25519",
            Algorithm::Es256 => "ES256",
            Algorithm::Es256k => {
                let why = "grants and revocation lists need an Ed25519 or ES256 key, not ES256K";
                return Err(Error::invalid(why));
            }
        };
        let mut header = json!({"alg": algorithm, "typ": kind.name(), "kid": key.thumbprint()});
        // The parent names the key by its thumbprint alone. With this, no server has to fetch it.
        if claims.contains_key("chain") {
            header["jwk"] = key.to_jwk();
        }
        let mut text = base64url(header.to_string());
        jwt::append(&mut text, &json::to_vec(claims));
        Ok(Self(text))
    }

    pub(crate) fn message(&self) -> &[u8] {
        self.0.as_bytes()
    }

    pub(crate) fn signed(mut self, signature: &[u8]) -> Token {
        jwt::append(&mut self.0, signature);
        Token::new(self.0)
    }
}

pub(super) fn text<'a>(object: Json<'a>, name: &str) -> Result<&'a str, String> {
    (object.get(name).as_str().filter(|text| !text.is_empty()))
        .ok_or_else(|| format!("`{name}` is missing, empty or not a string"))
}

pub(super) fn did(claims: Json<'_>, name: &str) -> Result<Did, String> {
    text(claims, name)?.parse().map_err(|error| format!("`{name}`: {error}"))
}

pub(super) fn time(claims: Json<'_>, name: &str) -> Result<Timestamp, String> {
    let seconds = claims.get(name).as_number().and_then(serde_json::Number::as_f64);
    let seconds = seconds.ok_or_else(|| format!("`{name}` is missing or not a number"))?;
    Ok(Timestamp::from_unix(seconds as u64))
}
