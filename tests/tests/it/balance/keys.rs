//! A call that is repeated with its `Idempotency-Key` is charged once.

use std::time::Duration;

use ack_axum::Code;

use super::kit::{Call, Seen, Shop, charged, events, next_text, told, uses};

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

#[tokio::test(start_paused = true)]
async fn a_stream_that_was_left_is_not_charged_again() {
    let shop = Shop::funded().await;
    let app = shop.selling(shop.rate(), events);
    let call = uses(10).header("x-events", "5");
    let response = tower::ServiceExt::oneshot(app.clone(), keyed(&shop, &call).request()).await;
    let mut body = response.unwrap().into_body();
    next_text(&mut body).await;
    drop(body);
    assert_eq!(shop.left().await, ["0.098 USD", "0.00 USD"]);
    keyed(&shop, &call).send(&app).await;
    assert_eq!(shop.left().await, ["0.098 USD", "0.00 USD"]);
}
