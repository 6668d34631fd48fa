//! The policy layers and the Iron Book extension, as callers meet them.

mod audit;
mod client;
mod extension;
mod identity;
mod layer;
mod paid;
mod wire;

use std::sync::{Arc, Mutex};

use ack_axum::policy::{
    Allowed, Decision, DecisionRequest, IronBook, IronBookLayer, Policy, PolicyInput, PolicyLayer,
    TokenRequest,
};
use ack_axum::proto::Token;
use ack_axum::{BoxError, Code, async_trait};
use axum::Json;
use serde_json::{Value, json};

use crate::server::kit::*;

const URI: &str = "https://github.com/identitymachines/ironbook-a2a-extension/v1";
const SHORT: &str = "github.com/identitymachines/ironbook-a2a-extension/v1";
const TRIAGE: &str = "did:web:agents.example.test:a";

/// Allows any token but `deny`, `fail` and `hang`, as often as it is shown, and notes each question.
#[derive(Default)]
struct Book {
    asked: Mutex<Vec<(String, Value)>>,
}

impl Book {
    fn asked(&self) -> Vec<(String, Value)> {
        self.asked.lock().unwrap().clone()
    }
}

#[async_trait]
impl IronBook for Book {
    async fn token(&self, request: &TokenRequest) -> Result<Token, BoxError> {
        match request.action() {
            "fail" => Err("the agent is inactive".into()),
            _ => Ok(Token::new(unique())),
        }
    }

    async fn decide(&self, token: &Token, request: &DecisionRequest) -> Result<Decision, BoxError> {
        self.asked.lock().unwrap().push((token.as_str().into(), json!(request)));
        match token.as_str() {
            "deny" => Ok(Decision::deny("wrong region")),
            "fail" => Err("no route to 10.1.2.3".into()),
            "hang" => std::future::pending().await,
            _ => Ok(Decision::allow()),
        }
    }
}

fn iron_book(world: &World) -> (IronBookLayer, Arc<Book>) {
    let book = Arc::<Book>::default();
    (IronBookLayer::new(&world.server, book.clone(), "guard"), book)
}

/// The three fields, with keys that start with `prefix`.
fn fields(prefix: &str, agent: &str, token: &str) -> Value {
    json!({
        format!("{prefix}/agent-did"): agent,
        format!("{prefix}/auth-token"): token,
        format!("{prefix}/context"): {"region": "EU", "cents": 15},
    })
}

fn message(metadata: Value) -> Value {
    let parts = json!([{"kind": "text", "text": "hello"}]);
    json!({"kind": "message", "messageId": unique(), "role": "user", "parts": parts, "metadata": metadata})
}

/// An activated call with this metadata inside its message, and beside it.
fn send(inside: Value, beside: Value) -> Call {
    Call::rpc("message/send", json!({"message": message(inside), "metadata": beside}))
        .header("x-a2a-extensions", URI)
}

fn with_token(token: &str) -> Call {
    send(fields(URI, TRIAGE, token), Value::Null)
}

/// Answers with a message that tells what the handler got.
async fn tell(allowed: Option<Allowed>, body: String) -> Json<Value> {
    let got = json!({
        "allowed": allowed.is_some(),
        "reason": allowed.as_ref().map(|allowed| allowed.decision().reason()),
        "agent": allowed.as_ref().map(Allowed::iron_book_did),
        "context": allowed.as_ref().map(Allowed::context),
        "body": body,
    });
    let parts = json!([{"kind": "data", "data": got}]);
    let reply = json!({"kind": "message", "messageId": "r", "role": "agent", "parts": parts});
    Json(json!({"jsonrpc": "2.0", "id": 7, "result": reply}))
}

fn told(seen: &Seen) -> Value {
    seen.json()["result"]["parts"][0]["data"].take()
}

/// A policy whose reason is its input.
fn mirror(input: &PolicyInput) -> Decision {
    let text = input.message().map(|message| message.text());
    Decision::allow().with_reason(patched(input.to_json(), &json!({"text": text})).to_string())
}

fn mirrored(seen: &Seen) -> Value {
    serde_json::from_str(told(seen)["reason"].as_str().unwrap()).unwrap()
}
