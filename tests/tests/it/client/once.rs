//! One payment a call, whatever fails.

use std::future::{Ready, ready};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ack_axum::client::{ClientErrorKind as Kind, PayLayer, Purchase, SignLayer, purchases};
use ack_axum::{AckPayLayer, Code};
use axum::Router;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::{Request, StatusCode};
use serde_json::json;
use tower::{ServiceBuilder, ServiceExt};

use super::kit::{Fate, Fault, Shop, abandon, get, payment_id, per_day, status, url};
use crate::server::kit::Call;

/// Repeats a request that ends in an error, so many times.
#[derive(Clone)]
struct Retries(u32);

impl<R, E> tower::retry::Policy<Request<Bytes>, R, E> for Retries {
    type Future = Ready<()>;

    fn retry(&mut self, _: &mut Request<Bytes>, result: &mut Result<R, E>) -> Option<Ready<()>> {
        self.0 = self.0.checked_sub(1).filter(|_| result.is_err())?;
        Some(ready(()))
    }

    fn clone_request(&mut self, request: &Request<Bytes>) -> Option<Request<Bytes>> {
        Some(request.clone())
    }
}

async fn retried(
    s: &Shop,
    app: Router,
) -> Result<http::Response<ack_axum::Body>, ack_axum::client::ClientError> {
    let stack = ServiceBuilder::new()
        .retry(Retries(5))
        .layer(
            PayLayer::new(&s.buyer, s.purse.clone(), per_day("5.00 USD")).patience(Duration::ZERO),
        )
        .layer(SignLayer::new(&s.buyer))
        .service(s.wire.to(app));
    stack.oneshot(Request::get(url("/report")).body(Bytes::new()).unwrap()).await
}

/// A server that answers every request with a new quote.
fn greedy(s: &Shop) -> Router {
    let (stall, alice) = (s.stall(), s.alice.clone());
    s.app(async move || {
        let request = Call::get("/report").signed(&alice).request();
        stall.oneshot(request).await.unwrap()
    })
}

/// Answers with `failure` once, and then serves.
fn failing_once(s: &Shop, failure: impl IntoResponse + Clone + Send + Sync + 'static) -> Router {
    let has_failed = Arc::new(AtomicBool::new(false));
    s.selling(s.price(), async move || -> Response {
        if has_failed.swap(true, Ordering::SeqCst) {
            "served".into_response()
        } else {
            failure.into_response()
        }
    })
}

