//! Somebody with a key, and the claims of each kind of token as the TypeScript SDK writes them.

use std::sync::atomic::{AtomicU64, Ordering};

use ack_axum::proto::{Algorithm, Clock, Did, PrivateKey, Signer, Token};
use ack_axum::testing::TestClock;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use futures_util::FutureExt;
use serde_json::{Value, json};

use super::{OWNER, SERVER, key, patched};

pub(crate) fn b64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

pub(crate) fn claims_of(token: &str) -> Value {
    Token::new(token).unverified_claims().unwrap()
}

/// A text that no other call returns.
pub(crate) fn unique() -> String {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    format!("id-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

#[derive(Clone)]
pub(crate) struct Party {
    pub(crate) key: PrivateKey,
    pub(crate) did: Did,
    /// Shown with every request signature and handshake.
    pub(crate) credential: Option<String>,
    pub(crate) clock: TestClock,
}

impl Party {
    pub(crate) fn new(algorithm: Algorithm, clock: &TestClock) -> Self {
        let key = key(algorithm);
        Self { did: key.public_key().to_did_key(), key, credential: None, clock: clock.clone() }
    }

    pub(crate) fn now(&self) -> u64 {
        self.clock.now().unix()
    }

    pub(crate) fn sign(&self, text: &str) -> Vec<u8> {
        self.key.sign(text.as_bytes()).now_or_never().unwrap().unwrap()
    }

    /// Signs exactly these claims.
    pub(crate) fn jwt(&self, claims: Value) -> String {
        self.jwt_with(&json!({}), &claims.to_string())
    }

    /// Signs any text, under a patched header.
    pub(crate) fn jwt_with(&self, header: &Value, payload: &str) -> String {
        let usual = json!({"alg": self.key.public_key().algorithm().as_str(), "typ": "JWT"});
        let text = format!("{}.{}", b64(patched(usual, header).to_string()), b64(payload));
        format!("{text}.{}", b64(self.sign(&text)))
    }

    /// A DID document that lists the key for both purposes.
    pub(crate) fn document(&self) -> Value {
        let jwk = self.key.public_key().to_jwk();
        json!({
            "id": self.did,
            "verificationMethod": [{"id": "#key", "type": "JsonWebKey2020", "publicKeyJwk": jwk}],
            "authentication": ["#key"],
            "assertionMethod": ["#key"],
        })
    }

    fn fresh(&self) -> Value {
        let now = self.now();
        json!({"iss": self.did, "aud": SERVER, "jti": unique(), "iat": now, "exp": now + 300})
    }

    /// The claims of a handshake.
    pub(crate) fn greeting(&self) -> Value {
        let vc = self.credential.as_ref().map(|jwt| json!({"proof": {"jwt": jwt}}));
        patched(self.fresh(), &json!({"nonce": unique(), "vc": vc}))
    }

    /// The claims that sign an A2A message.
    pub(crate) fn sealing(&self, message: &Value) -> Value {
        patched(
            self.fresh(),
            &json!({"message": patched(message.clone(), &json!({"metadata": null}))}),
        )
    }

    /// The message with its `metadata.sig`, whose claims are patched.
    pub(crate) fn seal(&self, message: &Value, patch: &Value) -> Value {
        let sig = self.jwt(patched(self.sealing(message), patch));
        patched(message.clone(), &json!({"metadata": {"sig": sig}}))
    }

    /// The claims of any credential.
    pub(crate) fn states(&self, kind: &str, about: &str, subject: Value) -> Value {
        let vc = json!({
            "@context": ["https://www.w3.org/2018/credentials/v1"],
            "type": ["VerifiableCredential", kind],
            "credentialSubject": subject,
        });
        json!({"iss": self.did, "sub": about, "nbf": self.now(), "vc": vc})
    }

    /// The claims of a credential that says that [`OWNER`] controls `agent`.
    pub(crate) fn vouch(&self, agent: &Did) -> Value {
        self.states("ControllerCredential", agent.as_str(), json!({"controller": OWNER}))
    }

    /// The claims of a receipt for the option `usd`.
    pub(crate) fn receipt(&self, quote: &str, payer: &Did) -> Value {
        let subject = json!({"paymentRequestToken": quote, "paymentOptionId": "usd"});
        self.states("PaymentReceiptCredential", payer.as_str(), subject)
    }
}
