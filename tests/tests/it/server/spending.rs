//! What one payment buys, and how a paid response travels.

use std::time::Duration;

use ack_axum::Code::*;
use ack_axum::proto::{Did, DidDocument};
use ack_axum::resolve::{Fetcher, Resolver};
use ack_axum::testing::TestClock;
use ack_axum::{AckIdLayer, AckPayLayer, Price, Refusal, Trust, async_trait};
use axum::Router;
use axum::body::Body;
use axum::response::AppendHeaders;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use http_body_util::BodyExt;
use serde_json::json;
use tower::ServiceExt;

use super::kit::{Call, ORIGIN, World, patched};
use super::report;

fn shop(w: &World, price: Price) -> Router {
    w.app(report).layer(AckPayLayer::new(&w.server, price)).layer(w.id())
}

#[tokio::test]
async fn a_single_use_is_gone_for_every_receipt_of_its_quote() {
    let w = World::new();
    let app = shop(&w, w.price());
    let quote = w.quote(&app, Call::get("/x").signed(&w.alice)).await;
    let call = |receipt| Call::get("/x").header("ack-receipt", receipt).signed(&w.alice);
    let reissued = patched(w.receipts.receipt(&quote, &w.issuer.did), &json!({"jti": "again"}));
    w.serves(&app, call(w.receipt(&quote))).await;
    for receipt in [w.receipt(&quote), w.receipts.jwt(reissued)] {
        let seen = w.refuses(&app, call(receipt), ReceiptSpent, "").await;
        assert!(seen.status == 409 && !seen.text.contains("paymentRequest"));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn requests_at_once_over_two_servers_take_just_the_uses_that_were_bought() {
    for uses in [1, 3] {
        let w = World::new();
        let (twin, price) =
            (w.agent(w.key.clone()).origin(ORIGIN).build().unwrap(), w.price().uses(uses).unwrap());
        let layers = (AckIdLayer::new(&twin, Trust::any()), AckPayLayer::new(&twin, price.clone()));
        let apps = [shop(&w, price), w.app(report).layer(layers)];
        let paid = w.buy(&apps[0], Call::get("/x")).await;
        let seen = join_all((0..32).map(|n| {
            let (call, app) = (paid.signed(&w.alice), apps[n % 2].clone());
            tokio::spawn(async move { call.send(&app).await.status })
        }));
        let refused = if uses == 1 { 409 } else { 402 };
        let refused =
            seen.await.iter().filter(|status| *status.as_ref().unwrap() == refused).count();
        assert_eq!((w.runs(), refused), (uses as usize, 32 - uses as usize));
    }
}

#[tokio::test]
async fn a_pass_that_has_run_out_gets_a_new_quote() {
    let w = World::new();
    let app = shop(&w, w.price().uses(2).unwrap());
    let (used, unused) = (w.buy(&app, Call::get("/x")).await, w.buy(&app, Call::get("/x")).await);
    w.serves(&app, used.signed(&w.alice)).await;
    w.wait(87_300);
    w.serves(&app, used.signed(&w.alice)).await;
    for call in [used, unused] {
        let seen = w.refuses(&app, call.signed(&w.alice), PaymentRequired, "run out").await;
        assert!(seen.json()["paymentRequestToken"].is_string());
        w.wait(1);
    }
}

#[tokio::test]
async fn a_period_runs_from_the_first_use_even_past_the_time_to_redeem() {
    let w = World::new();
    let app = shop(&w, w.price().period(Duration::from_secs(7200)).unwrap());
    let (pass, late) = (w.buy(&app, Call::get("/x")).await, w.buy(&app, Call::get("/x")).await);
    for seconds in [87_300, 0, 7199] {
        w.wait(seconds);
        w.serves(&app, pass.signed(&w.alice)).await;
    }
    w.refuses(&app, late.signed(&w.alice), PaymentRequired, "run out").await;
    w.wait(1);
    w.refuses(&app, pass.signed(&w.alice), PaymentRequired, "run out").await;
}

#[tokio::test]
async fn head_neither_spends_nor_passes_and_options_is_not_free() {
    let w = World::new();
    let app = shop(&w, w.price());
    let paid = w.buy(&app, Call::get("/x")).await;
    let head = Call { method: "HEAD", ..paid.clone() };
    let seen = w.refuses(&app, head.signed(&w.alice), PaymentRequired, "HEAD").await;
    assert_eq!(seen.status, 402);
    w.quote(&app, Call::new("OPTIONS", "/x", "").signed(&w.alice)).await;
    w.serves(&app, paid.signed(&w.alice)).await;
}

#[tokio::test]
async fn a_paid_response_stays_out_of_shared_caches() {
    let w = World::new();
    for (lines, expected) in [
        (vec![], "private"),
        (vec!["max-age=60"], "private, max-age=60"),
        (vec!["Public, max-age=60", "S-MaxAge=600,immutable"], "private, max-age=60, immutable"),
        (vec!["private, no-store"], "private, no-store"),
    ] {
        let mut headers: Vec<_> = lines.into_iter().map(|line| ("cache-control", line)).collect();
        headers.extend([("cdn-cache-control", "max-age=9"), ("surrogate-control", "max-age=9")]);
        let app = w.app(async move || AppendHeaders(headers)).layer(w.pay().bearer());
        let seen = w.serves(&app, w.buy(&app, Call::get("/x")).await).await;
        assert_eq!(seen.header("cache-control"), expected);
        assert_eq!(seen.header("cdn-cache-control") + &seen.header("surrogate-control"), "");
    }
}

/// With time paused, the timeout fires only if nothing else can go on.
#[tokio::test(start_paused = true)]
async fn a_stream_starts_after_payment_and_is_not_held_back() {
    let w = World::new();
    let events = |media_type: &'static str| {
        async move || {
            let first = stream::iter([std::io::Result::Ok("data: one\n\n")]);
            ([("content-type", media_type)], Body::from_stream(first.chain(stream::pending())))
        }
    };
    let rpc = Call::post("/x", r#"{"jsonrpc":"2.0"}"#);
    for (media_type, call) in [
        ("text/event-stream", Call::get("/x")),
        ("text/event-stream", rpc.clone()),
        ("application/x-ndjson", rpc),
    ] {
        let app = w.app(events(media_type)).layer(w.pay()).layer(w.id().sign_responses());
        let paid = w.buy(&app, call).await;
        let first = tokio::time::timeout(Duration::from_secs(1), async {
            let response = app.clone().oneshot(paid.signed(&w.alice).request()).await.unwrap();
            response.into_body().frame().await.unwrap().unwrap().into_data().unwrap()
        });
        assert_eq!(first.await.unwrap(), "data: one\n\n");
        w.refuses(&app, paid.signed(&w.alice), ReceiptSpent, "").await;
    }
}

#[tokio::test]
async fn a_record_outlives_its_receipt_even_on_a_server_whose_clock_is_behind() {
    let w = World::new();
    let app = shop(&w, w.price());
    w.serves(&app, w.buy(&app, Call::get("/x")).await.signed(&w.alice)).await;
    assert!(w.store.kept_until() > w.now() + 87_300 + 60);
}

#[tokio::test]
async fn a_pass_that_ends_while_its_issuer_is_looked_up_is_over() {
    struct Slow(DidDocument, TestClock);

    #[async_trait]
    impl Resolver for Slow {
        async fn resolve(&self, _: &Did, _: &Fetcher) -> Result<DidDocument, Refusal> {
            self.1.advance(Duration::from_secs(1));
            Ok(self.0.clone())
        }
    }

    let mut w = World::new();
    w.receipts = w.web_party("receipts.example");
    let slow = Slow(DidDocument::from_json(&w.receipts.document()).unwrap(), w.clock.clone());
    w.server = w.agent(w.key.clone()).origin(ORIGIN).resolver(slow).build().unwrap();
    let app = shop(&w, w.price().uses(2).unwrap());
    let pass = w.buy(&app, Call::get("/x")).await;
    w.serves(&app, pass.signed(&w.alice)).await;
    w.wait(87_299);
    w.refuses(&app, pass.signed(&w.alice), PaymentRequired, "run out").await;
}
