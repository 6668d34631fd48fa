//! The agent that `tests/interop/a2a` runs the official A2A clients against.
//!
//! A message's text says what to answer: `task`, `count`, `report` (which has a price), or anything
//! else for an echo.

use std::fs::read_to_string;
use std::path::PathBuf;
use std::sync::Arc;

use ack_axum::pay::PriceRequest;
use ack_axum::proto::a2a::{Dialect, Message};
use ack_axum::proto::{PrivateKey, Token};
use ack_axum::{AckIdLayer, AckPayLayer, Agent, AgentCard, BoxError, PaidReceipt, Price};
use ack_axum::{Trust, VerifiedMessage, VerifiedPeer};
use axum::body::Bytes;
use axum::extract::State;
use axum::http::Uri;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use axum::{Extension, Json, Router};
use clap::Parser;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::Notify;

#[derive(Debug, Parser)]
struct Flags {
    #[arg(long)]
    port: u16,
    #[arg(long)]
    origin: String,
    /// A private JWK.
    #[arg(long)]
    key: PathBuf,
    /// The agent's controller credential.
    #[arg(long)]
    credential: PathBuf,
    /// Callers need a credential from this issuer.
    #[arg(long)]
    trust_issuer: String,
    /// Whose receipts count.
    #[arg(long)]
    receipt_issuer: String,
}

async fn a2a(
    State(release): State<Arc<Notify>>,
    peer: VerifiedPeer,
    message: Option<VerifiedMessage>,
    paid: Option<Extension<PaidReceipt>>,
    uri: Uri,
    body: Bytes,
) -> Response {
    let call = serde_json::from_slice(&body).unwrap_or_default();
    let Some(message) = message else { return Json(read_task(&call, &uri)).into_response() };
    match (message.text().as_str(), paid) {
        ("task", _) => run_task(&call, &message),
        ("count", _) => {
            // The caller lets the second message go, to show that it has had the first.
            let second = async move {
                release.notified().await;
                Message::agent().with_text("two")
            };
            let first = stream::iter([Message::agent().with_text("one")]);
            message.reply_stream(first.chain(stream::once(second))).into_response()
        }
        (_, Some(paid)) => message.reply_text(format!("paid {}", paid.amount())).into_response(),
        (_, None) => {
            let echo = message.reply().with_text(peer.did().as_str());
            let echo = message.parts().iter().cloned().fold(echo, Message::with_part);
            message.reply_with(&echo).into_response()
        }
    }
}

fn status(dialect: Dialect, state: &str) -> Value {
    match dialect {
        Dialect::JsonRpc03 => json!({"state": state}),
        _ => json!({"state": format!("TASK_STATE_{}", state.to_uppercase())}),
    }
}

fn artifact(dialect: Dialect) -> Value {
    let text = Message::agent().with_text("result").to_json(dialect);
    json!({"artifactId": "a", "parts": text.get("parts").unwrap_or(&text["content"])})
}

fn finished_task(dialect: Dialect) -> Value {
    let status = status(dialect, "completed");
    json!({"id": "t", "contextId": "c", "status": status, "artifacts": [artifact(dialect)]})
}

fn in_envelope(call: &Value, result: Value) -> Value {
    match call.get("jsonrpc") {
        Some(version) => json!({"jsonrpc": version, "id": call["id"], "result": result}),
        None => result,
    }
}

fn read_task(call: &Value, uri: &Uri) -> Value {
    let dialect = match call["method"].as_str() {
        Some("tasks/get") => Dialect::JsonRpc03,
        None if uri.path().contains("/v1/") => Dialect::Rest03,
        _ => Dialect::Rest1,
    };
    in_envelope(call, finished_task(dialect))
}

/// Writes tasks and updates by hand, as a server that knows nothing of ACK does.
fn run_task(call: &Value, message: &VerifiedMessage) -> Response {
    let dialect = message.dialect();
    let event = |name: &str, tag: &str, mut payload: Value| {
        if dialect != Dialect::JsonRpc03 {
            return in_envelope(call, json!({name: payload}));
        }
        payload["kind"] = tag.into();
        in_envelope(call, payload)
    };
    if !message.wants_stream() {
        return Json(event("task", "task", finished_task(dialect))).into_response();
    }
    let task = json!({"id": "t", "contextId": "c", "status": status(dialect, "working")});
    let piece = json!({"taskId": "t", "contextId": "c", "artifact": artifact(dialect)});
    let mut end = json!({"taskId": "t", "contextId": "c", "status": status(dialect, "completed")});
    if matches!(dialect, Dialect::JsonRpc03 | Dialect::Rest03) {
        end["final"] = true.into();
    }
    let events = [
        event("task", "task", task),
        event("artifactUpdate", "artifact-update", piece),
        event("statusUpdate", "status-update", end),
    ];
    let text = events.map(|event| format!("data: {event}\r\n\r\n")).concat();
    ([(CONTENT_TYPE, "text/event-stream")], text).into_response()
}

fn app(agent: &Agent, flags: &Flags) -> Result<Router, BoxError> {
    let price = Price::new("0.05 USD", &flags.receipt_issuer)?;
    let pay = AckPayLayer::dynamic(agent, move |request: PriceRequest| {
        let is_report = request.message().is_some_and(|message| message.text() == "report");
        let price = if is_report { price.clone() } else { Price::free() };
        async { Ok::<_, BoxError>(price) }
    });
    let identity = AckIdLayer::new(agent, Trust::issuers([&flags.trust_issuer])?);
    let card = AgentCard::new("Echo", "Repeats what it is told")
        .json_rpc("/a2a")
        .rest("/rest")
        .skill("echo", "Echo", "Repeats a message")
        .streaming()
        .paid();
    let release = async |State(release): State<Arc<Notify>>| release.notify_one();
    Ok(Router::new()
        .route("/a2a", post(a2a))
        .route("/rest/{*operation}", any(a2a))
        .route_layer(pay)
        .route("/echo", any(async |body: Bytes| body))
        .layer(identity.a2a("/a2a").a2a_rest("/rest").sign_responses())
        .route("/open", get(async || ()))
        .route("/release", post(release))
        .merge(card.serve(agent)?)
        .merge(ack_axum::well_known(agent))
        .with_state(Arc::default()))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let flags = Flags::parse();
    let agent = Agent::builder(PrivateKey::from_jwk(&read_to_string(&flags.key)?)?)
        .origin(&flags.origin)
        .credential(Token::new(read_to_string(&flags.credential)?))
        .build()?;
    let app = app(&agent, &flags)?;
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", flags.port)).await?;
    Ok(axum::serve(listener, app).await?)
}
