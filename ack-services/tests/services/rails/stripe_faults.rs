//! Stripe's own failures, and what happens to a payment after it has settled.

use std::sync::Arc;

use ack_services::rail::{Outcome, Rail, SetbackKind, Stripe, Transfer};
use serde_json::json;

use super::finish;
use super::stripe::{open, transfer};
use crate::support::proxy::{Lose, Proxy};
use crate::support::stripe::{Customer, GOOD_CARD};
use crate::support::{Place, did, env, money};

const BROKEN: Lose = Lose::For(500, r#"{"error":{"type":"api_error"}}"#);

async fn start() -> (Place, Customer, Arc<Proxy>, Stripe) {
    let (place, customer) = (Place::new().await, Customer::with_card(GOOD_CARD).await);
    let proxy = Proxy::to(&env("ACK_TEST_STRIPE")).await;
    let rail = open(&place, &proxy, &customer).await;
    (place, customer, proxy, rail)
}

fn settled(outcome: Outcome) -> String {
    let Outcome::Settled(id) = outcome else { panic!("{outcome:?}") };
    id
}

fn part(id: &str) -> Transfer {
    Transfer::new(id, did("payer"), did("shop").as_str(), money("0.25 USD")).on("stripe")
}

#[tokio::test]
#[ignore = "needs localstripe"]
async fn a_500_that_is_stored_under_its_key_does_not_hold_a_payment_up() {
    let (_place, customer, proxy, rail) = start().await;
    for call in ["POST /v1/payment_intents ", "/confirm"] {
        proxy.lose(BROKEN, call);
        rail.execute(&transfer("a")).await.unwrap_err();
    }
    let intent = settled(rail.execute(&transfer("a")).await.unwrap());
    proxy.lose(BROKEN, "POST /v1/refunds");
    rail.refund(&transfer("r"), &intent).await.unwrap_err();
    settled(rail.refund(&transfer("r"), &intent).await.unwrap());
    assert_eq!(customer.charges().await, [(1250, 1250)]);
}

#[tokio::test]
#[ignore = "needs localstripe"]
async fn equal_parts_are_each_returned_once_and_none_is_risked_under_a_new_key() {
    let (_place, customer, proxy, rail) = start().await;
    let intent = settled(finish(&rail, &transfer("a")).await);
    for id in ["one", "two"] {
        proxy.lose(Lose::Answer, "POST /v1/refunds");
        rail.refund_part(&part(id), &intent).await.unwrap_err();
        settled(rail.refund_part(&part(id), &intent).await.unwrap());
    }
    proxy.lose(BROKEN, "POST /v1/refunds");
    for _ in 0..2 {
        rail.refund_part(&part("three"), &intent).await.unwrap_err();
    }
    assert_eq!(customer.charges().await, [(1250, 50)]);
}

#[tokio::test]
#[ignore = "needs localstripe"]
async fn a_rate_limit_is_waited_out_and_is_no_decline() {
    let (_place, customer, proxy, rail) = start().await;
    proxy.lose(Lose::For(429, r#"{"error":{"code":"lock_timeout"}}"#), "GET /v1/payment_intents/");
    proxy.lose(Lose::For(400, r#"{"error":{"code":"rate_limit"}}"#), "/confirm");
    settled(rail.execute(&transfer("a")).await.unwrap());
    assert_eq!(customer.charges().await, [(1250, 0)]);
}

#[tokio::test]
#[ignore = "needs localstripe"]
async fn the_payer_gets_the_banks_reason_unless_it_would_help_a_thief() {
    let (_place, _customer, proxy, rail) = start().await;
    let declined = |why: &str| Outcome::Declined(format!("Stripe declined: {why}"));
    for (code, outcome) in [
        ("insufficient_funds", Outcome::InsufficientFunds),
        ("card_velocity_exceeded", declined("card_velocity_exceeded")),
        ("stolen_card", declined("card_declined")),
    ] {
        let error = json!({"error": {"code": "card_declined", "decline_code": code}});
        proxy.lose(Lose::For(402, error.to_string().leak()), "/confirm");
        assert_eq!(rail.execute(&transfer(code)).await.unwrap(), outcome);
    }
}

#[tokio::test]
#[ignore = "needs localstripe"]
async fn a_failed_refund_and_each_turn_of_a_dispute_are_told_until_acknowledged() {
    let (place, customer, proxy, rail) = start().await;
    let intent = settled(finish(&rail, &transfer("a")).await);
    let refund = settled(rail.refund(&transfer("a/refund/1"), &intent).await.unwrap());
    let refund = |status| json!({"object": "refund", "id": refund, "status": status});
    let dispute = |of: &str, status| json!({"object": "dispute", "id": "dp_1", "payment_intent": of, "status": status});
    for (day, (name, object)) in [
        ("charge.refund.updated", refund("succeeded")),
        ("charge.refund.updated", refund("failed")),
        ("refund.failed", refund("failed")),
        ("charge.dispute.created", dispute("pi_of_another_shop", "under_review")),
        ("charge.dispute.created", dispute(&intent, "needs_response")),
        ("charge.dispute.closed", dispute(&intent, "lost")),
        ("charge.dispute.closed", dispute(&intent, "won")),
    ]
    .into_iter()
    .enumerate()
    {
        let (id, data) = (format!("evt_{day}"), json!({"object": object}));
        let event = json!({"id": id, "type": name, "created": day * 86_400, "data": data});
        proxy.events.lock().unwrap().push(event);
    }

    let all = rail.setbacks().await.unwrap();
    assert_eq!(
        all.iter().map(|setback| (setback.transfer(), setback.kind())).collect::<Vec<_>>(),
        [
            ("a/refund/1", SetbackKind::RefundFailed),
            ("a", SetbackKind::Disputed),
            ("a", SetbackKind::DisputeLost),
            ("a", SetbackKind::DisputeWon),
        ]
    );
    for (n, setback) in all.iter().enumerate() {
        assert_eq!(rail.setbacks().await.unwrap(), all[n..]);
        rail.acknowledge(setback).await.unwrap();
    }
    assert_eq!(open(&place, &proxy, &customer).await.setbacks().await.unwrap(), []);
}

#[tokio::test]
#[ignore = "needs localstripe"]
async fn a_charge_that_stripe_shows_is_not_written_off() {
    let (_place, customer, proxy, rail) = start().await;
    for (id, what) in [("charged", Lose::Answer), ("created", Lose::Request)] {
        proxy.lose(what, "/confirm");
        rail.execute(&transfer(id)).await.unwrap_err();
        assert_eq!(rail.write_off(&transfer(id)).await.is_err(), id == "charged");
    }
    rail.write_off(&transfer("new")).await.unwrap();
    assert!(matches!(finish(&rail, &transfer("new")).await, Outcome::Declined(_)));
    assert_eq!(customer.charges().await, [(1250, 0)]);
}
