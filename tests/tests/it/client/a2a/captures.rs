//! Requests as the official JavaScript and Python clients wrote them.

use ack_axum::proto::a2a::Dialect::{self, JsonRpc1, JsonRpc03, Rest1, Rest03};
use ack_axum::proto::a2a::Message;
use ack_axum::{Code, VerifiedMessage};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{answer, id, serving, talk};
use crate::client::kit::Shop;
use crate::server::kit::{Call, claims_of};

/// Each is named by its client, binding and case. `h.p.s` stands for a signature.
const CAPTURES: &str = include_str!("../fixtures/a2a-requests.json");

struct Capture {
    name: String,
    dialect: Dialect,
    call: Call,
    message: Value,
}

fn captures(with_message: bool) -> Vec<Capture> {
    let read = |capture: &Value| {
        let text = |name: &str| capture[name].as_str().unwrap();
        let dialect = match (text("name").contains("03_"), text("path") == "/rpc") {
            (true, true) => JsonRpc03,
            (false, true) => JsonRpc1,
            (true, false) => Rest03,
            (false, false) => Rest1,
        };
        // The signer has whole numbers, which Python's protobuf then sends as `3.0`.
        let meant = text("body").replace("-0.0", "0").replace(".0,", ",").replace(".0}", "}");
        // With `arbitrary_precision`, a `Value` tells two spellings of a number apart.
        let meant = meant.replace("1e-07", "1e-7");
        let body: Value = serde_json::from_str(&meant).unwrap_or_default();
        let message = body.get("params").unwrap_or(&body)["message"].clone();
        let method = if text("method") == "GET" { "GET" } else { "POST" };
        let call = Call::new(method, text("path"), text("body"));
        Capture { name: text("name").into(), dialect, call, message }
    };
    let all: Vec<Value> = serde_json::from_str(CAPTURES).unwrap();
    let found: Vec<_> =
        all.iter().map(read).filter(|c| c.message.is_object() == with_message).collect();
    assert_eq!(found.len(), if with_message { 33 } else { 16 });
    found
}

/// Answers with what it was given.
fn mirror(s: &Shop) -> Router {
    let handler = async |message: VerifiedMessage| {
        let how = format!("{:?} {}", message.dialect(), message.wants_stream());
        message.reply_with(&message.reply().with_text(how).with_data(message.to_json(JsonRpc1)))
    };
    s.app(handler).layer(id(s).a2a("/rpc"))
}

/// The call with a real signature. All other bytes stay as they were captured.
fn signed(s: &Shop, Capture { call, message, .. }: &Capture) -> Call {
    let sig = s.alice.jwt(s.alice.sealing(message));
    let body = match (call.body.contains("h.p.s"), message.get("metadata")) {
        (true, _) => call.body.replace("h.p.s", &sig),
        (false, None) => call
            .body
            .replace("\"messageId\"", &format!(r#""metadata":{{"sig":"{sig}"}},"messageId""#)),
        (false, Some(_)) => {
            let mut body: Value = serde_json::from_str(&call.body).unwrap();
            let at = if body.get("params").is_some() { "/params/message" } else { "/message" };
            body.pointer_mut(at).unwrap()["metadata"]["sig"] = sig.into();
            body.to_string()
        }
    };
    Call { body, ..call.clone() }
}

#[tokio::test]
async fn each_message_is_verified_read_and_answered_in_its_dialect() {
    let s = Shop::new();
    let app = mirror(&s);
    s.greet(&app, &s.alice).await;
    for capture in captures(true) {
        let (name, dialect, call) = (&capture.name, capture.dialect, signed(&s, &capture));
        let changed =
            call.body.replace("\"frac\":0.1", "\"frac\":0.2").replace("test/f\"", "test/g\"");
        s.refuses(&app, Call { body: changed, ..call.clone() }, Code::ProofInvalid, "`parts`")
            .await;

        let seen = s.serves(&app, call).await;
        let json: Value = serde_json::from_str(seen.text.trim_start_matches("data: ")).unwrap();
        let result = json.get("result").unwrap_or(&json);
        let reply = Message::from_json(result.get("message").unwrap_or(result).clone()).unwrap();
        assert_eq!(reply.text(), format!("{dialect:?} {}", name.ends_with("stream")), "{name}");
        assert_eq!(claims_of(reply.metadata()["sig"].as_str().unwrap())["aud"], json!(s.alice.did));
        let parts = &reply.data().unwrap()["parts"];
        if name.ends_with("edge") {
            let read = (&parts[0]["text"], &parts[2]["url"], &parts[3]["data"]);
            assert_eq!(read, (&json!(""), &json!("https://example.test/f"), &json!({})), "{name}");
            assert!(parts[1]["raw"].is_string(), "{name}");
        } else {
            assert_eq!(parts[0]["text"], "héllo 世界 😀", "{name}");
            assert_eq!(parts[1]["data"]["safe"].as_f64(), Some(9_007_199_254_740_991.0), "{name}");
        }
    }
}

#[tokio::test]
async fn our_client_signs_each_message_anew_and_it_arrives_the_same() {
    let s = Shop::new();
    for Capture { name, dialect, message, .. } in captures(true) {
        let message = Message::from_json(message).unwrap();
        let answer = talk(&s, mirror(&s), dialect).await.send(message.clone()).await;
        let answer = answer.unwrap_or_else(|error| panic!("{name}: {error}"));
        let arrived =
            Message::from_json(answer.message().unwrap().data().unwrap().clone()).unwrap();
        assert_eq!((arrived.id(), arrived.parts()), (message.id(), message.parts()), "{name}");
    }
}

#[tokio::test]
async fn each_other_operation_is_served_under_a_request_signature_alone() {
    let s = Shop::new();
    for Capture { name, dialect, call, .. } in captures(false) {
        let task = answer(dialect, "task", json!({"id": "t-1"}));
        let app = serving(&s, async move || Json(task));
        let call = Call { path: call.path.replace("/rpc", "/a2a"), ..call };
        s.refuses(&app, call.clone(), Code::ProofMissing, "RFC 9421").await;
        let seen = s.serves(&app, call.signed(&s.alice)).await;
        let is_signed_stream = seen.text.starts_with("data: ") && seen.text.contains("\"sig\"");
        assert_eq!(is_signed_stream, name.ends_with("subscribe"), "{name}");
    }
}