#[tokio::test]
async fn a_retry_layer_sends_the_same_receipt_again() {
    let s = Shop::new();
    s.purse.then(Fate::TimeOut);
    s.wire.then(Fault::LoseRequest);
    s.wire.then(Fault::LoseRequest);
    assert_eq!(retried(&s, s.stall()).await.unwrap().status(), 200);
    let shown = s.wire.headers("ack-receipt");
    assert_eq!(shown, [shown[0].as_str(); 3]);
    assert_eq!((s.purse.payments(), s.runs()), (1, 1));
    assert_eq!(purchases(&s.buyer, 0..9).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_retry_layer_gets_the_answer_that_was_lost() {
    let s = Shop::new();
    s.wire.then(Fault::LoseResponse);
    let response = retried(&s, s.stall()).await.unwrap();
    assert_eq!(response.status(), 200);
    assert!(response.extensions().get::<Purchase>().is_some());
    assert_eq!((s.purse.payments(), s.runs()), (1, 1));
}

#[tokio::test]
async fn a_server_that_always_asks_is_paid_once() {
    let s = Shop::new();
    let error = retried(&s, greedy(&s)).await.unwrap_err();
    assert_eq!(error.kind(), Kind::NotHonoured);
    assert_eq!(s.wire.headers("ack-receipt"), [error.receipt().unwrap().as_str(); 6]);
    assert_eq!(s.purse.payments(), 1);
}

#[tokio::test]
async fn a_receipt_that_the_server_does_not_trust_is_not_bought_again() {
    let s = Shop::new();
    let price = ack_axum::Price::new("0.05 USD", &s.issuer.did).unwrap();
    let client = s.client(s.selling(price, payment_id));
    assert_eq!([status(&client, "/a").await, status(&client, "/a").await], [403, 403]);
    assert_eq!(s.purse.payments(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_dropped_leaves_its_payment_to_the_next() {
    let s = Shop::new();
    let client = s.client_with(s.stall(), per_day("0.05 USD"));
    s.purse.then(Fate::Hang);
    abandon(get(&client, "/report")).await;
    s.wire.then(Fault::Hang);
    abandon(get(&client, "/report")).await;
    assert_eq!(status(&client, "/report").await, 200);
    let orders = s.purse.orders();
    assert_eq!(orders[0].quote().token(), orders[1].quote().token());
    assert_eq!((orders.len(), s.purse.payments()), (2, 1));
}

#[tokio::test]
async fn a_wallet_that_cannot_tell_gets_the_same_order_even_after_the_quote_expired() {
    for fate in [Fate::TimeOut, Fate::MixUp] {
        let s = Shop::new();
        let client = s.client(s.stall());
        s.purse.then(fate);
        assert_eq!(get(&client, "/report").await.unwrap_err().kind(), Kind::PaymentPending);
        assert!(s.wire.headers("ack-receipt").is_empty());
        s.wait(3600);
        assert_eq!((status(&client, "/report").await, s.purse.payments()), (200, 1));
    }
}

#[tokio::test]
async fn a_receipt_waits_out_an_outage_of_the_server() {
    let s = Shop::new();
    let client = s.client(s.stall());
    s.store.fail("claim");
    let error = get(&client, "/report").await.unwrap().error_for_status().await.unwrap_err();
    assert_eq!((error.code(), error.receipt().is_some()), (Some(Code::StoreUnavailable), true));
    s.store.fail("");
    assert_eq!((status(&client, "/report").await, s.purse.payments()), (200, 1));
}

#[tokio::test]
async fn a_use_that_was_given_back_serves_the_next_call_and_no_other() {
    let s = Shop::new();
    let client = s.client(failing_once(&s, StatusCode::INTERNAL_SERVER_ERROR));
    assert_eq!(status(&client, "/kept").await, 500);
    for other in 0..20 {
        assert_eq!(status(&client, &format!("/{other}")).await, 200);
    }
    for payments in [21, 22] {
        assert_eq!((status(&client, "/kept").await, s.purse.payments()), (200, payments));
    }
}

#[tokio::test]
async fn a_json_rpc_error_in_a_200_keeps_the_receipt() {
    let error = json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32603, "message": "no"}});
    let stream = format!(": wait\n\ndata: {error}\n\n");
    for (kind, text) in [("application/json", error.to_string()), ("text/event-stream", stream)] {
        let s = Shop::new();
        let client = s.client(failing_once(&s, ([("content-type", kind)], text.clone())));
        for (expected, payments) in [(text.as_str(), 1), ("served", 1), ("served", 2)] {
            let call = client.post(url("/mcp")).json(&json!({"jsonrpc": "2.0", "id": 1}));
            assert_eq!(call.send().await.unwrap().text().await.unwrap(), expected);
            assert_eq!(s.purse.payments(), payments);
        }
    }
}

#[tokio::test]
async fn every_error_after_paying_holds_the_receipt() {
    let s = Shop::new();
    let client = s.client(s.selling(s.price(), async || vec![0xff_u8]));
    let paid = async |path| get(&client, path).await.unwrap();
    for fault in [Fault::LoseRequest, Fault::LoseBody, Fault::LoseBody] {
        s.wire.then(fault);
    }
    let unsigned = s.app(payment_id).layer(AckPayLayer::new(&s.server, s.price()));
    let signed = unsigned.layer(s.id().sign_responses());
    let strict = s.builder(signed).require_signed_responses(s.by_issuer());
    let strict = strict.custom_wallet(s.purse.clone(), per_day("5.00 USD")).build().unwrap();
    let errors = [
        get(&client, "/1").await.unwrap_err(),
        paid("/2").await.bytes().await.unwrap_err(),
        paid("/3").await.chunk().await.unwrap_err(),
        paid("/4").await.text().await.unwrap_err(),
        paid("/5").await.json::<u8>().await.unwrap_err(),
        {
            s.wire.rewrite(|head, text| if head.status == 200 { "changed".into() } else { text });
            get(&strict, "/6").await.unwrap_err()
        },
    ];
    let held = errors.iter().map(|error| error.receipt().unwrap().as_str());
    assert_eq!(held.collect::<Vec<_>>(), s.wire.headers("ack-receipt"));
}
