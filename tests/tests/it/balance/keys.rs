//! A call that is repeated with its `Idempotency-Key` is charged once.

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use ack_axum::store::Key;
use ack_axum::{Code, Meter};
use aws_lc_rs::digest::{SHA256, digest};
use axum::Router;
use axum::body::Body;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::stream;
use http_body_util::BodyExt;
use tower::ServiceExt;

use super::kit::{Call, Seen, Shop, charged, event_stream, events, next_text, told, uses};
use crate::server::kit::SERVER;

fn keyed(shop: &Shop, call: &Call) -> Call {
    let key = "\"the-first-call-of-alice\"";
    let call = call.header("idempotency-key", key);
    call.signed_with(&shop.w.alice, |signing| signing.cover("idempotency-key", key))
}

async fn send(shop: &Shop, call: &Call) -> Seen {
    keyed(shop, call).send(&shop.app).await
}

#[tokio::test(start_paused = true)]
async fn a_repeat_gets_the_kept_answer_even_with_an_empty_balance() {
    let shop = Shop::funded().await;
    let first = send(&shop, &uses(100)).await;
    for _ in 0..4 {
        let (runs, again) = (shop.w.runs(), send(&shop, &uses(100)).await);
        assert_eq!((again.header("idempotent-replayed"), shop.w.runs()), ("true".into(), runs));
        assert_eq!(again.header("ack-balance"), first.header("ack-balance"));
        shop.call(uses(100)).await;
    }
    assert_eq!(shop.left().await, ["0.00 USD", "0.00 USD"]);
    assert_eq!(send(&shop, &uses(100)).await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn a_repeat_during_the_first_run_waits() {
    let shop = Shop::funded().await;
    let call = uses(5).header("x-seconds", "5");
    let early = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        send(&shop, &call).await.refusal.unwrap().code()
    };
    assert_eq!(tokio::join!(send(&shop, &call), early).1, Code::RequestInProgress);
    assert_eq!(shop.left().await, ["0.099 USD", "0.00 USD"]);
}

#[tokio::test(start_paused = true)]
async fn a_key_is_free_again_after_a_quote_or_a_failure() {
    let shop = Shop::new();
    assert_eq!(send(&shop, &uses(5)).await.status, 402);
    shop.top_up().await;
    assert_eq!(send(&shop, &uses(5).header("x-status", "500")).await.status, 500);
    assert_eq!(told(&send(&shop, &uses(5)).await), charged("0.001 USD", "0.099 USD"));
}

/// Reads so many events of a keyed stream, and hangs up.
async fn leave_after(shop: &Shop, app: &Router, call: &Call, events: usize) {
    let mut body = app.clone().oneshot(keyed(shop, call).request()).await.unwrap().into_body();
    for _ in 0..events {
        next_text(&mut body).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_runs_again_costs_as_much_as_its_dearest_run() {
    let shop = Shop::funded().await;
    let (app, call) = (shop.selling(shop.rate(), events), uses(10).header("x-events", "5"));
    for (events, left) in [(2, "0.096 USD"), (1, "0.096 USD")] {
        leave_after(&shop, &app, &call, events).await;
        assert_eq!(shop.left().await, [left, "0.00 USD"]);
    }
    for _ in 0..2 {
        assert!(keyed(&shop, &call).send(&app).await.text.contains(r#"charge="0.006""#));
        assert_eq!(shop.left().await, ["0.09 USD", "0.00 USD"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_repeat_does_not_wipe_out_the_first_charge() {
    let shop = Shop::funded().await;
    let (app, call) = (shop.selling(shop.rate(), events), uses(10).header("x-events", "5"));
    leave_after(&shop, &app, &call, 2).await;
    shop.statement().await;
    assert_eq!(send(&shop, &call.header("x-status", "500")).await.status, 500);
    assert_eq!(told(&send(&shop, &uses(30)).await), charged("0.002 USD", "0.094 USD"));
}

#[tokio::test(start_paused = true)]
async fn a_post_that_was_left_runs_again_only_if_the_seller_allows_it() {
    let shop = Shop::funded().await;
    let call = Call::post("/work", "").header("x-units", "10").header("x-events", "5");
    let app = shop.selling(shop.rate(), events);
    leave_after(&shop, &app, &call, 1).await;
    shop.statement().await;
    shop.w.refuses(&app, keyed(&shop, &call), Code::SaleUnanswered, "statement").await;
    assert_eq!(shop.left().await, ["0.098 USD", "0.00 USD"]);

    let shop = Shop::funded().await;
    let app = shop.w.app(events).layer(shop.layer(shop.rate()).safe_to_repeat()).layer(shop.id());
    leave_after(&shop, &app, &call, 1).await;
    shop.statement().await;
    shop.w.serves(&app, keyed(&shop, &call)).await;
    assert_eq!(shop.left().await, ["0.09 USD", "0.00 USD"]);
}

#[tokio::test(start_paused = true)]
async fn a_repeat_cannot_overtake_a_charge_that_is_put_off() {
    let shop = Shop::funded().await;
    let app = shop.selling(shop.rate(), async |meter: Meter, headers| {
        let open = meter.keep_open();
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_secs(10)).await;
            drop(open);
        });
        events(meter, headers).await
    });
    let call = uses(10).header("x-events", "5");
    leave_after(&shop, &app, &call, 4).await;
    shop.statement().await;
    shop.w.refuses(&app, keyed(&shop, &call), Code::SaleUnanswered, "").await;
    tokio::time::sleep(Duration::from_secs(10)).await;
    assert_eq!(shop.left().await, ["0.092 USD", "0.00 USD"]);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_was_taken_over_leaves_the_charge_to_the_other() {
    let shop = Shop::funded().await;
    let (slow, twin) = (uses(5).header("x-seconds", "2"), shop.twin());
    let overtaking = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        // The first server seems to have died.
        shop.w.wait(61);
        send(&twin, &uses(5)).await
    };
    let (first, second) = tokio::join!(send(&shop, &slow), overtaking);
    assert_eq!(told(&second), charged("0.001 USD", "0.099 USD"));
    assert_eq!(told(&first), charged("0.00 USD", "0.099 USD"));
}

#[tokio::test(start_paused = true)]
async fn with_a_key_the_handler_runs_on_and_its_answer_is_kept() {
    let shop = Shop::funded().await;
    let call = uses(5).header("x-seconds", "5");
    assert!(tokio::time::timeout(Duration::from_secs(1), send(&shop, &call)).await.is_err());
    tokio::time::sleep(Duration::from_secs(5)).await;
    let again = send(&shop, &call).await;
    assert_eq!(again.header("idempotent-replayed"), "true");
    assert_eq!(shop.left().await, ["0.099 USD", "0.00 USD"]);
}

#[tokio::test(start_paused = true)]
async fn a_post_that_was_charged_as_its_server_died_still_gets_its_answer() {
    let shop = Shop::funded().await;
    let (dying, call) = (shop.twin(), Call::post("/work", "").header("x-units", "5"));
    dying.link.dies_on_charging.store(true, SeqCst);
    send(&dying, &call).await;
    shop.w.wait(30);
    let again = send(&shop, &call).await;
    assert_eq!((again.status, again.header("idempotent-replayed")), (200, "true".into()));
    assert_eq!(shop.left().await, ["0.099 USD", "0.00 USD"]);
}

#[tokio::test(start_paused = true)]
async fn a_charge_that_waits_for_the_store_is_not_escaped_by_a_repeat() {
    let shop = Shop::funded().await;
    let (first, call) = (shop.twin(), uses(10).header("x-events", "5"));
    let response = first.selling(first.rate(), events).oneshot(keyed(&shop, &call).request());
    let mut body = response.await.unwrap().into_body();
    next_text(&mut body).await;
    first.link.are_balances_down.store(true, SeqCst);
    drop(body);
    shop.statement().await;
    assert_eq!(told(&send(&shop, &call).await).0.unwrap(), "0.00 USD");

    first.link.are_balances_down.store(false, SeqCst);
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_eq!(shop.left().await, ["0.098 USD", "0.00 USD"]);
}

#[tokio::test(start_paused = true)]
async fn a_key_is_free_again_after_a_stream_that_cost_nothing() {
    let error = r#"data: {"jsonrpc": "2.0", "id": 9, "error": {"code": -1, "message": "no"}}"#;
    for only in [Ok(format!("{error}\n\n")), Err("it broke")] {
        let shop = Shop::funded().await;
        let call = Call::post("/mcp", r#"{"jsonrpc": "2.0", "id": 9}"#).header("x-units", "5");
        let app = shop.selling(shop.rate(), async move || {
            event_stream(Body::from_stream(stream::iter([only.map_err(io::Error::other)])))
        });
        let response = app.oneshot(keyed(&shop, &call).request()).await.unwrap();
        let _ = response.into_body().collect().await;
        shop.statement().await;
        assert_eq!(told(&send(&shop, &call).await), charged("0.001 USD", "0.099 USD"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_is_kept_under_the_name_that_version_1_gave_it() {
    let shop = Shop::funded().await;
    send(&shop, &uses(1)).await;
    let alice = shop.w.alice.did.as_str();
    let account = hex::encode(Key::new(&["balance", SERVER, alice, "default", "USD"]).as_bytes());
    let secret = format!(r#"["{alice}","the-first-call-of-alice"]"#);
    let secret = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, secret.as_bytes()));
    let key = Key::new(&["balance-call", &account, &secret]);
    assert!(shop.agent.store().get(key, shop.agent.now()).await.unwrap().is_some());
}
