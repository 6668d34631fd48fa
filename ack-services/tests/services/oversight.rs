//! Compliance, held payments and the operators' API.

use std::time::Duration;

use ack_axum::async_trait;
use ack_services::payment::{Compliance, Listing, Payment, State, Verdict};
use ack_services::{Error, ErrorKind};
use serde_json::{Value, json};

use crate::support::world::{World, read, settings, text};
use crate::support::{eventually, http, money};

#[tokio::test]
async fn a_held_payment_survives_a_restart_and_resumes_when_approved() {
    let (world, services) = World::running().await;
    let order = world.order("10.01 USD").await;
    let held = world.outcome(&order).await;
    assert_eq!(world.call(&world.buyer, "/payments", &order).await, (202, held.clone()));
    assert!(held["state"] == "held" && !held.to_string().contains("above"));
    services.shut_down().await;
    world.start(settings()).await;
    assert_eq!(world.balance(world.buyer.did()).await, "100.00 USD");

    let listed = &world.operate("", &Value::Null).await.1["payments"][0];
    assert_eq!(
        [&listed["payer"], &listed["payee"], &listed["reason"]],
        [world.buyer.did().as_str(), world.shop.did().as_str(), "above 10.00 USD"]
    );
    let path = format!("/{}", text(&held["id"]));
    assert_eq!(
        world.operate(&format!("{path}/approve"), &json!({"note": "x".repeat(1001)})).await.0,
        400
    );
    world.operate(&format!("{path}/approve"), &json!({"note": "checked"})).await;
    let receipt = &world.outcome(&order).await["receipt"];
    world.verify(receipt).await.unwrap();
    assert_eq!(world.balance(world.buyer.did()).await, "89.99 USD");

    let (_, shown) = world.operate(&path, &Value::Null).await;
    let decision = &shown["history"][1];
    assert_eq!(
        [&decision["by"], &decision["action"], &decision["note"]],
        ["treasury", "approved", "checked"]
    );
    assert!(!shown.to_string().contains(text(receipt)));
}

#[tokio::test]
async fn a_held_payment_ends_uncharged_when_denied_cancelled_or_expired() {
    let (world, services) = World::running().await;
    let [denied, cancelled, expired] =
        [world.pay("11 USD").await, world.pay("11 USD").await, world.pay("11 USD").await];
    assert_eq!(world.decide(&denied, "deny").await.1["state"], "denied");
    let cancel = format!("/payments/{}/cancel", text(&cancelled["id"]));
    assert_eq!(world.call(&world.shop, &cancel, &json!({})).await.0, 404);
    assert_eq!(world.call(&world.buyer, &cancel, &json!({})).await.1["state"], "cancelled");

    // With no worker to notice the time, the decision itself has to.
    services.shut_down().await;
    world.clock.advance(Duration::from_secs(900));
    for payment in [&denied, &cancelled, &expired] {
        assert_eq!(world.decide(payment, "approve").await.0, 409);
    }
    let service = world.start(settings()).await.payments().unwrap().clone();
    let has_expired = async || {
        (service.payment(text(&expired["id"])).await.unwrap().state() == State::Expired)
            .then_some(())
    };
    eventually("the expiry", has_expired).await;
    assert_eq!(world.balance(world.buyer.did()).await, "100.00 USD");
}

#[tokio::test(flavor = "multi_thread")]
async fn of_two_decisions_at_once_one_counts() {
    let (world, _services) = World::running().await;
    let order = world.order("11 USD").await;
    let held = world.outcome(&order).await;
    let (yes, no) = tokio::join!(world.decide(&held, "approve"), world.decide(&held, "deny"));
    let expected = match (yes.0, no.0) {
        (200, 409) => ("paid", "89.00 USD"),
        (409, 200) => ("denied", "100.00 USD"),
        other => panic!("{other:?}"),
    };
    let state = &world.outcome(&order).await["state"];
    assert_eq!((text(state), &*world.balance(world.buyer.did()).await), expected);
}

