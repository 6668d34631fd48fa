//! What the layers answer by themselves comes in the dialect and framing that were asked for.

use ack_axum::proto::a2a::Dialect::{self, JsonRpc1, JsonRpc03, Rest1, Rest03};
use serde_json::{Value, json};

use super::{DIALECTS, echo, id, serving};
use crate::client::kit::Shop;
use crate::server::kit::{Call, Seen, claims_of};

fn all() -> impl Iterator<Item = (Dialect, bool)> {
    DIALECTS.into_iter().flat_map(|dialect| [(dialect, false), (dialect, true)])
}

/// A message with one data part.
fn message(dialect: Dialect, data: Value) -> Value {
    match dialect {
        JsonRpc03 => {
            json!({"kind": "message", "messageId": "m", "role": "user", "parts": [{"kind": "data", "data": data}]})
        }
        Rest03 => {
            json!({"messageId": "m", "role": "ROLE_USER", "content": [{"data": {"data": data}}]})
        }
        _ => json!({"messageId": "m", "role": "ROLE_USER", "parts": [{"data": data}]}),
    }
}

fn call(dialect: Dialect, streams: bool, message: Value) -> Call {
    let (params, verb) = (json!({"message": message}), if streams { "stream" } else { "send" });
    match dialect {
        JsonRpc03 => Call::rpc(&format!("message/{verb}"), params),
        JsonRpc1 => Call::rpc(if streams { "SendStreamingMessage" } else { "SendMessage" }, params),
        Rest03 => Call::post(&format!("/rest/v1/message:{verb}"), params),
        _ => Call::post(&format!("/rest/message:{verb}"), params),
    }
}

/// The JSON of the answer, which must be the one event of a stream if `streams`.
fn unframed(seen: &Seen, dialect: Dialect, streams: bool) -> Value {
    let (kind, start, end) = if streams {
        ("text/event-stream", "data: ", "\n\n")
    } else {
        ("application/json", "", "")
    };
    assert_eq!(seen.header("content-type"), kind);
    let json: Value =
        serde_json::from_str(seen.text.strip_prefix(start).unwrap().strip_suffix(end).unwrap())
            .unwrap();
    assert_eq!(json["jsonrpc"] == "2.0" && json["id"] == 7, dialect.is_json_rpc());
    json
}

/// The agent's message in an answer, and its data part.
fn reply(seen: &Seen, dialect: Dialect, streams: bool) -> (Value, Value) {
    let (at, role, data) = match dialect {
        JsonRpc03 => ("/result", "agent", "/parts/0/data"),
        JsonRpc1 => ("/result/message", "ROLE_AGENT", "/parts/0/data"),
        Rest03 => ("/message", "ROLE_AGENT", "/content/0/data/data"),
        _ => ("/message", "ROLE_AGENT", "/parts/0/data"),
    };
    let message = unframed(seen, dialect, streams).pointer(at).unwrap().clone();
    assert_eq!((seen.status, &message["role"]), (200, &json!(role)));
    assert_eq!(message["kind"] == "message", dialect == JsonRpc03);
    let data = message.pointer(data).unwrap().clone();
    (message, data)
}

#[tokio::test]
async fn the_reply_to_a_handshake() {
    for (dialect, streams) in all() {
        let s = Shop::new();
        let greeting = s.alice.greeting();
        let hello = message(dialect, json!({"jwt": s.alice.jwt(greeting.clone())}));
        let seen = call(dialect, streams, hello).send(&serving(&s, echo)).await;
        let claims = claims_of(reply(&seen, dialect, streams).1["jwt"].as_str().unwrap());
        assert_eq!((&claims["nonce"], s.runs()), (&greeting["nonce"], 0));
    }
}

#[tokio::test]
async fn a_quote() {
    for (dialect, streams) in all() {
        let s = Shop::new();
        let app = s.app(echo).layer(s.pay()).layer(id(&s));
        s.greet(&app, &s.alice).await;
        let signed = s.alice.seal(&message(dialect, json!({"n": 1})), &json!({}));
        let (quote, offer) =
            reply(&call(dialect, streams, signed).send(&app).await, dialect, streams);
        assert_eq!(quote["metadata"]["ack.payment.status"], "payment-required");
        assert!(quote["metadata"]["sig"].is_string() && offer["paymentRequestToken"].is_string());
    }
}

#[tokio::test]
async fn a_refusal() {
    for (dialect, streams) in all() {
        let s = Shop::new();
        let seen = call(dialect, streams, message(dialect, json!({"n": 1})))
            .send(&serving(&s, echo))
            .await;
        // Over HTTP+JSON, an error before the first event is an ordinary response.
        let json = unframed(&seen, dialect, streams && dialect.is_json_rpc());
        let (status, error, code, info) = match dialect {
            Rest03 => (401, &json, -31401, "data"),
            Rest1 => (401, &json["error"], 401, "details"),
            _ => (200, &json["error"], -31401, "data"),
        };
        assert_eq!((seen.status, &error["code"]), (status, &json!(code)));
        assert_eq!(error[info][0]["metadata"]["code"], "proof_missing");
        assert!(error["message"].as_str().unwrap().contains("metadata.sig"));
    }
}
