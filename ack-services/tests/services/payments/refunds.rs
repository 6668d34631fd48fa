//! Refunds in parts.

use serde_json::{Value, json};

use crate::support::world::{CACHE, World, settings, text};
use crate::support::{eventually, money, usd};

pub(super) async fn ask(world: &World, payment: &Value, part: &Value) -> (u16, Value) {
    world.call(&world.shop, &format!("/payments/{}/refunds", text(&payment["id"])), part).await
}

/// Asks as a seller does: until the refund has ended or is refused.
pub(super) async fn refund(world: &World, payment: &Value, key: &str, amount: &str) -> Value {
    eventually("the refund", async || {
        let (_, answer) = ask(world, payment, &json!({"key": key, "amount": amount})).await;
        let is_open =
            answer["refund"]["state"] == "pending" || answer["code"] == "refund_in_progress";
        (!is_open).then_some(answer)
    })
    .await
}

#[tokio::test]
async fn parts_go_back_once_each_and_the_last_one_revokes_the_receipt() {
    let (world, _services) = World::running().await;
    let order = world.order("1 USD").await;
    let paid = world.outcome(&order).await;
    for amount in ["0.004 USD", "usd 0.0040"] {
        let answer = refund(&world, &paid, "a", amount).await;
        assert_eq!([&answer["state"], &answer["refund"]["state"]], ["paid", "done"]);
        assert_eq!(world.balance(world.buyer.did()).await, "99.0040 USD");
    }
    world.clock.advance(CACHE);
    world.verify(&world.outcome(&order).await["receipt"]).await.unwrap();

    for (part, status, code) in [
        (json!({"key": "a", "amount": "0.005 USD"}), 409, "conflict"),
        (json!({"key": "a"}), 409, "conflict"),
        (json!({"key": "b", "amount": "0.9961 USD"}), 422, "refund_too_large"),
        (json!({"key": "b", "amount": "0 USD"}), 400, "invalid_request"),
        (json!({"key": "b", "amount": "-1 USD"}), 400, "invalid_request"),
        (json!({"key": "b", "amount": "0.10 EUR"}), 400, "invalid_request"),
        (json!({"key": "b", "ammount": "0.10 USD"}), 400, "invalid_request"),
        (json!({"key": "", "amount": "0.10 USD"}), 400, "invalid_request"),
        (json!({"amount": "0.10 USD"}), 400, "invalid_request"),
    ] {
        let (got, problem) = ask(&world, &paid, &part).await;
        assert_eq!((got, text(&problem["code"])), (status, code), "{part}");
    }
    let whole = format!("/payments/{}/refund", text(&paid["id"]));
    assert_eq!(world.call(&world.shop, &whole, &json!({"amount": "0.10 USD"})).await.0, 400);

    assert_eq!(refund(&world, &paid, "b", "0.996 USD").await["refunded"], usd(100));
    assert_eq!(world.outcome(&order).await["state"], "refunded");
    assert_eq!(refund(&world, &paid, "c", "0.01 USD").await["code"], "conflict");
    assert_eq!(world.balance(world.buyer.did()).await, "100.00 USD");
    world.clock.advance(CACHE);
    world.verify(&paid["receipt"]).await.unwrap_err();
}

#[tokio::test(flavor = "multi_thread")]
async fn parts_that_race_never_pass_the_payment() {
    let (world, _services) = World::running().await;
    // The shop has more than this one payment to take refunds from.
    let [paid, _] = [world.pay("1 USD").await, world.pay("5 USD").await];
    let keys = ["a", "b", "c", "d", "e", "a", "b", "c"];
    let answers =
        futures_util::future::join_all(keys.map(|key| refund(&world, &paid, key, "0.30 USD")))
            .await;
    assert!(
        answers
            .iter()
            .all(|answer| answer["refund"]["state"] == "done"
                || answer["code"] == "refund_too_large")
    );
    assert_eq!(world.settled(&paid).await["refunded"], usd(90));
    assert_eq!(world.balance(world.shop.did()).await, "5.10 USD");
}

#[tokio::test]
async fn the_parts_of_a_converted_payment_add_up_to_its_charge() {
    let (world, mut settings) = (World::new().await, settings());
    settings["payments"]["rates"] = json!(["100 EUR = 108.31 USD"]);
    world.start(settings).await;
    let paid = world.pay("3 EUR").await;
    refund(&world, &paid, "a", "1 EUR").await;
    assert_eq!(world.balance(world.buyer.did()).await, "97.83 USD");
    world.decide(&paid, "refund").await;
    assert_eq!(world.settled(&paid).await["state"], "refunded");
    assert_eq!(world.balance(world.buyer.did()).await, "100.00 USD");
    assert_eq!(world.balance(world.shop.did()).await, "0.00 EUR");
}

#[tokio::test]
async fn a_part_that_failed_stays_failed_and_failures_are_bounded() {
    let (world, _services) = World::running().await;
    let paid = world.pay("1 USD").await;
    world.ledger.withdraw("payout", world.shop.did(), &money("1 USD")).await.unwrap();
    for n in 0..10 {
        let answer = refund(&world, &paid, &n.to_string(), "0.50 USD").await;
        assert_eq!(answer["refund"]["state"], "failed");
        assert!(
            text(&answer["refund"]["detail"]).contains("has 0.00 USD, and this takes 0.50 USD")
        );
    }
    world.ledger.deposit("back", world.shop.did(), &money("1 USD")).await.unwrap();
    assert_eq!(refund(&world, &paid, "0", "0.50 USD").await["refund"]["state"], "failed");
    assert_eq!(refund(&world, &paid, "10", "0.50 USD").await["code"], "conflict");
    world.decide(&paid, "refund").await;
    assert_eq!(world.settled(&paid).await["refunded"], usd(100));
}

#[tokio::test]
async fn after_a_hundred_parts_only_the_rest_goes_back() {
    let (world, _services) = World::running().await;
    let paid = world.pay("2 USD").await;
    for n in 0..100 {
        refund(&world, &paid, &n.to_string(), "0.01 USD").await;
    }
    assert_eq!(refund(&world, &paid, "more", "0.01 USD").await["code"], "conflict");
    assert_eq!(refund(&world, &paid, "rest", "1 USD").await["refunded"], usd(200));
}
