use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use ack_services::payment::Action;
use serde_json::{Value, json};

use super::{COLLEAGUE_KEY, shown, two_operators};
use crate::support::world::{OPERATOR_KEY, World, read, text};
use crate::support::{http, money};

async fn decide(
    world: &World,
    key: &str,
    payment: &Value,
    action: &str,
    note: &str,
) -> (u16, Value) {
    let url = world.url(&format!("/operator/api/payments/{}/{action}", text(&payment["id"])));
    read(http().post(url).bearer_auth(key).body(json!({"note": note}).to_string())).await
}

/// What people did, as who, what and note.
async fn decisions(world: &World, payment: &Value) -> Value {
    let payment = shown(world, payment).await;
    let events =
        payment["history"].as_array().unwrap().iter().filter(|event| event["by"] != "service");
    events.map(|event| json!([event["by"], event["action"], event["note"]])).collect()
}

#[tokio::test]
async fn a_hang_up_at_any_moment_of_an_approval_holds_nothing_up() {
    let (world, services) = two_operators().await;
    world.ledger.deposit("more", world.buyer.did(), &money("10000 USD")).await.unwrap();
    for moment in 1.. {
        let held = world.pay("11 USD").await;
        let id = text(&held["id"]);
        let approve = || services.payments().unwrap().decide(id, Action::Approve, "treasury", "");
        let (mut first, mut polls) = (Box::pin(approve()), 0);
        let has_ended = poll_fn(|context| {
            polls += 1;
            let has_ended = first.as_mut().poll(context).is_ready();
            if has_ended || polls == moment { Poll::Ready(has_ended) } else { Poll::Pending }
        })
        .await;
        drop(first);
        approve().await.unwrap();
        assert_eq!(world.settled(&held).await["state"], "paid", "after {moment} polls");
        if has_ended {
            break;
        }
    }
}

#[tokio::test]
async fn a_decision_that_is_sent_again_succeeds_and_is_taken_once() {
    let (world, _services) = two_operators().await;
    let held = world.pay("11 USD").await;
    for note in ["checked", "checked", "", "and again"] {
        assert_eq!(decide(&world, OPERATOR_KEY, &held, "approve", note).await.0, 200);
    }
    // Much later, only the very same words are a repeat.
    world.clock.advance(Duration::from_secs(3600));
    assert_eq!(decide(&world, OPERATOR_KEY, &held, "approve", "checked").await.0, 200);
    assert_eq!(decide(&world, OPERATOR_KEY, &held, "approve", "").await.0, 409);
    assert_eq!(
        decisions(&world, &held).await,
        json!([["treasury", "approved", "checked"], ["treasury", "noted", "and again"]])
    );
}

#[tokio::test]
async fn a_colleagues_decision_is_named_and_the_late_note_is_kept() {
    let (world, _services) = two_operators().await;
    let held = world.pay("11 USD").await;
    decide(&world, COLLEAGUE_KEY, &held, "deny", "too dear").await;
    for action in ["deny", "approve"] {
        let (status, problem) =
            decide(&world, OPERATOR_KEY, &held, action, "agreed by phone").await;
        assert_eq!((status, text(&problem["code"])), (409, "conflict"));
        assert!(
            text(&problem["detail"]).ends_with(&format!("denied by audit at {}", world.shop.now()))
        );
    }
    assert_eq!(
        decisions(&world, &held).await,
        json!([["audit", "denied", "too dear"], ["treasury", "noted", "agreed by phone"]])
    );
    assert_eq!(shown(&world, &held).await["detail"], "denied by audit: too dear");
}

#[tokio::test]
async fn a_payment_that_fails_after_its_approval_says_why() {
    let (world, _services) = two_operators().await;
    let held = world.pay("900 USD").await;
    world.decide(&held, "approve").await;
    let failed = world.settled(&held).await;
    let why = format!(
        "the balance is too low: the account has 100.00 USD, and this takes 900.00 USD; the \
         service's host adds the rest with `ack ledger deposit {} \"800.00 USD\" --reference NAME`",
        world.buyer.did()
    );
    assert_eq!(
        ["state", "code", "reason", "detail"].map(|name| text(&failed[name])),
        ["failed", "insufficient_funds", &why, &why]
    );
}
