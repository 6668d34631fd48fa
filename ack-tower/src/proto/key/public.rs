//! Public keys, in every spelling that peers use.

use std::fmt;
use std::sync::Arc;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED, ED25519, ParsedPublicKey};
use secp256k1::ecdsa::{RecoverableSignature, RecoveryId, Signature};
use serde_json::{Value, json};
use sha3::{Digest, Keccak256};

use super::Algorithm;
use crate::proto::Did;
use crate::proto::encoding::{base64url, from_any_base64, from_base58, sha256};
use crate::proto::error::Error;

/// A public key, checked and ready to verify.
///
/// ```
/// # use ack_tower::proto::{Algorithm, PrivateKey, PublicKey};
/// let key = PrivateKey::generate(Algorithm::EdDsa)?.public_key().clone();
/// assert_eq!(PublicKey::from_jwk(&key.to_jwk())?, key);
/// assert!(key.to_did_key().as_str().starts_with("did:key:z6Mk"));
/// # Ok::<(), ack_tower::BoxError>(())
/// ```
#[derive(Clone)]
pub struct PublicKey(Arc<Parsed>);

struct Parsed {
    algorithm: Algorithm,
    /// 32 bytes for Ed25519; the 65 bytes of an uncompressed point otherwise.
    bytes: Vec<u8>,
    thumbprint: String,
    verifier: Verifier,
}

enum Verifier {
    AwsLc(ParsedPublicKey),
    Secp256k1(secp256k1::PublicKey),
}

impl PublicKey {
    /// Reads 32 bytes of Ed25519, or a compressed or uncompressed SEC1 point.
    pub fn from_bytes(algorithm: Algorithm, bytes: &[u8]) -> Result<Self, Error> {
        let (bytes, verifier) = match (algorithm, bytes.len()) {
            (Algorithm::EdDsa, 32) => ed25519(bytes),
            (Algorithm::Es256k, 33 | 65) => secp256k1::PublicKey::from_slice(bytes)
                .ok()
                .map(|key| (key.serialize_uncompressed().to_vec(), Verifier::Secp256k1(key))),
            (Algorithm::Es256, 33 | 65) => p256(bytes),
            _ => None,
        }
        .ok_or_else(|| Error::invalid(format!("not a usable {} key", algorithm.curve())))?;
        let thumbprint = thumbprint(&jwk(algorithm, &bytes));
        Ok(Self(Arc::new(Parsed { algorithm, bytes, thumbprint, verifier })))
    }

    /// Reads a JSON Web Key.
    pub fn from_jwk(jwk: &Value) -> Result<Self, Error> {
        let curve = jwk["crv"].as_str().ok_or_else(|| Error::invalid("the JWK has no `crv`"))?;
        let algorithm = curve.parse()?;
        let coordinate = |name| jwk_number(jwk, name);
        match (algorithm, jwk["kty"].as_str()) {
            (Algorithm::EdDsa, Some("OKP")) => Self::from_bytes(algorithm, &coordinate("x")?),
            (Algorithm::Es256k | Algorithm::Es256, Some("EC")) => {
                let point = [&[4][..], &coordinate("x")?, &coordinate("y")?].concat();
                Self::from_bytes(algorithm, &point)
            }
            _ => Err(Error::invalid("the JWK's `kty` does not fit its `crv`")),
        }
    }

    /// Reads a key that starts with its multicodec prefix.
    pub(crate) fn from_multicodec(bytes: &[u8]) -> Option<Self> {
        Algorithm::ALL.into_iter().find_map(|algorithm| {
            Self::from_bytes(algorithm, bytes.strip_prefix(&algorithm.multicodec())?).ok()
        })
    }

    /// The key that a did:key is.
    pub(crate) fn of_did_key(did: &Did) -> Option<Self> {
        Self::from_multicodec(&from_base58(did.as_str().strip_prefix("did:key:z")?)?)
    }

    /// The algorithm that the key is for.
    pub fn algorithm(&self) -> Algorithm {
        self.0.algorithm
    }

    /// The RFC 7638 thumbprint.
    pub fn thumbprint(&self) -> &str {
        &self.0.thumbprint
    }

    /// The key as a JSON Web Key.
    pub fn to_jwk(&self) -> Value {
        jwk(self.0.algorithm, &self.0.bytes)
    }

    /// The did:key that this key is.
    pub fn to_did_key(&self) -> Did {
        let mut bytes = self.0.algorithm.multicodec().to_vec();
        match self.0.bytes.as_slice() {
            [_, xy @ .., last] if self.0.algorithm != Algorithm::EdDsa => {
                bytes.push(2 + (last & 1));
                bytes.extend(&xy[..32]);
            }
            whole => bytes.extend(whole),
        }
        Did::from_key_text(&bs58::encode(bytes).into_string())
    }

    /// Whether `signature`, 64 bytes, is this key's over `message`. High S is accepted.
    pub fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        match &self.0.verifier {
            Verifier::AwsLc(key) => key.verify_sig(message, signature).is_ok(),
            Verifier::Secp256k1(key) => {
                Signature::from_compact(signature).is_ok_and(|mut signature| {
                    signature.normalize_s();
                    signature.verify(secp256k1::Message::from_digest(sha256(message)), key).is_ok()
                })
            }
        }
    }

    /// An Ed25519 key, or an uncompressed point.
    pub(super) fn bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    pub(crate) fn ethereum_address(&self) -> Option<[u8; 20]> {
        let point = self.bytes().get(1..).filter(|_| self.algorithm() == Algorithm::Es256k)?;
        Keccak256::digest(point).last_chunk().copied()
    }

    /// The secp256k1 key that made `signature` over `message` and has this Ethereum address.
    pub(crate) fn recover(message: &[u8], signature: &[u8], address: &[u8; 20]) -> Option<Self> {
        let digest = secp256k1::Message::from_digest(sha256(message));
        [RecoveryId::Zero, RecoveryId::One].into_iter().find_map(|id| {
            let key =
                RecoverableSignature::from_compact(signature, id).ok()?.recover(digest).ok()?;
            let key = Self::from_bytes(Algorithm::Es256k, &key.serialize_uncompressed()).ok()?;
            (key.ethereum_address() == Some(*address)).then_some(key)
        })
    }
}

