//! Private keys held in memory.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use aws_lc_rs::encoding::{AsBigEndian, Curve25519SeedBin, EcPrivateKeyBin};
use aws_lc_rs::signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair};
use aws_lc_rs::{agreement, rand};
use serde_json::Value;
use zeroize::{Zeroize, Zeroizing};

use super::public::jwk_number;
use super::{Algorithm, PublicKey, Signer};
use crate::proto::encoding::{base64url, sha256};
use crate::proto::error::{BoxError, Error, ErrorKind};

/// A private key in memory. It is a [`Signer`], and its `Debug` shows only the public half.
///
/// ```
/// # use ack_tower::proto::{Algorithm, PrivateKey};
/// let key = PrivateKey::generate(Algorithm::EdDsa)?;
/// let again = PrivateKey::from_jwk(&key.to_jwk())?;
/// assert_eq!(key.public_key(), again.public_key());
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Clone)]
pub struct PrivateKey {
    secret: Arc<Secret>,
    public: PublicKey,
}

struct Secret {
    bytes: Zeroizing<[u8; 32]>,
    pair: Pair,
}

enum Pair {
    Ed25519(Ed25519KeyPair),
    Secp256k1(secp256k1::SecretKey),
    P256(EcdsaKeyPair),
}

impl Drop for Secret {
    fn drop(&mut self) {
        if let Pair::Secp256k1(key) = &mut self.pair {
            key.non_secure_erase();
        }
    }
}

impl PrivateKey {
    /// Makes a new key.
    pub fn generate(algorithm: Algorithm) -> Result<Self, Error> {
        let mut bytes = Zeroizing::new([0; 32]);
        loop {
            rand::fill(bytes.as_mut())
                .map_err(|_| Error::new(ErrorKind::Signer, "the system gave no random bytes"))?;
            // One draw in 2^32 is not below the order of P-256.
            if bytes[..4] != [0xff; 4] {
                return Self::from_bytes(algorithm, bytes.as_ref());
            }
        }
    }

    /// Reads the 32 bytes of an Ed25519 seed or of an EC scalar.
    pub fn from_bytes(algorithm: Algorithm, bytes: &[u8]) -> Result<Self, Error> {
        let wrong =
            || Error::invalid(format!("not a private {} key of 32 bytes", algorithm.curve()));
        let bytes = Zeroizing::new(<[u8; 32]>::try_from(bytes).map_err(|_| wrong())?);
        let (pair, public) = pair(algorithm, &bytes).ok_or_else(wrong)?;
        let public = PublicKey::from_bytes(algorithm, &public)?;
        Ok(Self { secret: Arc::new(Secret { bytes, pair }), public })
    }

    /// Reads a private JSON Web Key.
    pub fn from_jwk(text: &str) -> Result<Self, Error> {
        let mut jwk: Value = serde_json::from_str(text)
            .map_err(|error| Error::invalid(format!("the key is not JSON: {error}")))?;
        let secret = jwk_number(&jwk, "d").map(Zeroizing::new);
        if let Some(Value::String(d)) = jwk.get_mut("d") {
            d.zeroize();
        }
        let public = PublicKey::from_jwk(&jwk)?;
        let key = Self::from_bytes(public.algorithm(), secret?.as_ref())?;
        if key.public != public {
            return Err(Error::invalid("the JWK's `d` does not belong to its public key"));
        }
        Ok(key)
    }

    /// Reads an unencrypted PKCS#8 document, in DER.
    pub fn from_pkcs8(der: &[u8]) -> Result<Self, Error> {
        let ec = |algorithm, curve| {
            let pair = EcdsaKeyPair::from_pkcs8(curve, der).ok()?;
            let scalar: EcPrivateKeyBin<'_> = pair.private_key().as_be_bytes().ok()?;
            Some(Self::from_bytes(algorithm, scalar.as_ref()))
        };
        let ed25519 = || {
            let seed = Ed25519KeyPair::from_pkcs8(der).ok()?.seed().ok()?;
            let seed: Curve25519SeedBin<'_> = seed.as_be_bytes().ok()?;
            Some(Self::from_bytes(Algorithm::EdDsa, seed.as_ref()))
        };
        ed25519()
            .or_else(|| ec(Algorithm::Es256, &signature::ECDSA_P256_SHA256_FIXED_SIGNING))
            .or_else(|| ec(Algorithm::Es256k, &signature::ECDSA_P256K1_SHA256_FIXED_SIGNING))
            .ok_or_else(|| Error::invalid("not a PKCS#8 key on Ed25519, secp256k1 or P-256"))?
    }

    /// The key as a private JSON Web Key. The text is the secret.
    pub fn to_jwk(&self) -> String {
        let mut jwk = self.public.to_jwk();
        jwk["d"] = base64url(self.secret.bytes.as_ref()).into();
        jwk.to_string()
    }

    /// The public half.
    pub fn public_key(&self) -> &PublicKey {
        &self.public
    }
}

fn pair(algorithm: Algorithm, secret: &[u8; 32]) -> Option<(Pair, Vec<u8>)> {
    Some(match algorithm {
        Algorithm::EdDsa => {
            let pair = Ed25519KeyPair::from_seed_unchecked(secret).ok()?;
            let public = pair.public_key().as_ref().to_vec();
            (Pair::Ed25519(pair), public)
        }
        Algorithm::Es256k => {
            let key = secp256k1::SecretKey::from_secret_bytes(*secret).ok()?;
            (Pair::Secp256k1(key), key.public_key().serialize().to_vec())
        }
        Algorithm::Es256 => {
            // Only the key agreement API derives a public key from a bare scalar.
            let scalar = agreement::PrivateKey::from_private_key(&agreement::ECDH_P256, secret);
            let public = scalar.ok()?.compute_public_key().ok()?.as_ref().to_vec();
            let curve = &signature::ECDSA_P256_SHA256_FIXED_SIGNING;
            let pair =
                EcdsaKeyPair::from_private_key_and_public_key(curve, secret, &public).ok()?;
            (Pair::P256(pair), public)
        }
    })
}

#[async_trait]
impl Signer for PrivateKey {
    fn public_key(&self) -> PublicKey {
        self.public.clone()
    }

    async fn sign(&self, message: &[u8]) -> Result<Vec<u8>, BoxError> {
        Ok(match &self.secret.pair {
            Pair::Ed25519(pair) => pair.try_sign(message)?.as_ref().to_vec(),
            Pair::P256(pair) => pair.sign(&rand::SystemRandom::new(), message)?.as_ref().to_vec(),
            Pair::Secp256k1(key) => {
                let digest = secp256k1::Message::from_digest(sha256(message));
                key.sign_ecdsa(digest).serialize_compact().to_vec()
            }
        })
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PrivateKey").field("public", &self.public).finish_non_exhaustive()
    }
}
