//! A party that makes fresh proofs.

use ack_axum::Agent;
use ack_axum::proto::{Algorithm, Did, NewReceipt, PrivateKey, Signer, Token};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64URL, Engine};
use bytes::Bytes;
use http::StatusCode;
use serde_json::{Value, json};

use crate::{ORIGIN, Server, call};

/// SHA-256 of `{}`.
const DIGEST_OF_NO_METADATA: &str = "RBNvo1WzZ4oRRq0W9-hknpT7T8If536DEMBg9hyq_4o";

/// A request that is ready to be sent.
pub type Req = http::Request<Bytes>;

/// A did:key.
#[derive(Debug, Clone)]
pub struct Caller {
    /// The agent.
    pub agent: Agent,
    /// Its key.
    pub key: PrivateKey,
}

impl Caller {
    /// A new party.
    pub fn new(algorithm: Algorithm) -> Self {
        let key = PrivateKey::generate(algorithm).expect("a key");
        Self { agent: Agent::builder(key.clone()).build().expect("an agent"), key }
    }

    /// A signed GET.
    pub async fn get(&self, path: &str, receipt: Option<&Token>) -> Req {
        let mut request = http::Request::get(format!("{ORIGIN}{path}"));
        if let Some(receipt) = receipt {
            request = request.header("ack-receipt", receipt.as_str());
        }
        self.sign(request.body(Bytes::new()).expect("a request")).await
    }

    /// Signs any request.
    pub async fn sign(&self, mut request: Req) -> Req {
        self.agent.sign_request(&mut request).await.expect("a signature");
        request
    }

    /// Gets a quote, and yields the request that redeems it.
    pub async fn paid_get(&self, server: &Server, receipts: &Self) -> Req {
        self.get("/report", Some(&self.pay("/report", server, receipts).await)).await
    }

    /// The same with an idempotency key, as our client sends it, so that the answer is kept.
    pub async fn keyed_get(&self, server: &Server, receipts: &Self) -> Req {
        self.redeem(&self.pay("/report", server, receipts).await).await
    }

    /// The request that redeems a receipt for `/report`, with a new idempotency key.
    pub async fn redeem(&self, receipt: &Token) -> Req {
        let request = http::Request::get(format!("{ORIGIN}/report"));
        self.with_key(request.header("ack-receipt", receipt.as_str())).await
    }

    /// A call of `/complete` with a new idempotency key, as our client sends it.
    pub async fn keyed_call(&self) -> Req {
        self.with_key(http::Request::get(format!("{ORIGIN}/complete"))).await
    }

    async fn with_key(&self, request: http::request::Builder) -> Req {
        let request = request.header("idempotency-key", uuid::Uuid::new_v4().to_string());
        self.sign(request.body(Bytes::new()).expect("a request")).await
    }

    /// Opens a balance for `/complete`, with one call.
    pub async fn top_up(&self, server: &Server, receipts: &Self) {
        let receipt = self.pay("/complete", server, receipts).await;
        let request = self.get("/complete", Some(&receipt)).await;
        let (status, body) = call(&mut server.app.clone(), request).await;
        assert_eq!(status, StatusCode::OK, "{body:?}");
    }

    async fn pay(&self, path: &str, server: &Server, receipts: &Self) -> Token {
        let (_, offer) = call(&mut server.app.clone(), self.get(path, None).await).await;
        receipts.receipt(&offer, self.agent.did()).await
    }

    /// Vouches that the body of a 402 has been paid.
    pub async fn receipt(&self, offer: &[u8], payer: &Did) -> Token {
        let offer: Value = serde_json::from_slice(offer).expect("a quote");
        let quote = Token::new(offer["paymentRequestToken"].as_str().expect("a quote's token"));
        self.agent.issue_receipt(&NewReceipt::new(&quote, "usd", payer)).await.expect("a receipt")
    }

    /// A token for `audience` with the usual claims, and `claims` over them.
    pub async fn jwt(&self, audience: &Did, claims: Value) -> String {
        self.jwt_with(json!({"typ": "JWT"}), audience, claims).await
    }

    async fn jwt_with(&self, mut header: Value, audience: &Did, claims: Value) -> String {
        let (now, jti) = (self.agent.now().unix(), uuid::Uuid::new_v4().to_string());
        let mut all = json!({"iss": self.agent.did(), "aud": audience, "iat": now, "exp": now + 300, "jti": jti});
        for (name, value) in claims.as_object().expect("claims are an object") {
            all[name] = value.clone();
        }
        header["alg"] = self.key.public_key().algorithm().as_str().into();
        let text = [header, all].map(|part| BASE64URL.encode(part.to_string())).join(".");
        let signature = self.key.sign(text.as_bytes()).await.expect("a signature");
        format!("{text}.{}", BASE64URL.encode(signature))
    }

    /// Makes the A2A handshake.
    pub async fn greet(&self, server: &Server) {
        let jwt = self.jwt(server.agent.did(), json!({"nonce": "n"})).await;
        let hello = envelope(&message(json!({"kind": "data", "data": {"jwt": jwt}})));
        assert!(call(&mut server.app.clone(), hello).await.0.is_success(), "the handshake failed");
    }

    /// A signed A2A message with all that our client puts in one, and the size of what was signed.
    pub async fn message(&self, audience: &Did, text: &str) -> (Req, usize) {
        let mut message = message(json!({"kind": "text", "text": text}));
        let did = self.agent.did().as_str();
        let kid = format!("{did}#{}", did.trim_start_matches("did:key:"));
        let claims = json!({"message": message, "metadataDigest": DIGEST_OF_NO_METADATA});
        let sig = self.jwt_with(json!({"typ": "JWT", "kid": kid}), audience, claims).await;
        message["metadata"] = json!({"sig": sig});
        (envelope(&message), sig.rfind('.').unwrap_or_default())
    }
}

fn message(part: Value) -> Value {
    let id = uuid::Uuid::new_v4().to_string();
    json!({"kind": "message", "messageId": id, "role": "user", "parts": [part]})
}

fn envelope(message: &Value) -> Req {
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": {"message": message}});
    let request = http::Request::post("/a2a").header("content-type", "application/json");
    request.body(call.to_string().into()).expect("a request")
}
