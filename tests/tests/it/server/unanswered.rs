//! Where no answer was kept, a call runs again if that is safe, and is recorded if it is not.

use ack_axum::Code::*;
use ack_axum::books::{Kind, MemoryBooks};
use ack_axum::{AckPayLayer, Limits};
use axum::Router;
use axum::body::Body;
use futures_util::stream;
use http_body_util::BodyExt;
use tower::ServiceExt;

use super::answers::{keyed, started, wait_out};
use super::kit::{Call, World};
use super::report;

fn world() -> (World, MemoryBooks) {
    let (books, limits) = (MemoryBooks::new(), Limits::default().kept_answer_bytes(1000));
    (World::with(|agent| agent.books(books.clone()).limits(limits)), books)
}

fn kinds(books: &MemoryBooks) -> Vec<Kind> {
    books.entries().iter().map(|entry| entry.kind()).collect()
}

/// Pays for the call, whose process then gives no sign of life again.
async fn crashed(w: &World, call: Call) -> Call {
    let app = w.app(std::future::pending::<()>).layer(w.pay()).layer(w.id());
    let paid = w.buy(&app, call).await;
    std::mem::forget(started(w, &app, keyed(&paid, "k", &w.alice)).await);
    w.refuses(&app, keyed(&paid, "k", &w.alice), RequestInProgress, "").await;
    w.wait(21);
    paid
}

fn shop(w: &World, pay: AckPayLayer) -> Router {
    w.app(report).layer(pay).layer(w.id())
}

#[tokio::test]
async fn after_a_crash_a_get_runs_again_and_a_post_only_if_it_is_safe() {
    for (call, is_safe) in [(Call::get("/x"), false), (Call::post("/x", "{}"), true)] {
        let (w, books) = world();
        let paid = crashed(&w, call).await;
        let app = shop(&w, if is_safe { w.pay().safe_to_repeat() } else { w.pay() });
        w.refuses(&app, keyed(&paid, "other", &w.alice), ReceiptSpent, "").await;
        w.serves(&app, keyed(&paid, "k", &w.alice)).await;
        assert_eq!(kinds(&books), [Kind::Sale, Kind::Answered]);
    }
    let (w, books) = world();
    let (paid, app) = (crashed(&w, Call::post("/x?secret", "{}")).await, shop(&w, w.pay()));
    for _ in 0..2 {
        let seen =
            w.refuses(&app, keyed(&paid, "k", &w.alice), SaleUnanswered, "interrupted").await;
        assert_eq!(seen.status, 409);
    }
    assert_eq!(kinds(&books), [Kind::Sale, Kind::Unanswered]);
    let sale = &books.entries()[0];
    assert_eq!((sale.route(), sale.protocol()), (Some("POST /x"), Some("ack")));
    assert_eq!(sale.proof(), paid.headers["ack-receipt"].to_str().ok());
}

#[tokio::test]
async fn an_answer_that_is_not_kept_runs_again_only_so_often() {
    let (w, _) = world();
    let chunks = || stream::iter([600, 600].map(|size| Ok::<_, std::io::Error>("a".repeat(size))));
    for (route, pay) in [
        (w.app(async || "a".repeat(1200)), w.pay()),
        (w.app(async move || Body::from_stream(chunks())), w.pay()),
        (w.app(async || "private"), w.pay().without_kept_answers()),
    ] {
        let (app, before) = (route.layer(pay).layer(w.id()), w.runs());
        let paid = w.buy(&app, Call::get("/x")).await;
        for _ in 0..4 {
            assert_eq!(wait_out(&w, &app, &paid, "k").await.status, 200);
        }
        assert_eq!(wait_out(&w, &app, &paid, "k").await.refusal.unwrap().code(), SaleUnanswered);
        assert_eq!(w.runs(), before + 4);
    }
}

