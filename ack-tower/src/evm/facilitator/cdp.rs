//! The bearer tokens of the Coinbase Developer Platform: one JWT for each call.

use std::time::Duration;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use serde_json::json;
use url::{Position, Url};
use zeroize::Zeroizing;

use crate::proto::encoding::{base64url, from_any_base64};
use crate::proto::{Algorithm, PrivateKey, Signer, Timestamp, json, random};
use crate::{BoxError, Error};

const LIFETIME: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub(super) struct CdpKey {
    id: String,
    key: PrivateKey,
}

impl CdpKey {
    pub(super) fn new(id: &str, secret: &str) -> Result<Self, Error> {
        if id.trim().is_empty() {
            return Err(Error::invalid("the CDP key's id is empty"));
        }
        // A PEM that went through JSON or an environment variable has `\n` for its line ends.
        let secret = Zeroizing::new(secret.replace("\\n", "\n"));
        let lines = secret.lines().map(str::trim).filter(|line| !line.starts_with("-----"));
        let text = Zeroizing::new(lines.collect::<String>());
        let key = from_any_base64(&text).map(Zeroizing::new).and_then(|bytes| match bytes.len() {
            // The seed, and then the public key.
            64 => PrivateKey::from_bytes(Algorithm::EdDsa, &bytes[..32]).ok(),
            // The portal hands out SEC 1, and Coinbase's SDK reads PKCS#8.
            _ => {
                let pair =
                    EcdsaKeyPair::from_private_key_der(&ECDSA_P256_SHA256_FIXED_SIGNING, &bytes);
                PrivateKey::from_pkcs8(pair.ok()?.to_pkcs8v1().ok()?.as_ref()).ok()
            }
        });
        let key = key.ok_or_else(|| {
            Error::invalid(
                "a CDP secret is an Ed25519 key of 64 bytes in base64, or a P-256 key in PEM",
            )
        })?;
        Ok(Self { id: id.trim().into(), key })
    }

    /// A token that is good for a `POST` to this URL only.
    pub(super) async fn token(&self, url: &Url, now: Timestamp) -> Result<String, BoxError> {
        let header = json!({
            "alg": self.key.public_key().algorithm().as_str(), "kid": self.id, "typ": "JWT",
            "nonce": random::uuid().simple().to_string(),
        });
        let claims = json!({
            "sub": self.id, "iss": "cdp",
            "uris": [format!("POST {}", &url[Position::BeforeHost..Position::AfterPath])],
            "iat": now.unix(), "nbf": now.unix(), "exp": (now + LIFETIME).unix(),
        });
        let text = [header, claims].map(|part| base64url(json::to_vec(&part))).join(".");
        Ok(format!("{text}.{}", base64url(self.key.sign(text.as_bytes()).await?)))
    }
}
