//! A paid answer that was lost is given again to the caller who paid, and to nobody else.

use std::sync::Arc;
use std::time::Duration;

use ack_axum::Code::*;
use ack_axum::store::MemoryStore;
use ack_axum::{AckPayLayer, Charge, Limits, PaidReceipt};
use axum::Router;
use axum::body::Body;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use http::StatusCode;
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tower::ServiceExt;

use super::kit::{Call, Party, Seen, World, patched, unique};
use super::{report, says};

/// The call with this `Idempotency-Key`, which the party's signature covers.
pub(super) fn keyed(call: &Call, key: &str, party: &Party) -> Call {
    let call = call.header("idempotency-key", key);
    call.signed_with(party, |signing| signing.cover("idempotency-key", key))
}

/// Repeats the call while its first run goes on.
pub(super) async fn wait_out(w: &World, app: &Router, call: &Call, key: &str) -> Seen {
    for _ in 0..10_000 {
        let seen = keyed(call, key, &w.alice).send(app).await;
        if seen.refusal.as_ref().is_none_or(|refusal| refusal.code() != RequestInProgress) {
            return seen;
        }
        tokio::task::yield_now().await;
    }
    panic!("the first run never ended");
}

/// Sends the call, and yields it unfinished once its handler has started.
pub(super) async fn started(w: &World, app: &Router, call: Call) -> impl Future + use<> {
    let (before, mut running) = (w.runs(), Box::pin(app.clone().oneshot(call.request())));
    while w.runs() == before {
        assert!(futures_util::poll!(&mut running).is_pending());
        tokio::task::yield_now().await;
    }
    running
}

