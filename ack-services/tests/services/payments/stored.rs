//! What the first release stored.

use ack_axum::proto::{Algorithm, PaymentRequest, PrivateKey, Timestamp};
use serde_json::json;

use crate::support::world::{World, post};

#[tokio::test]
async fn payments_of_the_first_release_are_found_again_and_go_on() {
    let (mut world, _services) = World::running().await;
    world.clock.advance(Timestamp::from_unix(4_000_000_060).since(world.shop.now()));
    let party = |byte| {
        let key = PrivateKey::from_bytes(Algorithm::EdDsa, &[byte; 32]).unwrap();
        world.agent(key).build().unwrap()
    };
    (world.buyer, world.shop) = (party(1), party(2));
    let clear =
        "DELETE FROM rail_decisions; DELETE FROM ledger_accounts; DELETE FROM ledger_entries";
    let rows = include_str!("version-1.sql").replace("SERVICE", world.service.did().as_str());
    world.place.run(&format!("{clear};\n{rows}")).await;

    let request = |id, amount| PaymentRequest::new(id, [world.option(amount)]).unwrap();
    let paid = world.order_for(&request("paid", "1 USD")).await;
    let held = world.order_for(&request("held", "10 EUR")).await;
    let payment = world.outcome(&paid).await;
    assert_eq!(payment["id"], "07250856-21d0-4942-9ba4-122cd35f12ab");
    world.decide(&world.outcome(&held).await, "approve").await;
    world.verify(&world.outcome(&held).await["receipt"]).await.unwrap();

    world.decide(&payment, "refund").await;
    assert_eq!(world.outcome(&paid).await["state"], "refunded");
    let question = json!({"receipt": payment["receipt"]});
    assert_eq!(post(&world.url("/receipts/verify"), &question).await.1["code"], "receipt_revoked");
    assert_eq!(world.balance(world.buyer.did()).await, "39.16 USD");
}
