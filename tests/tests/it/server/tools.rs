//! A call of an MCP tool is bound to its name and arguments.

use ack_axum::Code::*;
use ack_axum::{AckPayLayer, BoxError, Price};
use axum::Json;
use serde_json::{Value, json};

use super::answers::{keyed, wait_out};
use super::kit::{Call, World, patched};

fn tool_call(patch: Value) -> Value {
    let params = json!({"name": "search", "arguments": {"q": "a"}});
    patched(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}), &patch)
}

fn with_body(call: &Call, patch: Value) -> Call {
    Call { body: tool_call(patch).to_string(), ..call.clone() }
}

async fn answer(body: String) -> Json<Value> {
    let id = serde_json::from_str::<Value>(&body).unwrap()["id"].take();
    Json(json!({"jsonrpc": "2.0", "id": id, "result": {"id": 1}}))
}

#[tokio::test]
async fn a_retry_with_a_new_id_is_the_same_call() {
    let w = World::new();
    let as_events = async |body| {
        let progress = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
        let events = format!("data: {progress}\n\ndata: {}\n\n", answer(body).await.0);
        ([("content-type", "text/event-stream")], events)
    };
    for route in [w.app(answer), w.app(as_events)] {
        let app = route.layer(w.pay()).layer(w.id());
        let paid = w.buy(&app, Call::post("/mcp", tool_call(json!({})))).await;
        for other in [
            json!({"params": {"name": "dear"}}),
            json!({"params": {"arguments": {"q": "b"}}}),
            json!({"params": {"Name": "dear"}}),
            json!({"more": "work"}),
        ] {
            w.refuses(&app, with_body(&paid, other).signed(&w.alice), ReceiptMismatch, "body")
                .await;
        }
        let retry = with_body(&paid, json!({"id": 222, "params": {"_meta": {"progressToken": 2}}}));
        let (first, runs) = (w.serves(&app, keyed(&retry, "k", &w.alice)).await, w.runs());
        let again = wait_out(&w, &app, &with_body(&paid, json!({"id": "x"})), "k").await;
        assert_eq!((again.text, w.runs()), (first.text.replace("222", "\"x\""), runs));
    }
}

#[tokio::test]
async fn what_the_name_leaves_out_cannot_buy_a_dearer_request() {
    let w = World::new();
    let issuer = w.receipts.did.clone();
    let by_size = AckPayLayer::dynamic(&w.server, move |request| {
        let price = Price::new(&format!("{} USD", request.body().len()), &issuer);
        async { price }
    });
    let app = w.app(answer).layer(by_size).layer(w.id());
    let paid = w.buy(&app, Call::post("/mcp", tool_call(json!({})))).await;
    let padded = with_body(&paid, json!({"params": {"_meta": {"text": "a".repeat(1000)}}}));
    w.refuses(&app, padded.signed(&w.alice), ReceiptMismatch, "body").await;
    w.serves(&app, with_body(&paid, json!({"id": 1000})).signed(&w.alice)).await;
}

#[tokio::test]
async fn a_pricer_learns_the_tool_or_refuses_a_body_that_could_hide_one() {
    let w = World::new();
    let price = w.price();
    let by_tool = AckPayLayer::dynamic(&w.server, move |request| {
        let price = price.clone();
        async move { Ok::<_, BoxError>(request.mcp_tool()?.map_or(Price::free(), |_| price)) }
    });
    let (app, call) = (w.app(answer).layer(by_tool).layer(w.id()), tool_call(json!({})));
    let send = |body: String| Call::post("/mcp", body).signed(&w.alice);
    w.serves(&app, send(tool_call(json!({"method": "tools/list"})).to_string())).await;
    for (body, code) in [
        (call.to_string(), PaymentRequired),
        (json!([call]).to_string(), InvalidRequest),
        (tool_call(json!({"method": "ping", "Method": "tools/call"})).to_string(), InvalidRequest),
        (format!("\u{feff}{call}"), InvalidJson),
    ] {
        w.refuses(&app, send(body), code, "").await;
    }
}
