//! Refunds in parts, and what a rail learns later.

use std::sync::{Arc, Mutex};

use ack_axum::async_trait;
use ack_services::rail::{Ledger, Outcome, Rail, Setback, SetbackKind, Transfer};
use ack_services::{Error, Operator};
use serde_json::{Value, json};

use crate::support::world::{CACHE, OPERATOR_KEY, World, settings, text};
use crate::support::{eventually, money, usd};

async fn ask(world: &World, payment: &Value, part: &Value) -> (u16, Value) {
    world.call(&world.shop, &format!("/payments/{}/refunds", text(&payment["id"])), part).await
}

/// Asks as a seller does: until the refund has ended or is refused.
async fn refund(world: &World, payment: &Value, key: &str, amount: &str) -> Value {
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
        assert_eq!(world.balance(world.buyer.did()).await, "99.004 USD");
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
        assert_eq!(
            [&answer["refund"]["state"], &answer["refund"]["detail"]],
            ["failed", "the balance is too low"]
        );
    }
    world.ledger.deposit("back", world.shop.did(), &money("1 USD")).await.unwrap();
    assert_eq!(refund(&world, &paid, "0", "0.50 USD").await["refund"]["state"], "failed");
    assert_eq!(refund(&world, &paid, "10", "0.50 USD").await["code"], "conflict");
    world.decide(&paid, "refund").await;
    assert_eq!(world.settled(&paid).await["refunded"], usd(100));
}

/// A rail that knows only whole refunds, and tells the setbacks that a test gives it.
#[derive(Clone)]
struct Bank {
    ledger: Ledger,
    setbacks: Arc<Mutex<Vec<Setback>>>,
}

#[async_trait]
impl Rail for Bank {
    fn name(&self) -> &str {
        "bank"
    }

    async fn currencies(&self, transfer: &Transfer) -> Result<Vec<String>, Error> {
        self.ledger.currencies(transfer).await
    }

    fn objection(&self, _: &Transfer) -> Option<String> {
        Some("the bank takes dollars alone".into())
    }

    async fn execute(&self, transfer: &Transfer) -> Result<Outcome, Error> {
        self.ledger.execute(transfer).await
    }

    async fn refund(&self, transfer: &Transfer, _: &str) -> Result<Outcome, Error> {
        Ok(Outcome::Settled(transfer.id().to_owned()))
    }

    async fn setbacks(&self) -> Result<Vec<Setback>, Error> {
        Ok(self.setbacks.lock().unwrap().clone())
    }

    async fn acknowledge(&self, setback: &Setback) -> Result<(), Error> {
        self.setbacks.lock().unwrap().retain(|other| other != setback);
        Ok(())
    }
}

impl Bank {
    /// Starts a service on this rail, and waits until it has stored the setbacks.
    async fn start(world: &World, setbacks: Vec<Setback>) {
        let bank = Self { ledger: world.ledger.clone(), setbacks: Arc::new(Mutex::new(setbacks)) };
        let operator = Operator::new("treasury", OPERATOR_KEY);
        let service = world.build(|service| service.rail(bank.clone()).operator(operator)).await;
        world.publish(service.router().merge(service.operator_router()));
        eventually("the setbacks", async || bank.setbacks.lock().unwrap().is_empty().then_some(()))
            .await;
    }
}

#[tokio::test]
async fn a_rail_that_knows_no_parts_is_not_asked_for_a_whole_refund() {
    let world = World::new().await;
    Bank::start(&world, vec![]).await;
    let answer = refund(&world, &world.pay("1 USD").await, "a", "0.50 USD").await;
    assert_eq!([&answer["state"], &answer["refund"]["state"]], ["paid", "failed"]);
    let (_, problem) = world.call(&world.buyer, "/payments", &world.order("1 EUR").await).await;
    assert_eq!(problem["detail"], "the bank takes dollars alone");
}

#[tokio::test]
async fn disputes_and_late_failures_reach_the_operators_once() {
    let world = World::new().await;
    Bank::start(&world, vec![]).await;
    let [disputed, lost, refunded] =
        [world.pay("1 USD").await, world.pay("2 USD").await, world.pay("3 USD").await];
    world.decide(&refunded, "refund").await;
    world.settled(&refunded).await;
    let setbacks = vec![
        Setback::new("0", "no payment of ours", SetbackKind::Disputed, "fraud"),
        Setback::new("1", text(&disputed["id"]), SetbackKind::Disputed, "not received"),
        Setback::new("2", text(&lost["id"]), SetbackKind::DisputeLost, "lost"),
        Setback::new(
            "3",
            &format!("{}/refund/1", text(&refunded["id"])),
            SetbackKind::RefundFailed,
            "card closed",
        ),
    ];
    for _ in 0..2 {
        Bank::start(&world, setbacks.clone()).await;
    }
    let shown = world.settled(&disputed).await;
    assert_eq!([&shown["state"], &shown["exception"]], ["paid", "not received"]);
    assert_eq!(shown["history"].to_string().matches("disputed").count(), 1);
    let shown = world.settled(&lost).await;
    assert_eq!((text(&shown["state"]), &shown["refunded"]), ("refunded", &usd(200)));

    let shown = world.settled(&refunded).await;
    assert_eq!(
        (text(&shown["detail"]), &shown["refunded"]),
        ("the refund failed: card closed", &Value::Null)
    );
    world.decide(&refunded, "refund").await;
    assert_eq!(world.settled(&refunded).await["refunded"], usd(300));
}
