//! A seller on loopback.

use ack_axum::proto::{Algorithm, PrivateKey};
use ack_axum::{AckIdLayer, AckPayLayer, Agent, AgentCard, PaidReceipt, Price, Trust};
use ack_axum::{VerifiedMessage, VerifiedPeer};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::IntoResponse;
use axum::routing::{any, get, post};
use axum::{Json, Router};
use serde_json::json;
use tokio::runtime::{Builder, Runtime};

/// What would clear a terminal, in its 7-bit and 8-bit forms, and turn the text around.
pub(crate) const HOSTILE: &str = "\u{1b}[2J\u{9b}2J\u{202e}";

pub(crate) struct Shop {
    pub(crate) url: String,
    pub(crate) agent: Agent,
    pub(crate) runtime: Runtime,
}

/// Answers with the payment's id, or with the status that the header `fail` names. With the header
/// `slow` it takes two seconds.
async fn sell(paid: PaidReceipt, headers: HeaderMap) -> Result<String, StatusCode> {
    if headers.contains_key("slow") {
        tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    }
    match headers.get("fail") {
        Some(status) => Err(StatusCode::from_bytes(status.as_bytes()).unwrap()),
        None => Ok(paid.request_id().to_owned()),
    }
}

/// Sends a 402 as a zstd frame of one raw block (RFC 8878).
async fn pack(response: axum::response::Response) -> axum::response::Response {
    if response.status() != StatusCode::PAYMENT_REQUIRED {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let body = axum::body::to_bytes(body, 1 << 17).await.unwrap();
    let block = ((body.len() << 3) | 1).to_le_bytes();
    head.headers.remove("content-length");
    head.headers.insert("content-encoding", "zstd".parse().unwrap());
    (head, [&[0x28, 0xb5, 0x2f, 0xfd, 0, 0x58], &block[..3], &body].concat()).into_response()
}

impl Shop {
    /// A shop that is never paid.
    pub(crate) fn free() -> Self {
        Self::open("did:web:receipts.invalid")
    }

    /// `service` issues its receipts, and the credentials for `/members`.
    pub(crate) fn open(service: &str) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let key = PrivateKey::generate(Algorithm::EdDsa).unwrap();
        let agent = Agent::builder(key).origin(&url).allow_loopback().build().unwrap();

        let price = |amount| Price::new(amount, service).unwrap().description(HOSTILE);
        let pay = |price| AckPayLayer::new(&agent, price);
        let echo = async |peer: VerifiedPeer, method: Method, headers: HeaderMap, body: String| {
            let header = |name| headers.get(name).map(|value| value.to_str().unwrap().to_owned());
            let (kind, key) = (header("content-type"), header("x-key"));
            Json(
                json!({"did": peer.did(), "method": method.as_str(), "type": kind, "key": key, "body": body}),
            )
        };
        let talk = async |peer: VerifiedPeer, message: VerifiedMessage| {
            message.reply_text(format!("{} said {}", peer.did(), message.text()))
        };
        let talk_for_money = async |paid: PaidReceipt, message: VerifiedMessage| {
            message.reply_text(paid.request_id())
        };
        let tool = async |headers: HeaderMap| {
            let error =
                json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32603, "message": "oops"}});
            match headers.get("fail").map(|how| how == "stream") {
                Some(true) => {
                    ([("content-type", "text/event-stream")], format!("data:\n\ndata: {error}\n\n"))
                }
                Some(false) => ([("content-type", "application/json")], error.to_string()),
                None => ([("content-type", "application/json")], r#"{"result":1}"#.to_owned()),
            }
        };
        let by_variant = AckPayLayer::dynamic(&agent, {
            let pass = price("0.05 USD").uses(2).unwrap();
            move |request| {
                let name = if request.headers().contains_key("gold") { "gold" } else { "tin" };
                std::future::ready(Ok::<_, ack_axum::Error>(pass.clone().variant(name)))
            }
        });
        let distrusting = AckPayLayer::dynamic(&agent, {
            // It quotes one issuer, and has turned to another by the time that it is paid.
            let prices = [price("0.05 USD"), Price::new("0.05 USD", "did:web:a.invalid").unwrap()];
            move |request| {
                let is_paid = request.headers().contains_key("ack-receipt");
                std::future::ready(Ok::<_, ack_axum::Error>(prices[usize::from(is_paid)].clone()))
            }
        });
        let gateway = axum::middleware::map_request(async |mut request: axum::extract::Request| {
            request.headers_mut().remove("ack-receipt");
            request
        });
        let owner = async |peer: VerifiedPeer| peer.controller().unwrap().to_string();
        let members = AckIdLayer::new(&agent, Trust::issuers([service]).unwrap());
        let rude = (StatusCode::FORBIDDEN, Json(json!({"code": "rude", "detail": HOSTILE})));
        let card = AgentCard::new("shop", "sells").json_rpc("/a2a").serve(&agent).unwrap();
        let app = Router::new()
            .route("/echo", any(echo))
            .route("/report", get(sell).route_layer(pay(price("0.05 USD"))))
            .route(
                "/packed",
                get(sell)
                    .route_layer(pay(price("0.05 USD")))
                    .layer(axum::middleware::map_response(pack)),
            )
            .route("/dear", get(sell).route_layer(pay(price("12 USD"))))
            .route("/pass", get(sell).route_layer(pay(price("0.05 USD").uses(2).unwrap())))
            .route("/distrusting", get(sell).route_layer(distrusting))
            .route("/gateway", get(sell).route_layer(pay(price("0.05 USD"))).layer(gateway))
            .route("/tool", post(tool).route_layer(pay(price("0.05 USD"))))
            .route("/variants", get(sell).route_layer(by_variant))
            .route("/a2a", post(talk))
            .route(
                "/paid",
                post(talk_for_money).route_layer(pay(price("0.05 USD").uses(2).unwrap())),
            )
            .layer(AckIdLayer::new(&agent, Trust::any()).a2a("/a2a").a2a("/paid"))
            .route("/members", get(owner).route_layer(members))
            .route("/rude", get(rude))
            .route("/bytes", get([0xff_u8, 0x1b, 0]))
            .merge(ack_axum::well_known(&agent))
            .merge(card);
        runtime.spawn(axum::serve(listener, app).into_future());
        Self { url, agent, runtime }
    }
}
