//! How money gets into a balance, exactly once.

use std::sync::atomic::Ordering::SeqCst;

use ack_axum::{AckPayLayer, Code, Meter, Rate};
use futures_util::future::join_all;
use serde_json::json;

use super::kit::{Call, Shop, charged, events, told, uses, work};
use crate::server::kit::claims_of;

#[tokio::test(start_paused = true)]
async fn the_quote_states_the_rates_and_the_ceiling_and_nothing_is_stored() {
    let shop = Shop::new();
    let seen = shop.call(uses(1)).await;
    assert_eq!((seen.status, told(&seen)), (402, (None, "0.00 USD".into())));
    let claims = claims_of(seen.json()["paymentRequestToken"].as_str().unwrap());
    assert_eq!(claims["paymentOptions"][0]["amount"], "10");
    assert_eq!((&claims["ack"]["v"], &claims["ack"]["uses"]), (&json!(1), &json!(1)));
    let rates = json!([{"unit": "unit", "per": 1, "price": "0.0002"}]);
    assert_eq!(
        claims["ack"]["balance"],
        json!({"name": "default", "currency": "USD", "topUp": "0.1", "reserve": "0.02",
               "ceiling": "0.02", "rates": rates})
    );
    assert_eq!(shop.link.largest_value.load(SeqCst), 0);
}

#[tokio::test(start_paused = true)]
async fn a_top_up_stays_credited_when_its_call_fails_and_works_on_any_route() {
    let shop = Shop::new();
    let call = Call::post("/other", "body").header("ack-receipt", shop.receipt().await);
    let seen = shop.call(call.header("x-status", "500")).await;
    assert_eq!(told(&seen), charged("0.00 USD", "0.10 USD"));
    assert_eq!(seen.header("ack-use"), "spent");
    let seen = shop.call(call.header("x-units", "5")).await;
    assert_eq!((seen.status, told(&seen)), (200, charged("0.001 USD", "0.099 USD")));
}

#[tokio::test(start_paused = true)]
async fn receipts_shown_many_times_at_once_and_much_later_are_credited_once_each() {
    let shop = Shop::new();
    let (servers, mut calls) = ([&shop, &shop.twin()], Vec::new());
    for _ in 0..24 {
        calls.push(uses(0).header("ack-receipt", shop.receipt().await));
    }
    for batch in [&calls[..12], &calls[12..], &calls[..]] {
        let copies = batch.iter().flat_map(|call| [0, 1, 0].map(|n| servers[n].call(call.clone())));
        assert!(join_all(copies).await.iter().all(|seen| seen.status == 200));
        // One by one, these push the earlier ones out of the account's own list.
        for _ in 0..6 {
            shop.top_up().await;
        }
        shop.w.wait(8 * 3600);
    }
    assert_eq!(shop.left().await, ["4.20 USD", "0.00 USD"]);
}

#[tokio::test(start_paused = true)]
async fn a_receipt_is_remembered_for_as_long_as_it_can_be_shown() {
    let shop = Shop::new();
    let call = uses(0).header("ack-receipt", shop.receipt().await);
    shop.call(call.clone()).await;
    for _ in 0..6 {
        shop.top_up().await;
    }
    shop.w.wait(900 + 86_400);
    assert_eq!(told(&shop.call(call.clone()).await).1, "0.70 USD");
    shop.w.wait(1);
    shop.w.refuses(&shop.app, call.signed(&shop.w.alice), Code::ReceiptExpired, "").await;
}

#[tokio::test(start_paused = true)]
async fn the_call_that_brings_a_top_up_goes_before_those_that_wait() {
    let shop = Shop::funded().await;
    let slow = || uses(1).header("x-seconds", "10");
    let paid = slow().header("ack-receipt", shop.receipt().await);
    let others = join_all((0..20).map(|_| shop.call(slow())));
    let payer = async {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        shop.call(paid).await
    };
    assert_eq!(tokio::join!(others, payer).1.status, 200);
}

#[tokio::test(start_paused = true)]
async fn a_receipt_is_good_only_for_its_own_caller_and_balance() {
    let shop = Shop::new();
    let (w, call) = (&shop.w, uses(0).header("ack-receipt", shop.receipt().await));
    w.refuses(&shop.app, call.signed(&w.party()), Code::ReceiptMismatch, "caller").await;
    let named = shop.selling(shop.rate().balance("other").unwrap(), work);
    w.refuses(&named, call.signed(&w.alice), Code::ReceiptMismatch, "balance").await;
    let euros = Rate::per_call("0.01 EUR").unwrap().top_up("1 EUR", &w.receipts.did).unwrap();
    w.refuses(&shop.selling(euros, work), call.signed(&w.alice), Code::ReceiptMismatch, "balance")
        .await;

    let priced =
        w.app(async || ()).layer(AckPayLayer::new(&shop.agent, w.price())).layer(shop.id());
    w.refuses(&priced, call.signed(&w.alice), Code::ReceiptMismatch, "").await;
    let sale = w.buy(&priced, uses(0)).await;
    w.refuses(&shop.app, sale.signed(&w.alice), Code::ReceiptMismatch, "").await;
    assert_eq!(shop.left().await[0], "0.00 USD");
    assert_eq!(told(&shop.call(call).await).1, "0.10 USD");
}

#[tokio::test(start_paused = true)]
async fn a_top_up_is_worth_what_was_quoted_whatever_the_rate_says_later() {
    let shop = Shop::new();
    let call = uses(0).header("ack-receipt", shop.receipt().await).signed(&shop.w.alice);
    let dearer = shop.rate().top_up("50 USD", &shop.w.receipts.did).unwrap();
    assert_eq!(told(&call.send(&shop.selling(dearer, work)).await).1, "0.10 USD");
}

#[tokio::test(start_paused = true)]
async fn a_caller_without_identity_pays_a_fixed_price_for_each_call() {
    let shop = Shop::new();
    let (w, layer) = (&shop.w, shop.layer(shop.rate()).or_each_call(shop.w.price()));
    let app = w.app(events).layer(layer.clone()).layer(shop.id().optional());
    let call = uses(30).header("x-events", "1000");
    let quote = w.quote(&app, call.clone()).await;
    assert_eq!(claims_of(&quote)["paymentOptions"][0]["amount"], "5");
    let paid = call.header("ack-receipt", w.receipt(&quote));
    let seen = w.serves(&app, paid.clone()).await;
    assert!(seen.text.contains("ceiling_reached") && !seen.text.contains("ack-balance"));
    w.refuses(&app, paid, Code::ReceiptSpent, "").await;
    assert!(claims_of(&w.quote(&app, call.signed(&w.alice)).await)["ack"]["balance"].is_object());

    let fails = async |_: Meter| http::StatusCode::BAD_GATEWAY;
    let app = w.app(fails).layer(layer).layer(shop.id().optional());
    let paid = call.header("ack-receipt", w.receipt(&w.quote(&app, call.clone()).await));
    assert_eq!(paid.send(&app).await.header("ack-use"), "returned");
}

#[tokio::test(start_paused = true)]
async fn head_is_neither_quoted_nor_served() {
    let shop = Shop::funded().await;
    let head = Call::new("HEAD", "/work", "").signed(&shop.w.alice);
    shop.w.refuses(&shop.app, head, Code::PaymentRequired, "HEAD").await;
}
