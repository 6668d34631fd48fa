//! A body that the client reads for itself cannot hold a call for ever.

use std::convert::Infallible;
use std::time::Duration;

use ack_axum::Trust;
use ack_axum::client::{ClientError, ClientErrorKind};
use ack_axum::proto::a2a::Message;
use axum::Router;
use axum::body::Body;
use futures_util::stream;
use http::StatusCode;
use serde_json::json;

use super::kit::{DAY, Fault, Shop, get, payment_id, per_day, stalled, url};
use crate::server::kit::SERVER;

const JSON: &str = "application/json";
const SSE: &str = "text/event-stream";

fn stalling(s: &Shop, code: u16, kind: &'static str) -> Router {
    s.app(async move || (StatusCode::from_u16(code).unwrap(), [("content-type", kind)], stalled()))
}

async fn gives_up<T>(call: impl Future<Output = Result<T, ClientError>>) -> ClientError {
    let error = tokio::time::timeout(DAY, call).await.unwrap().err().unwrap();
    assert_eq!(error.kind(), ClientErrorKind::Transport, "{error}");
    assert!(error.to_string().contains("within 30s"), "{error}");
    error
}

#[tokio::test(start_paused = true)]
async fn a_quote_or_an_error_that_stalls_ends_the_call() {
    let s = Shop::new();
    for kind in [JSON, SSE] {
        gives_up(get(&s.client(stalling(&s, 402, kind)), "/a")).await;
    }
    gives_up(get(&s.client(stalling(&s, 500, JSON)), "/a").await.unwrap().error_for_status()).await;
    let strict = s.builder(stalling(&s, 500, JSON)).require_signed_responses(Trust::any());
    gives_up(get(&strict.build().unwrap(), "/a")).await;
}

#[tokio::test(start_paused = true)]
async fn a_paid_answer_that_stalls_ends_with_the_receipt() {
    let s = Shop::new();
    s.wire.then(Fault::StallBody);
    // Without the seller's word, the client reads the answer to see whether it is an error.
    s.wire.rewrite(|head, text| {
        head.headers.remove("ack-use");
        head.headers.insert("content-type", JSON.parse().unwrap());
        text
    });
    let call = s.client(s.stall()).post(url("/mcp")).json(&json!({"jsonrpc": "2.0", "id": 1}));
    assert!(gives_up(call.send()).await.receipt().is_some());

    let s = Shop::new();
    s.wire.then(Fault::StallBody);
    let signed = s.app(payment_id).layer(s.pay()).layer(s.id().sign_responses());
    let strict = s.builder(signed).require_signed_responses(Trust::any()).patience(Duration::ZERO);
    let strict = strict.custom_wallet(s.purse.clone(), per_day("5.00 USD")).build().unwrap();
    assert!(gives_up(get(&strict, "/a")).await.receipt().is_some());
}

#[tokio::test(start_paused = true)]
async fn a_handshake_that_stalls_ends() {
    let s = Shop::new();
    let comments = s.app(async || {
        let comments = stream::unfold((), |()| async {
            tokio::time::sleep(Duration::from_secs(7)).await;
            Some((Ok::<_, Infallible>(": wait\n\n"), ()))
        });
        ([("content-type", SSE)], Body::from_stream(comments))
    });
    for app in [comments, stalling(&s, 200, JSON), stalling(&s, 500, JSON)] {
        gives_up(s.client(app).a2a(SERVER, Trust::any()).endpoint(url("/a2a")).connect()).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_successful_stream_may_take_its_time() {
    let s = Shop::new();
    let slow = async || {
        let event = stream::once(async {
            tokio::time::sleep(Duration::from_secs(600)).await;
            let answer = json!({"jsonrpc": "2.0", "id": 1, "result": {"kind": "task", "id": "t"}});
            Ok::<_, Infallible>(format!("data: {answer}\n\n"))
        });
        ([("content-type", SSE)], Body::from_stream(event))
    };
    let client = s.client(s.selling(s.price(), slow));
    let call = client.post(url("/mcp")).json(&json!({"jsonrpc": "2.0", "id": 1}));
    assert!(call.send().await.unwrap().text().await.unwrap().contains("task"));

    let client = s.client(s.app(slow).layer(s.id_for(s.by_issuer())));
    let talk = client.a2a(SERVER, s.by_issuer()).endpoint(url("/a2a")).connect().await.unwrap();
    let mut events = talk.stream(Message::user().with_text("hello")).await.unwrap();
    assert!(events.event().await.unwrap().is_some());
}
