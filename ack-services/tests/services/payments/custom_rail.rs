//! What the service makes of a rail's limits, and of what the rail learns late.

use std::sync::{Arc, Mutex};

use ack_axum::async_trait;
use ack_services::rail::{Ledger, Outcome, Rail, Setback, SetbackKind, Transfer};
use ack_services::{Error, Operator};
use serde_json::{Value, json};

use super::refunds::{ask, refund};
use crate::support::world::{OPERATOR_KEY, World, text};
use crate::support::{eventually, money, usd};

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
        let is_slow = *transfer.amount() == money("7 USD");
        Ok(if is_slow { Outcome::Pending } else { Outcome::Settled(transfer.id().to_owned()) })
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
async fn a_refund_that_is_under_way_keeps_others_out() {
    let world = World::new().await;
    Bank::start(&world, vec![]).await;
    let paid = world.pay("7 USD").await;
    for _ in 0..2 {
        assert_eq!(ask(&world, &paid, &json!({"key": "a"})).await.1["refund"]["state"], "pending");
    }
    let (status, problem) = ask(&world, &paid, &json!({"key": "b", "amount": "1 USD"})).await;
    assert_eq!((status, text(&problem["code"])), (409, "refund_in_progress"));
    assert!(text(&world.decide(&paid, "refund").await.1["detail"]).contains("under way"));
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