#[tokio::test]
async fn limits_deny_and_hold() {
    let world = World::new().await;
    world.ledger.deposit("euros", world.buyer.did(), &money("5 EUR")).await.unwrap();
    for (limits, amount, state) in [
        (json!({"deny_above": ["5 USD"], "hold_above": ["1 USD"]}), "5.01 USD", "denied"),
        (json!({"deny_above": ["5 USD"]}), "5 USD", "paid"),
        (json!({"deny_above": ["5 USD"]}), "1 EUR", "held"),
        (json!({"deny_above": ["5 USD"], "hold_above": ["5 EUR"]}), "1 EUR", "held"),
        (json!({"hold_above_per_day": ["5 USD"], "deny_above": ["5 EUR"]}), "1 EUR", "held"),
        (json!({"blocked": [world.shop.did()]}), "1 USD", "denied"),
        (json!({"blocked": [world.buyer.did()]}), "1 USD", "denied"),
    ] {
        let mut settings = settings();
        settings["payments"]["limits"] = limits.clone();
        let services = world.start(settings).await;
        assert_eq!(world.pay(amount).await["state"], state, "{limits}");
        services.shut_down().await;
    }
    assert_eq!(world.balance(world.shop.did()).await, "5.00 USD");
}

#[tokio::test(flavor = "multi_thread")]
async fn splitting_a_payment_does_not_beat_the_limit_for_the_day() {
    let world = World::new().await;
    let mut settings = settings();
    settings["payments"]["limits"] = json!({"hold_above_per_day": ["10 USD"]});
    let service = world.start(settings).await.payments().unwrap().clone();
    // The test stays within one day.
    world.clock.advance(Duration::from_secs(86_400 - world.shop.now().unix() % 86_400));
    let payments = futures_util::future::join_all((0..8).map(|_| world.pay("2 USD"))).await;
    assert_eq!(world.balance(world.shop.did()).await, "10.00 USD");

    let all = service.payments(Listing::All, None, 9).await.unwrap();
    let rest = service.payments(Listing::All, Some(all[4].id()), 2).await.unwrap();
    assert_eq!([rest[0].id(), rest[1].id()], [all[5].id(), all[6].id()]);
    for held in payments.iter().filter(|payment| payment["state"] == "held") {
        world.decide(held, "deny").await;
    }
    let next = world.pay("0.01 USD").await;
    assert_eq!(*service.payment(text(&next["id"])).await.unwrap().day_total(), money("10.01 USD"));
}

struct Down;

#[async_trait]
impl Compliance for Down {
    async fn review(&self, _: &Payment) -> Result<Verdict, Error> {
        Err(Error::new(ErrorKind::Unavailable, "the list is down"))
    }
}

#[tokio::test]
async fn without_a_verdict_nothing_is_paid() {
    let world = World::new().await;
    let minute = Duration::from_secs(60);
    world
        .build(|service| service.rail(world.ledger.clone()).compliance(Down).hold_for(minute))
        .await;
    let order = world.order("1 USD").await;
    assert_eq!(world.place_order(&order).await["state"], "pending");
    world.clock.advance(minute);
    assert_eq!(world.outcome(&order).await["state"], "expired");
    assert_eq!(world.balance(world.buyer.did()).await, "100.00 USD");
}

#[tokio::test]
async fn the_operators_api_needs_a_key() {
    let (world, _services) = World::running().await;
    let held = world.pay("11 USD").await;
    let url = |path: &str| world.url(&format!("/operator/api/payments{path}"));
    let (show, approve) =
        (format!("/{}", text(&held["id"])), format!("/{}/approve", text(&held["id"])));
    for key in [None, Some(""), Some("0123456789abcdef0123456789abcdee")] {
        for request in [http().get(url("")), http().get(url(&show)), http().post(url(&approve))] {
            assert_eq!(
                read(key.into_iter().fold(request, |r, key| r.bearer_auth(key))).await.0,
                401
            );
        }
    }
    assert_eq!(world.operate(&show, &Value::Null).await.1["state"], "held");
    assert_eq!(world.decide(&held, "bless").await.0, 400);
    assert_eq!(world.decide(&json!({"id": "%00"}), "approve").await.0, 404);
}
