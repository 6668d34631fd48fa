//! A policy service, and an A2A agent that it guards, for the vendor's SDK and A2A clients to call.
//!
//! Usage: `policy-agent API_KEY POLICY.rego`. It prints one line of JSON with their URLs. The agent
//! reaches the service over HTTP, and answers with the DID that the token proved.

use ack_axum::policy::{Allowed, IronBookApi, IronBookLayer};
use ack_axum::proto::a2a::{Dialect, Message};
use ack_axum::proto::{Algorithm, PrivateKey};
use ack_axum::{Agent, AgentCard, BoxError};
use ack_services::Database;
use ack_services::policy::{PolicyService, PolicySettings};
use ack_tests::Port;
use axum::Router;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Uri};
use http_body_util::{BodyExt, Full};
use serde_json::{Value, json};

fn answer(allowed: &Allowed, body: &[u8]) -> String {
    match allowed.iron_book_did() {
        Some(did) if !String::from_utf8_lossy(body).contains("auth-token") => did.to_string(),
        _ => "the handler saw the token".to_owned(),
    }
}

async fn json(allowed: Allowed, uri: Uri, body: Bytes) -> Response {
    let call: Value = serde_json::from_slice(&body).expect("the layer wrote this");
    let method = call["method"].as_str().unwrap_or(uri.path());
    let reply = Message::agent().with_text(answer(&allowed, &body));
    let mut result = match method {
        "message/send" | "message/stream" => reply.to_json(Dialect::JsonRpc03),
        _ if method.contains("/v1/") => json!({"message": reply.to_json(Dialect::Rest03)}),
        _ => json!({"message": reply.to_json(Dialect::Rest1)}),
    };
    if let Some(id) = call.get("id") {
        result = json!({"jsonrpc": "2.0", "id": id, "result": result});
    }
    match method.to_lowercase().contains("stream") {
        true => ([(CONTENT_TYPE, "text/event-stream")], format!("data: {result}\n\n")),
        false => ([(CONTENT_TYPE, "application/json")], result.to_string()),
    }
    .into_response()
}

/// A message with one text part has the same protobuf in 0.3 and 1.0, streamed or not.
async fn grpc(allowed: Allowed, body: Bytes) -> impl IntoResponse {
    let field = |number: u8, short: &[u8]| [&[number << 3 | 2, short.len() as u8], short].concat();
    let part = field(1, answer(&allowed, &body).as_bytes());
    let agent_role = vec![4 << 3, 2];
    let reply = field(2, &[field(1, b"reply"), agent_role, field(5, &part)].concat());
    let frame = Bytes::from([vec![0, 0, 0, 0, reply.len() as u8], reply].concat());
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", HeaderValue::from(0));
    let body = Full::new(frame).with_trailers(async { Some(Ok(trailers)) });
    ([(CONTENT_TYPE, "application/grpc")], Body::new(body))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let [_, key, policy] = <[_; 3]>::try_from(Vec::from_iter(std::env::args()))
        .map_err(|_| "usage: policy-agent API_KEY POLICY.rego")?;
    let (book_port, agent_port) = (Port::bind().await, Port::bind().await);
    let mut settings = PolicySettings::new("did:web:agents.example.test".parse()?);
    settings.admin_keys.push(key.as_str().into());
    settings.default_trust = 50;
    let service = PolicyService::new(&Database::temporary().await?, settings).await?;
    let book = IronBookApi::new(&book_port.origin(), &key)?;
    let urls = json!({"book": book_port.origin(), "agent": agent_port.origin()});
    book_port.serve(service.router());

    let policy = book.upload_policy(&std::fs::read_to_string(policy)?, Value::Null).await?;
    let agent = Agent::builder(PrivateKey::generate(Algorithm::EdDsa)?)
        .origin(agent_port.origin())
        .build()?;
    let card = AgentCard::new("Guarded", "Names its caller")
        .json_rpc("/rpc")
        .rest("/rest")
        .streaming()
        .extension(IronBookLayer::URI, IronBookLayer::DESCRIPTION, true);
    let layer = IronBookLayer::new(&agent, book, policy).bearer().context("role", "requester");
    let app = Router::new()
        .route("/rpc", post(json))
        .route("/rest/{*route}", post(json))
        .route("/a2a.v1.A2AService/{method}", post(grpc))
        .route("/lf.a2a.v1.A2AService/{method}", post(grpc))
        .route_layer(layer.a2a("/rpc").a2a_rest("/rest").a2a_grpc())
        .merge(card.serve(&agent)?);
    println!("{urls}");
    Ok(agent_port.serve(app).await?)
}
