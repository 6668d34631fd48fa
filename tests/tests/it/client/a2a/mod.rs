//! A2A between our client and our server, and as other clients write it, in every dialect.

mod captures;
mod discovery;
mod framing;
mod handshake;
mod operations;
mod payment;
mod redirects;
mod replies;
mod streams;

use ack_axum::client::{Client, ClientError, ClientErrorKind, Connect, Conversation};
use ack_axum::proto::a2a::Dialect::{self, JsonRpc1, JsonRpc03, Rest1, Rest03};
use ack_axum::proto::a2a::Message;
use ack_axum::{AckIdLayer, Reply, VerifiedMessage};
use axum::Router;
use axum::handler::Handler;
use serde_json::{Value, json};

use super::kit::{Shop, url};
use crate::server::kit::{SERVER, patched};

const DIALECTS: [Dialect; 4] = [JsonRpc03, JsonRpc1, Rest03, Rest1];
const SSE: [(&str, &str); 1] = [("content-type", "text/event-stream")];

async fn echo(message: VerifiedMessage) -> Reply {
    message.reply_text(format!("you said {}", message.text()))
}

fn hello() -> Message {
    Message::user().with_text("hello")
}

fn id(s: &Shop) -> AckIdLayer {
    s.id_for(s.by_issuer()).a2a_rest("/rest")
}

fn serving<T: 'static>(s: &Shop, handler: impl Handler<T, ()>) -> Router {
    s.app(handler).layer(id(s))
}

fn connecting(s: &Shop, client: &Client, dialect: Dialect) -> Connect {
    let path = if dialect.is_json_rpc() { "/a2a" } else { "/rest" };
    client.a2a(SERVER, s.by_issuer()).endpoint(url(path)).dialect(dialect)
}

async fn talk(s: &Shop, app: Router, dialect: Dialect) -> Conversation {
    connecting(s, &s.client(app), dialect).connect().await.unwrap()
}

/// An answer as a server of this dialect writes it. `kind` is the payload's name in 1.0.
fn answer(dialect: Dialect, kind: &str, payload: Value) -> Value {
    let result = match dialect {
        JsonRpc03 => patched(payload, &json!({"kind": kind.replace("Update", "-update")})),
        _ => json!({kind: payload}),
    };
    if dialect.is_json_rpc() {
        json!({"jsonrpc": "2.0", "id": 1, "result": result})
    } else {
        result
    }
}

/// A failure of the handler, as it stands in a 200 or in a stream.
fn failure(dialect: Dialect) -> Value {
    let error = json!({"code": -32001, "message": "no such task"});
    match dialect {
        Rest03 => error,
        Rest1 => json!({"error": error}),
        _ => json!({"jsonrpc": "2.0", "id": 1, "error": error}),
    }
}

fn event(data: &Value) -> String {
    format!("data: {data}\n\n")
}

#[track_caller]
fn assert_unverified(error: &ClientError, cause: &str) {
    assert!(
        error.kind() == ClientErrorKind::Unverified && error.to_string().contains(cause),
        "{error}"
    );
}
