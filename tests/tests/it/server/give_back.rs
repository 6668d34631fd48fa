//! When a use that was taken goes back to the caller.

use ack_axum::Code::*;
use ack_axum::{Body, Charge, Limits};
use axum::Router;
use http::{Request, Response, StatusCode};
use serde_json::json;
use tower::{Layer, ServiceExt, service_fn};
use tower_http::catch_panic::CatchPanicLayer;

use super::kit::{Call, World};
use super::report;

/// Pays for `call`, sends it to `app`, and says whether the receipt then works once more.
async fn is_given_back(w: &World, app: Router, call: Call) -> bool {
    let (app, runs) = (app.layer(w.pay().bearer()), w.runs());
    let paid = w.buy(&app, call).await;
    paid.clone().send(&app).await;
    assert_eq!(w.runs(), runs + 1);
    is_unspent(w, paid).await
}

async fn is_unspent(w: &World, paid: Call) -> bool {
    let app = w.app(report).layer(w.pay().bearer());
    let status = paid.clone().send(&app).await.status;
    w.refuses(&app, paid, ReceiptSpent, "").await;
    status == 200
}

#[tokio::test]
async fn the_status_decides_unless_the_handler_says() {
    let w = World::new();
    for (status, charge, expected) in [
        (200, None, false),
        (303, None, false),
        (399, None, false),
        (400, None, true),
        (500, None, true),
        (404, Some(Charge::Keep), false),
        (500, Some(Charge::Keep), false),
        (200, Some(Charge::GiveBack), true),
    ] {
        let app = w.app(async move || (StatusCode::from_u16(status).unwrap(), charge, ""));
        assert_eq!(is_given_back(&w, app, Call::get("/x")).await, expected, "{status} {charge:?}");
    }
}

#[tokio::test]
async fn a_json_rpc_error_in_a_200_is_a_failure() {
    let w = World::new();
    let rpc = Call::post("/x", json!({"jsonrpc": "2.0", "id": 1, "method": "m"}));
    let error =
        json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -1, "message": "no"}}).to_string();
    let result =
        json!({"jsonrpc": "2.0", "id": 1, "result": {"error": 1}, "error": null}).to_string();
    let (json, events) = ("application/json", "text/event-stream");
    for (call, kind, answer, expected) in [
        (&rpc, json, error.clone(), true),
        (&rpc, json, result.clone(), false),
        // Any caller can put `jsonrpc` into the body of a request to an ordinary route.
        (&rpc, json, r#"{"code":0,"message":"ok","data":1}"#.into(), false),
        (&rpc, json, r#"{"error":{},"data":1}"#.into(), false),
        (&rpc, json, r#"{"jsonrpc":"2.0","error":false}"#.into(), false),
        (&Call::get("/x"), json, error.clone(), false),
        (&rpc, events, format!(": ping\n\ndata: {error}\n\n"), true),
        (&rpc, events, format!("data: {result}\n\ndata: {error}\n\n"), false),
    ] {
        let app = w.app(async move || ([("content-type", kind)], answer));
        assert_eq!(is_given_back(&w, app, call.clone()).await, expected);
    }
}

#[tokio::test]
async fn uses_are_given_back_only_so_often() {
    for (limits, runs) in [(Limits::default(), 4), (Limits::default().give_backs(0), 1)] {
        let w = World::with(|server| server.limits(limits));
        let app = w.app(report).layer(w.pay()).layer(w.id());
        let paid = w.buy(&app, Call::get("/x")).await;
        for _ in 0..runs {
            assert_eq!(
                paid.header("x-status", "500").signed(&w.alice).send(&app).await.status,
                500
            );
        }
        w.refuses(&app, paid.signed(&w.alice), ReceiptSpent, "").await;
    }
}

#[tokio::test]
async fn an_error_of_the_inner_service_gives_the_use_back_and_is_passed_on() {
    let w = World::new();
    let paid = w.buy(&w.app(report).layer(w.pay().bearer()), Call::get("/x")).await;
    let failing = service_fn(async |_: Request<Body>| Err::<Response<String>, _>("broken"));
    let outcome = w.pay().bearer().layer(failing).oneshot(paid.clone().request()).await;
    assert_eq!((outcome.unwrap_err(), w.store.uses_taken()), ("broken", 1));
    assert!(is_unspent(&w, paid).await);
}

#[tokio::test]
async fn a_panic_keeps_the_use_unless_it_is_caught_further_in() {
    async fn panics() {
        std::panic::resume_unwind(Box::new("the handler's panic"))
    }
    let w = World::new();
    assert!(is_given_back(&w, w.app(panics).layer(CatchPanicLayer::new()), Call::get("/x")).await);
    let app = w.app(panics).layer(w.pay().bearer()).layer(CatchPanicLayer::new());
    let paid = w.buy(&app, Call::get("/x")).await;
    assert_eq!(paid.clone().send(&app).await.status, 500);
    assert!(!is_unspent(&w, paid).await);
}

#[tokio::test(start_paused = true)]
async fn a_caller_who_hangs_up_has_spent_the_use() {
    let w = World::new();
    let app = w.app(std::future::pending::<()>).layer(w.pay().bearer());
    let paid = w.buy(&app, Call::get("/x")).await;
    let patience = std::time::Duration::from_secs(1);
    assert!(tokio::time::timeout(patience, paid.clone().send(&app)).await.is_err());
    assert!(w.runs() == 1 && !is_unspent(&w, paid).await);
}