/// No two runs give the same answer.
async fn fresh() -> (StatusCode, [(&'static str, String); 1], String) {
    (StatusCode::CREATED, [("x-order", unique())], unique())
}

#[tokio::test]
async fn the_same_key_gets_the_same_answer_and_nothing_else_does() {
    let w = World::new();
    let app = w.app(fresh).layer(w.pay()).layer(w.id());
    let paid = w.buy(&app, Call::post("/x", "{}")).await;
    let first = keyed(&paid, "\"k\"", &w.alice).send(&app).await;
    assert_eq!(
        (first.header("ack-use"), first.header("idempotent-replayed")),
        ("spent".into(), "".into())
    );
    for spelling in ["\"k\"", "k"] {
        let again = keyed(&paid, spelling, &w.alice).send(&app).await;
        assert_eq!((again.status, &again.text), (201, &first.text));
        assert_eq!(again.header("x-order"), first.header("x-order"));
        assert_eq!(again.header("idempotent-replayed"), "true");
        assert_eq!(again.header("cache-control"), "private");
    }
    for (call, code) in [
        (keyed(&paid, "other", &w.alice), ReceiptSpent),
        (paid.signed(&w.alice), ReceiptSpent),
        (paid.header("idempotency-key", "k").signed(&w.alice), ReceiptSpent),
        (keyed(&paid, "k", &w.party()), ReceiptMismatch),
        (keyed(&paid, "\"\"", &w.alice), Unreadable),
        (keyed(&paid, &"k".repeat(256), &w.alice), Unreadable),
    ] {
        w.refuses(&app, call, code, "").await;
    }
    assert_eq!(w.runs(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn copies_at_once_run_the_handler_once() {
    let w = World::with(|agent| agent.store(MemoryStore::new()));
    let pay = AckPayLayer::new(&w.server, w.price().uses(3).unwrap());
    let app = w.app(fresh).layer(pay).layer(w.id());
    let paid = w.buy(&app, Call::post("/x", "{}")).await;
    let copies = (0..32).map(|_| {
        let (call, app) = (keyed(&paid, "k", &w.alice), app.clone());
        tokio::spawn(async move { call.send(&app).await.status })
    });
    assert!(join_all(copies).await.into_iter().all(|status| [201, 409].contains(&status.unwrap())));
    assert_eq!(w.runs(), 1);
    // The pass has two uses left, and its first answer outlasts them.
    for (key, status) in [("b", 201), ("c", 201), ("d", 402), ("k", 201)] {
        assert_eq!(keyed(&paid, key, &w.alice).send(&app).await.status, status);
    }
    assert_eq!(w.runs(), 3);
}

#[tokio::test]
async fn the_handler_runs_to_its_end_for_a_caller_who_has_hung_up() {
    let (w, go) = (World::new(), Arc::new(Semaphore::new(0)));
    let gate = go.clone();
    let handler = async move |paid: PaidReceipt| {
        gate.acquire().await.unwrap().forget();
        paid.idempotency_key().unwrap().to_owned()
    };
    let app = w.app(handler).layer(w.pay()).layer(w.id());
    let paid = w.buy(&app, Call::post("/x", "{}")).await;
    drop(started(&w, &app, keyed(&paid, "k", &w.alice)).await);
    let early = w.refuses(&app, keyed(&paid, "k", &w.alice), RequestInProgress, "").await;
    assert_eq!((early.status, early.header("retry-after").as_str()), (409, "1"));
    go.add_permits(1);
    assert_eq!((wait_out(&w, &app, &paid, "k").await.text.as_str(), w.runs()), ("k", 1));
}

#[tokio::test(start_paused = true)]
async fn a_slow_handler_keeps_its_lease() {
    let w = World::new();
    let app = w.app(std::future::pending::<()>).layer(w.pay()).layer(w.id());
    let paid = w.buy(&app, Call::get("/x")).await;
    let _running = started(&w, &app, keyed(&paid, "k", &w.alice)).await;
    for _ in 0..10 {
        w.wait(7);
        tokio::time::sleep(Duration::from_secs(7)).await;
    }
    w.refuses(&app, keyed(&paid, "k", &w.alice), RequestInProgress, "").await;
}

#[tokio::test]
async fn a_stream_is_not_held_up_and_is_read_to_its_end_for_a_caller_who_has_left() {
    let (w, go) = (World::new(), Arc::new(Semaphore::new(0)));
    let gate = go.clone();
    let handler = async move || {
        let later = async move { gate.acquire().await.map(|_| "two") };
        Body::from_stream(stream::iter([Ok("one ")]).chain(stream::once(later)))
    };
    let app = w.app(handler).layer(w.pay()).layer(w.id());
    let paid = w.buy(&app, Call::post("/x", "{}")).await;
    let mut response = app.clone().oneshot(keyed(&paid, "k", &w.alice).request()).await.unwrap();
    assert_eq!(response.frame().await.unwrap().unwrap().into_data().unwrap(), "one ");
    drop(response);
    go.add_permits(1);
    assert_eq!((wait_out(&w, &app, &paid, "k").await.text.as_str(), w.runs()), ("one two", 1));
}

#[tokio::test]
async fn a_failure_is_not_kept_and_the_wire_says_what_became_of_the_use() {
    let w = World::new();
    let shop = |route: Router| route.layer(w.pay()).layer(w.id());
    let app = shop(w.app(report));
    let paid = w.buy(&app, Call::post("/x", "{}")).await;
    let free_sample = shop(w.app(async || ([("ack-use", "spent")], Charge::GiveBack, "sample")));
    let unreached = shop(w.app(async || (StatusCode::BAD_GATEWAY, Charge::Waive, "")));
    let failing = paid.header("x-status", "500");
    let attempts = [(&app, &failing), (&free_sample, &paid)];
    for (app, call) in attempts.into_iter().chain([(&unreached, &paid); 5]) {
        assert_eq!(keyed(call, "k", &w.alice).send(app).await.header("ack-use"), "returned");
    }
    let not_found = shop(w.app(async || (StatusCode::NOT_FOUND, Charge::Keep, "nothing")));
    for app in [&not_found, &app] {
        let seen = keyed(&paid, "k", &w.alice).send(app).await;
        assert_eq!((seen.status, seen.header("ack-use").as_str()), (404, "spent"));
    }
}

#[tokio::test]
async fn answers_go_when_their_time_is_over_or_their_room_is_needed() {
    let limits = Limits::default().all_kept_answer_bytes(25_000);
    let w = World::with(|agent| agent.limits(limits.kept_answer_time(Duration::from_secs(100))));
    let app = w.app(async || "a".repeat(10_000)).layer(w.pay()).layer(w.id());
    let mut calls = Vec::new();
    for _ in 0..3 {
        calls.push(w.buy(&app, Call::post("/x", "{}")).await);
        w.serves(&app, keyed(calls.last().unwrap(), "k", &w.alice)).await;
    }
    for _ in 0..20 {
        tokio::task::yield_now().await;
    }
    w.refuses(&app, keyed(&calls[0], "k", &w.alice), SaleUnanswered, "made room").await;
    assert_eq!(keyed(&calls[2], "k", &w.alice).send(&app).await.text.len(), 10_000);
    w.wait(100);
    w.refuses(&app, keyed(&calls[2], "k", &w.alice), ReceiptSpent, "").await;
}

#[tokio::test]
async fn a_pass_can_cover_a_set_of_routes_and_a_key_names_one_of_its_calls() {
    let w = World::new();
    let day = w.price().period(Duration::from_secs(86_400)).unwrap();
    let shop = |price| w.app(report).layer(AckPayLayer::new(&w.server, price)).layer(w.id());
    let (api, other) = (shop(day.clone().covers("api")), shop(day.clone().covers("other")));
    let paid = w.buy(&api, Call::get("/a")).await;
    let elsewhere =
        Call { method: "POST", path: "/b?n=1".into(), body: "x".into(), ..paid.clone() };
    w.serves(&api, keyed(&elsewhere, "k", &w.alice)).await;
    let reused = w.refuses(&api, keyed(&paid, "k", &w.alice), IdempotencyKeyReused, "").await;
    assert_eq!(reused.status, 422);
    for app in [other, shop(day)] {
        w.refuses(&app, elsewhere.signed(&w.alice), ReceiptMismatch, "URL").await;
    }
}

#[tokio::test]
async fn a_message_brings_its_key_and_gets_the_kept_reply_under_its_own_id() {
    let w = World::new();
    let handler = async |message: ack_axum::VerifiedMessage| message.reply_text(unique());
    let app = w.app(handler).layer(w.pay()).layer(w.id());
    w.greet(&app, &w.alice).await;
    let send = |metadata: Value| {
        let message = patched(says("report"), &json!({"metadata": metadata}));
        Call::message(&w.alice.seal(&message, &json!({})))
    };
    let receipt = w.receipt(&w.quote(&app, send(json!({}))).await);
    let with =
        |key| send(json!({"ack.payment.receipt": receipt, "ack.payment.idempotencyKey": key}));
    let first = w.serves(&app, with("k")).await.json();
    let again = Call::post("/a2a", with("k").body.replace("\"id\":7", "\"id\":8"));
    let again = again.send(&app).await.json();
    assert_eq!((&again["id"], &again["result"]["parts"]), (&json!(8), &first["result"]["parts"]));
    assert_ne!(again["result"]["metadata"]["sig"], first["result"]["metadata"]["sig"]);
    w.refuses(&app, with("other"), ReceiptSpent, "").await;
}
