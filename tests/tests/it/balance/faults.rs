//! A balance under a store that fails and servers that die.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use ack_axum::books::Kind;
use ack_axum::{Code, Meter};
use serde_json::json;
use tokio::time::sleep;

use super::kit::{Call, Shop, charged, events, next_text, told, uses};

#[tokio::test(start_paused = true)]
async fn an_outage_is_a_503_and_never_a_quote() {
    let shop = Shop::new();
    let paid = uses(5).header("ack-receipt", shop.receipt().await);
    shop.link.is_store_down.store(true, SeqCst);
    for call in [uses(5), paid.clone()] {
        shop.w.refuses(&shop.app, call.signed(&shop.w.alice), Code::StoreUnavailable, "").await;
    }
    shop.link.is_store_down.store(false, SeqCst);
    assert_eq!(told(&shop.call(paid).await), charged("0.001 USD", "0.099 USD"));
}

#[tokio::test(start_paused = true)]
async fn a_top_up_or_a_reservation_whose_answer_was_lost_leaves_nothing_twice() {
    let shop = Shop::new();
    let paid = uses(5).header("ack-receipt", shop.receipt().await);
    for call in [paid.clone(), uses(5)] {
        shop.link.lost_answers.store(1, SeqCst);
        shop.w.refuses(&shop.app, call.signed(&shop.w.alice), Code::StoreUnavailable, "").await;
        assert_eq!(shop.left().await, ["0.10 USD", "0.00 USD"]);
    }
    assert_eq!(told(&shop.call(paid).await), charged("0.001 USD", "0.099 USD"));
}

#[tokio::test(start_paused = true)]
async fn a_charge_is_made_once_if_the_store_is_down_or_loses_its_answer() {
    for loses_answer in [false, true] {
        let shop = Shop::funded().await;
        let fault = async {
            sleep(Duration::from_secs(1)).await;
            shop.link.is_store_down.store(!loses_answer, SeqCst);
            shop.link.lost_answers.store(loses_answer.into(), SeqCst);
        };
        let (seen, ()) = tokio::join!(shop.call(uses(5).header("x-seconds", "2")), fault);
        assert_eq!((seen.status, told(&seen).0), (200, None));
        sleep(Duration::from_secs(5)).await;
        shop.link.is_store_down.store(false, SeqCst);
        sleep(Duration::from_secs(2)).await;
        assert_eq!(shop.entries(Kind::Charge).len(), 1);
        assert_eq!(shop.left().await, ["0.099 USD", "0.00 USD"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_charge_whose_answer_was_lost_can_still_be_given_back() {
    let shop = Shop::funded().await;
    let (w, link) = (&shop.w, shop.link.clone());
    let garbled = shop.selling(shop.rate(), async move |meter: Meter| {
        meter.add(10);
        link.lost_answers.store(1, SeqCst);
        "not JSON"
    });
    w.greet(&garbled, &w.alice).await;
    let parts = json!([{"kind": "text", "text": "hello"}]);
    let message = json!({"kind": "message", "messageId": "m", "role": "user", "parts": parts});
    let seen = Call::message(&w.alice.seal(&message, &json!({}))).send(&garbled).await;
    assert_eq!(seen.refusal.unwrap().code(), Code::ReplyInvalid);
    assert_eq!(shop.left().await, ["0.10 USD", "0.00 USD"]);
    assert_eq!(shop.entries(Kind::GiveBack).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn what_a_dead_server_reserved_is_released_after_two_minutes_and_costs_nothing() {
    let shop = Shop::funded().await;
    let (dying, mut bodies) = (shop.twin(), Vec::new());
    for _ in 0..5 {
        let call = uses(10).header("x-events", "1").header("x-stall", "1");
        let (_, mut body) = dying.open(&dying.selling(dying.rate(), events), call).await;
        next_text(&mut body).await;
        bodies.push(body);
    }
    dying.link.is_store_down.store(true, SeqCst);
    shop.w.wait(119);
    assert_eq!(shop.call(uses(5)).await.status, 402);
    shop.w.wait(1);
    assert_eq!(told(&shop.call(uses(5)).await), charged("0.001 USD", "0.099 USD"));

    // Should it only have been cut off, it cannot charge what it no longer holds.
    dying.link.is_store_down.store(false, SeqCst);
    drop(bodies);
    assert_eq!(shop.left().await, ["0.099 USD", "0.00 USD"]);
}

#[tokio::test(start_paused = true)]
async fn a_server_does_not_refuse_on_what_it_remembers() {
    let shop = Shop::funded().await;
    for _ in 0..5 {
        shop.call(uses(100)).await;
    }
    assert_eq!(shop.call(uses(1)).await.status, 402);
    shop.twin().top_up().await;
    assert_eq!(told(&shop.call(uses(5)).await), charged("0.001 USD", "0.099 USD"));
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_leaves_at_any_moment_before_the_handler_holds_and_pays_nothing() {
    let shop = Shop::funded().await;
    let app =
        shop.selling(shop.topped_up(ack_axum::Rate::per_call("0.01 USD").unwrap()), async || ());
    let runs = shop.w.runs();
    for millis in 0..3 {
        let call = uses(0).signed(&shop.w.alice).send(&app);
        let _ = tokio::time::timeout(Duration::from_millis(millis), call).await;
        shop.statement().await;
    }
    let statement = shop.statement().await;
    assert!(shop.w.runs() - runs < 3);
    assert_eq!(statement.lines().len() - 1, shop.w.runs() - runs);
    assert_eq!(statement.reserved().to_string(), "0.00 USD");
}

#[tokio::test(start_paused = true)]
async fn the_record_stays_small() {
    let shop = Shop::funded().await;
    for round in 0..200 {
        if round % 2 == 0 {
            shop.top_up().await;
        }
        assert_eq!(shop.call(uses(1)).await.status, 200);
    }
    assert!(shop.link.largest_value.load(SeqCst) < 4096, "{:?}", shop.link.largest_value);
    assert_eq!(shop.statement().await.lines().len(), 20);
}
