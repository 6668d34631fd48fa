//! The service that is measured, with and without the layers.

use ack_axum::proto::{Algorithm, PrivateKey};
use ack_axum::{AckIdLayer, AckMeterLayer, AckPayLayer, Agent, AgentBuilder, Meter, PaidReceipt};
use ack_axum::{Price, Rate, Reply, Trust, VerifiedMessage, VerifiedPeer};
use axum::routing::{get, post};
use axum::{Json, Router};
use bytes::Bytes;
use http::StatusCode;
use http_body_util::{BodyExt, Full};
use serde_json::{Value, json};
use tower::Service;

use crate::{Caller, Req};

/// The server's public origin. Nothing connects to it.
pub const ORIGIN: &str = "https://api.example.com";

/// An agent with guarded routes.
#[derive(Debug, Clone)]
pub struct Server {
    /// The agent.
    pub agent: Agent,
    /// Its key.
    pub key: PrivateKey,
    /// `/whoami`, `/a2a`, `/report`, which has a price, and `/complete`, which is metered.
    pub app: Router,
}

impl Server {
    /// What each call of `/complete` uses.
    pub const TOKENS: u64 = 250;

    /// A server on the memory store that serves any DID.
    pub fn new(algorithm: Algorithm, receipts: &Caller) -> Self {
        Self::with(algorithm, receipts.agent.did().as_str(), Trust::any(), |agent| agent)
    }

    /// A server with other settings.
    pub fn with(
        algorithm: Algorithm,
        receipt_issuer: &str,
        trust: Trust,
        set: impl FnOnce(AgentBuilder) -> AgentBuilder,
    ) -> Self {
        Self::with_key(PrivateKey::generate(algorithm).expect("a key"), receipt_issuer, trust, set)
    }

    /// Another server of the same agent.
    pub fn twin(&self, receipts: &Caller) -> Self {
        Self::with_key(self.key.clone(), receipts.agent.did().as_str(), Trust::any(), |agent| agent)
    }

    fn with_key(
        key: PrivateKey,
        receipt_issuer: &str,
        trust: Trust,
        set: impl FnOnce(AgentBuilder) -> AgentBuilder,
    ) -> Self {
        let agent = set(Agent::builder(key.clone()).origin(ORIGIN)).build().expect("an agent");
        let price = Price::new("0.05 USD", receipt_issuer).expect("a price");
        let whoami = async |peer: VerifiedPeer| Json(json!({"did": peer.did()}));
        let report = async |peer: VerifiedPeer, _: PaidReceipt| Json(json!({"did": peer.did()}));
        let rate = Rate::per(1_000_000, "token", "0.60 USD")
            .and_then(|rate| rate.at_most(8_000).top_up("100.00 USD", receipt_issuer));
        let metered = AckMeterLayer::new(&agent, rate.expect("a rate")).expect("a whole rate");
        let complete = async |peer: VerifiedPeer, meter: Meter| {
            meter.add(Self::TOKENS);
            Json(json!({"did": peer.did()}))
        };
        let app = Router::new()
            .route("/whoami", get(whoami).post(whoami))
            .route(
                "/a2a",
                post(async |message: VerifiedMessage| -> Reply { message.reply_text(ANSWER) }),
            )
            .route("/report", get(report).route_layer(AckPayLayer::new(&agent, price)))
            .route("/complete", get(complete).route_layer(metered))
            .layer(AckIdLayer::new(&agent, trust).a2a("/a2a"))
            .with_state(());
        Self { agent, key, app }
    }
}

const ANSWER: &str = "The balance of account 12345 is 1,250.00 USD.";
const SOMEBODY: &str = "did:key:z6MkhaXgBZDvotDkL5257faiztiGiC2QtKLGpbnnEGta2doK";

/// The same routes with no layer.
pub fn bare_app() -> Router {
    let whoami = async || Json(json!({"did": SOMEBODY}));
    let a2a = async |Json(call): Json<Value>| {
        let parts = [json!({"kind": "text", "text": ANSWER})];
        let id = uuid::Uuid::new_v4().to_string();
        let reply = json!({"kind": "message", "messageId": id, "role": "agent", "parts": parts});
        Json(json!({"jsonrpc": "2.0", "id": call["id"], "result": reply}))
    };
    let app = Router::new().route("/whoami", get(whoami)).route("/report", get(whoami));
    app.route("/a2a", post(a2a)).with_state(())
}

/// Calls a router in process, and reads the answer.
pub async fn call(app: &mut Router, request: Req) -> (StatusCode, Bytes) {
    let (head, body) = app.call(request.map(Full::new)).await.expect("infallible").into_parts();
    // An A2A refusal comes in a 200.
    let status =
        head.extensions.get::<ack_axum::Refusal>().map_or(head.status, |r| r.code().status());
    (status, body.collect().await.expect("a whole body").to_bytes())
}
