//! Keys to and from the types of the `jsonwebtoken` crate.
//!
//! Only its key types are used. It has no ES256K, and it panics when two crates of one program
//! switch on different back ends, so none is switched on here.

use jsonwebtoken::{AlgorithmFamily, DecodingKey, EncodingKey};

use super::{Algorithm, PrivateKey, PublicKey};
use crate::Error;

fn algorithm(family: AlgorithmFamily) -> Result<Algorithm, Error> {
    match family {
        AlgorithmFamily::Ed => Ok(Algorithm::EdDsa),
        AlgorithmFamily::Ec => Ok(Algorithm::Es256),
        _ => Err(Error::invalid("only an Ed25519 or a P-256 key will do, not RSA or a secret")),
    }
}

/// Signs with an Ed25519 or P-256 key that the service already holds.
///
/// Needs the feature `jsonwebtoken`.
///
/// ```
/// # use ack_tower::{Agent, proto::PrivateKey};
/// fn agent(key: &jsonwebtoken::EncodingKey) -> Result<Agent, ack_tower::Error> {
///     Agent::builder(PrivateKey::try_from(key)?).origin("https://api.example.com").build()
/// }
/// ```
impl TryFrom<&EncodingKey> for PrivateKey {
    type Error = Error;

    fn try_from(key: &EncodingKey) -> Result<Self, Error> {
        algorithm(key.family())?;
        Self::from_pkcs8(key.as_bytes())
    }
}

/// Reads an Ed25519 or P-256 key, as for [`Agent::set_keys`](crate::Agent::set_keys).
///
/// Needs the feature `jsonwebtoken`.
impl TryFrom<&DecodingKey> for PublicKey {
    type Error = Error;

    fn try_from(key: &DecodingKey) -> Result<Self, Error> {
        Self::from_bytes(algorithm(key.family())?, key.try_get_as_bytes().unwrap_or_default())
    }
}

/// Lets `jsonwebtoken` verify what an EdDSA or ES256 key signed.
///
/// Needs the feature `jsonwebtoken`.
impl TryFrom<&PublicKey> for DecodingKey {
    type Error = Error;

    fn try_from(key: &PublicKey) -> Result<Self, Error> {
        match key.algorithm() {
            Algorithm::EdDsa => Ok(Self::from_ed_der(key.bytes())),
            Algorithm::Es256 => Ok(Self::from_ec_der(key.bytes())),
            Algorithm::Es256k => Err(Error::invalid("`jsonwebtoken` has no ES256K")),
        }
    }
}