#[tokio::test]
async fn a_second_run_that_fails_gives_no_use_back() {
    let (w, _) = world();
    let app = shop(&w, w.pay().without_kept_answers());
    let paid = w.buy(&app, Call::get("/x")).await;
    w.serves(&app, keyed(&paid, "k", &w.alice)).await;
    let failed = keyed(&paid.header("x-status", "500"), "k", &w.alice).send(&app).await;
    assert_eq!((failed.status, failed.header("ack-use").as_str()), (500, ""));
    w.refuses(&app, keyed(&paid, "other", &w.alice), ReceiptSpent, "").await;
    w.serves(&app, keyed(&paid, "k", &w.alice)).await;
}

#[tokio::test]
async fn a_loss_is_recorded_without_waiting_for_the_buyer() {
    let broken =
        async || Body::from_stream(stream::iter([Ok("a"), Err(std::io::Error::other(""))]));
    for case in ["broken stream", "hang-up without a key", "endless failure"] {
        let (w, books) = world();
        let route = match case {
            "broken stream" => w.app(broken),
            "endless failure" => w.app(async || http::StatusCode::INTERNAL_SERVER_ERROR),
            _ => w.app(std::future::pending::<()>),
        };
        let app = route.layer(w.pay()).layer(w.id());
        let paid = w.buy(&app, Call::post("/x", "{}")).await;
        let send = || app.clone().oneshot(keyed(&paid, "k", &w.alice).request());
        match case {
            "broken stream" => assert!(send().await.unwrap().into_body().collect().await.is_err()),
            "endless failure" => {
                for said in ["returned", "returned", "returned", "spent"] {
                    assert_eq!(send().await.unwrap().headers()["ack-use"], said);
                }
            }
            _ => drop(started(&w, &app, paid.signed(&w.alice)).await),
        }
        for _ in 0..20 {
            tokio::task::yield_now().await;
        }
        assert_eq!(kinds(&books).last(), Some(&Kind::Unanswered), "{case}");
    }
}

#[tokio::test]
async fn a_stream_that_starts_with_an_error_is_not_booked_as_answered() {
    let error = r#"data: {"jsonrpc":"2.0","id":1,"error":{"code":1}}"#;
    for (event, answered) in [(error, 0), ("data: {}", 1), (": no event", 1)] {
        let (w, books) = world();
        let stream =
            async move || ([("content-type", "text/event-stream")], format!("{event}\n\n"));
        let app = w.app(stream).layer(w.pay()).layer(w.id());
        let call = Call::post("/rpc", r#"{"jsonrpc":"2.0","id":1,"method":"m"}"#);
        w.serves(&app, w.buy(&app, call).await.signed(&w.alice)).await;
        let answers = kinds(&books).into_iter().filter(|kind| *kind == Kind::Answered);
        assert_eq!(answers.count(), answered, "{event}");
    }
}

#[tokio::test]
async fn any_stream_of_events_is_booked_as_answered_only_with_its_first() {
    for (next, answered) in [(Ok("data: 1\n\n"), 1), (Err("the upstream is gone"), 0)] {
        let (w, books) = world();
        let body = move || Body::from_stream(stream::iter([Ok(": ping\n\n"), next]));
        let app = w.app(async move || ([("content-type", "text/event-stream")], body()));
        let app = app.layer(w.pay()).layer(w.id());
        let paid = w.buy(&app, Call::get("/feed")).await.signed(&w.alice);
        let response = app.oneshot(paid.request()).await.unwrap();
        assert_eq!(kinds(&books), [Kind::Sale]);
        assert_eq!(response.into_body().collect().await.is_ok(), next.is_ok());
        assert_eq!(kinds(&books).iter().filter(|kind| **kind == Kind::Answered).count(), answered);
    }
}

#[tokio::test]
async fn one_payment_upgrades_one_connection() {
    let (w, _) = world();
    let app = w.app(async || http::StatusCode::SWITCHING_PROTOCOLS).layer(w.pay()).layer(w.id());
    let paid = w.buy(&app, Call::get("/socket")).await.header("idempotency-key", "k");
    let with_key = || paid.signed_with(&w.alice, |signing| signing.cover("idempotency-key", "k"));
    assert_eq!(with_key().send(&app).await.status, 101);
    w.refuses(&app, with_key(), SaleUnanswered, "").await;
}
