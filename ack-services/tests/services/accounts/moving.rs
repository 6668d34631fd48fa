//! An account gets a new DID.

use ack_services::rail::{Outcome, Rail, Transfer};
use serde_json::json;

use super::{buy, refused};
use crate::support::world::{World, text};
use crate::support::{did, money};

#[tokio::test]
async fn money_follows_an_account_and_its_old_did_moves_none() {
    let (world, _services) = World::running().await;
    let (ledger, buyer, shop) = (&world.ledger, world.buyer.did(), world.shop.did());
    let (paid, held) = (world.pay("2 USD").await, world.pay("11 USD").await);
    ledger.move_account("a", shop, &did("shop")).await.unwrap();
    assert_eq!(buy(&world).await, "paid");
    for _ in 0..2 {
        ledger.move_account("b", buyer, &did("buyer")).await.unwrap();
    }
    assert_eq!(buy(&world).await, "account_moved");
    assert_eq!(world.decide(&held, "approve").await.0, 409);
    let refund = format!("/payments/{}/refund", text(&paid["id"]));
    assert_eq!(world.call(&world.shop, &refund, &json!({})).await.1["code"], "account_moved");

    world.decide(&paid, "refund").await;
    assert_eq!(world.settled(&paid).await["state"], "refunded");
    ledger.deposit("late", buyer, &money("5 USD")).await.unwrap();
    refused(ledger.withdraw("out", buyer, &money("1 USD")).await, "too low");
    assert_eq!(world.balance(&did("buyer")).await, "104.00 USD");
    assert_eq!(world.balance(&did("shop")).await, "1.00 USD");
    let to_itself = Transfer::new("self", did("buyer"), buyer.as_str(), money("900 USD"));
    assert!(matches!(ledger.execute(&to_itself).await.unwrap(), Outcome::Declined(_)));
}

#[tokio::test]
async fn a_move_leads_to_one_account_and_can_be_taken_back() {
    let (world, _services) = World::running().await;
    let (ledger, first, second, third) = (&world.ledger, world.buyer.did(), did("b"), did("c"));
    refused(ledger.move_account("a", &second, &third).await, "has no account");
    refused(ledger.move_account("a", first, first).await, "another DID");
    ledger.move_account("a", first, &second).await.unwrap();
    refused(ledger.move_account("b", first, &third).await, "has moved to");
    refused(ledger.move_account("a", &second, &third).await, "another move");
    ledger.move_account("b", &second, &third).await.unwrap();
    assert_eq!(ledger.moved_to(first).await.unwrap().as_ref(), Some(&third));
    ledger.deposit("other", &did("d"), &money("1 USD")).await.unwrap();
    refused(ledger.move_account("c", &did("d"), &second).await, "has moved to");

    ledger.move_account("c", &third, first).await.unwrap();
    assert_eq!(buy(&world).await, "paid");
    assert_eq!(world.balance(first).await, "99.00 USD");
}