/// A 256-bit member of a JWK. Some writers leave out an EC number's leading zeros.
pub(super) fn jwk_number(jwk: &Value, name: &str) -> Result<[u8; 32], Error> {
    let shortest = if jwk["kty"] == "EC" { 28 } else { 32 };
    let bytes = (jwk[name].as_str().and_then(from_any_base64).map(zeroize::Zeroizing::new))
        .filter(|bytes| (shortest..=32).contains(&bytes.len()))
        .ok_or_else(|| {
            Error::invalid(format!("the JWK's `{name}` is not 32 bytes of base64url"))
        })?;
    let mut number = [0; 32];
    number[32 - bytes.len()..].copy_from_slice(&bytes);
    Ok(number)
}

fn jwk(algorithm: Algorithm, bytes: &[u8]) -> Value {
    let crv = algorithm.curve();
    match algorithm {
        Algorithm::EdDsa => json!({"crv": crv, "kty": "OKP", "x": base64url(bytes)}),
        _ => {
            let (x, y) = bytes[1..].split_at(32);
            json!({"crv": crv, "kty": "EC", "x": base64url(x), "y": base64url(y)})
        }
    }
}

/// RFC 7638, for a JWK that has only its required members.
fn thumbprint(jwk: &Value) -> String {
    crate::proto::json::digest(jwk)
}

fn ed25519(bytes: &[u8]) -> Option<(Vec<u8>, Verifier)> {
    // The y coordinates of the points of order 1, 2, 4 and 8, and the two unreduced spellings.
    // Anyone can sign for such a key.
    const SMALL_ORDER: [&str; 7] = [
        "0000000000000000000000000000000000000000000000000000000000000000",
        "0100000000000000000000000000000000000000000000000000000000000000",
        "26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05",
        "c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
        "ecffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
        "edffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
        "eeffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
    ];
    let mut y: [u8; 32] = bytes.try_into().ok()?;
    y[31] &= 0x7f;
    if SMALL_ORDER.contains(&hex::encode(y).as_str()) {
        return None;
    }
    Some((bytes.to_vec(), Verifier::AwsLc(ParsedPublicKey::new(&ED25519, bytes).ok()?)))
}

fn p256(bytes: &[u8]) -> Option<(Vec<u8>, Verifier)> {
    use aws_lc_rs::encoding::AsDer;

    let key = ParsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, bytes).ok()?;
    // The DER form ends in the uncompressed point.
    let point = *key.as_der().ok()?.as_ref().last_chunk::<65>().filter(|point| point[0] == 4)?;
    Some((point.to_vec(), Verifier::AwsLc(key)))
}

impl PartialEq for PublicKey {
    fn eq(&self, other: &Self) -> bool {
        self.thumbprint() == other.thumbprint()
    }
}

impl Eq for PublicKey {}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey({} {})", self.algorithm(), self.thumbprint())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::PrivateKey;

    #[test]
    fn the_thumbprint_of_rfc_7638_section_3_1() {
        let n = "0vx7agoebGcQSuuPiLJXZptN9nndrQmbXEps2aiAFbWhM78LhWx4cbbfAAtVT86zwu1RK7aPFFxuhDR1L6\
                 tSoc_BJECPebWKRXjBZCiFV4n3oknjhMstn64tZ_2W-5JsGY4Hc5n9yBXArwl93lqt7_RN5w6Cf0h4QyQ5\
                 v-65YGjQR0_FDW2QvzqY368QQMicAtaSqzs8KJZgnYb9c7d0zgdAZHzu6qMQvRL5hajrn1n91CbOpbISD0\
                 8qNLyrdkt-bFTWhAI4vMQFh6WeZu0fM4lFd2NcRwr3XPksINHaQ-G_xBniIqbw0Ls1jF44-csFCur-kEgU\
                 8awapJzKnqDKgw";
        let jwk = json!({"kty": "RSA", "n": n, "e": "AQAB"});
        assert_eq!(thumbprint(&jwk), "NzbLsXh8uDCcd-6MNwXF4W_7noWXFZAfHkxZsRGC9Xs");
    }

    #[test]
    fn the_thumbprint_of_rfc_8037_appendix_a_3() {
        let x = "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo";
        let jwk = json!({"kty": "OKP", "crv": "Ed25519", "x": x, "kid": "a label"});
        let key = PublicKey::from_jwk(&jwk).unwrap();
        assert_eq!(key.thumbprint(), "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k");
    }

    #[test]
    fn a_did_key_holds_the_same_key() {
        for algorithm in Algorithm::ALL.repeat(8) {
            let key = PrivateKey::generate(algorithm).unwrap().public_key().clone();
            let text = key.to_did_key().specific_id()[1..].to_owned();
            let read = PublicKey::from_multicodec(&bs58::decode(text).into_vec().unwrap());
            assert_eq!(read, Some(key));
        }
    }

    #[test]
    fn small_order_keys_are_refused_with_either_sign() {
        let order_8 = "26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc85";
        for key in [&format!("01{}", "00".repeat(31)), &format!("{}80", "00".repeat(31)), order_8] {
            assert!(PublicKey::from_bytes(Algorithm::EdDsa, &hex::decode(key).unwrap()).is_err());
        }
    }
}
