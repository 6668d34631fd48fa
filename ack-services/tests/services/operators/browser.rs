//! The page in Chromium. Each round is a function of `tests/interop/services/browser.mjs`.

use std::time::Duration;

use ack_axum::proto::PaymentOption;
use axum::response::Html;
use axum::{Router, routing};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::{COLLEAGUE_KEY, shown, with_colleague};
use crate::identity::enrol;
use crate::peers::node;
use crate::support::world::{OPERATOR_KEY, World};
use crate::support::{listen, money, serve};

async fn order(world: &World, what: &str, amount: &str, payee: &str) -> Value {
    let option = PaymentOption::new("one", money(amount), format!("did:web:{payee}.example.com"));
    world
        .outcome(&world.order_for(&world.request(option.unwrap()).with_description(what)).await)
        .await
}

async fn start() -> World {
    let (world, mut settings) = (World::new().await, with_colleague());
    settings["payments"]["payers"] = json!({"issuers": [world.service.did()]});
    settings["payments"]["rates"] = json!(["100 EUR = 108.31 USD"]);
    world.start(settings).await;
    world.buyer.set_credential(enrol(&world, &world.stranger(), &world.buyer).await).unwrap();
    world
}

/// Runs a round. It has another site, at which a post to `/hold` makes the buyer order once more.
async fn run(world: &World, round: &str, input: Value) {
    let ((listener, other_site), (ask, mut asked)) = (listen().await, mpsc::channel(1));
    let hold = async move || {
        let (done, is_done) = oneshot::channel();
        ask.send(done).await.unwrap();
        is_done.await.unwrap()
    };
    serve(listener, Router::new().route("/hold", routing::post(hold)).fallback(Html("")));
    let orders = async {
        while let Some(done) = asked.recv().await {
            order(world, "Ordered meanwhile", "77 USD", "maps").await;
            done.send(()).unwrap();
        }
    };
    let input = json!({
        "round": round, "origin": world.origin, "otherSite": other_site,
        "key": OPERATOR_KEY, "colleagueKey": COLLEAGUE_KEY, "payer": world.buyer.did(), "input": input,
    });
    tokio::select! {
        _ = node("browser.mjs", input) => {}
        () = orders => unreachable!(),
    }
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn an_operator_decides_in_a_browser() {
    let world = start().await;
    let (approve, deny, markup) =
        ("Market report, third quarter", "A year of weather data", "<img src=x onerror=alert(1)>");
    let too_dear = "Every map there is";
    let payments = [
        (order(&world, approve, "25 USD", "reports").await, "paid"),
        (order(&world, deny, "40 EUR", "weather").await, "denied"),
        (order(&world, markup, "11 USD", "shop").await, "denied"),
        (order(&world, too_dear, "900 USD", "maps").await, "failed"),
    ];
    let input = json!({"approve": approve, "deny": deny, "markup": markup, "tooDear": too_dear});
    run(&world, "decide", input).await;
    for (payment, state) in payments {
        assert_eq!(world.settled(&payment).await["state"], state);
    }
    assert_eq!(world.balance(world.buyer.did()).await, "75.00 USD");
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_double_click_in_a_browser_decides_once() {
    let (world, mut payments) = (start().await, Vec::new());
    for _ in 0..4 {
        payments.push(order(&world, "A report", "11 USD", "reports").await);
    }
    run(&world, "doubleClick", payments.iter().map(|payment| payment["id"].clone()).collect())
        .await;
    for (payment, refunds) in payments.iter().zip([1, 0, 0, 0]) {
        world.settled(payment).await;
        let history = shown(&world, payment).await["history"].to_string();
        assert_eq!(
            ["approved", "refund ordered"].map(|word| history.matches(word).count()),
            [1, refunds]
        );
    }
    assert_eq!(world.balance(world.buyer.did()).await, "67.00 USD");
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_phone_and_a_keyboard_reach_everything_in_a_browser() {
    let world = start().await;
    let oldest = order(&world, "One forecast", "0.05 USD", "weather").await;
    world.copy(&oldest, 120).await;
    for amount in ["3 USD", "9.50 USD", "7 USD"] {
        world.clock.advance(Duration::from_secs(2 * 86_400));
        order(&world, "A map", amount, "maps").await;
    }
    world.open(with_colleague()).await;
    order(&world, "A report", "15 USD", "reports").await;
    order(&world, "All reports", "900 USD", "reports").await;
    run(&world, "reach", json!({})).await;
}
