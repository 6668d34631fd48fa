//! Payers whom the service does not trust, or no longer does.

use ack_axum::client::{Budget, Client, ClientErrorKind};
use ack_services::identity::revoke_credential;
use serde_json::{Value, json};

use crate::identity::enrol;
use crate::support::world::{CACHE, World, read, settings, text};

async fn start(world: &World, payers: Value) {
    let mut settings = settings();
    settings["payments"]["payers"] = payers;
    world.start(settings).await;
}

#[tokio::test]
async fn a_client_believes_the_refusal_and_keeps_its_budget() {
    let world = World::new().await;
    let client =
        Client::builder(&world.buyer).wallet(&world.origin, Budget::per_day("1 USD").unwrap());
    let client = client.build().unwrap();
    let invoice = || world.request(world.option("1 USD")).with_reference("INV-7");
    for payers in [json!({"dids": [world.shop.did()]}), json!({"issuers": [world.service.did()]})] {
        start(&world, payers).await;
        let error = client.pay_invoice(&invoice()).await.unwrap_err();
        assert_eq!(error.kind(), ClientErrorKind::NotPaid, "{error}");
    }
    start(&world, json!("any")).await;
    client.pay_invoice(&invoice()).await.unwrap();
}

#[tokio::test]
async fn a_revoked_payer_learns_what_it_was_charged_and_begins_nothing() {
    let world = World::new().await;
    let owner = world.stranger();
    start(&world, json!({"issuers": [world.service.did()]})).await;
    let credential = enrol(&world, &owner, &world.buyer).await;
    world.buyer.set_credential(credential.clone()).unwrap();
    let request = world.request(world.option("1 USD"));
    let order = world.order_for(&request).await;
    let paid = world.outcome(&order).await;
    revoke_credential(&owner, &credential).await.unwrap();
    world.clock.advance(CACHE);

    let signed_anew = world.order_for(&request.with_description("again")).await;
    for order in [&order, &signed_anew] {
        assert_eq!(world.call(&world.buyer, "/payments", order).await, (200, paid.clone()));
    }
    let (status, problem) =
        world.call(&world.buyer, "/payments", &world.order("1 USD").await).await;
    assert_eq!(
        (status, text(&problem["code"]), &problem["charged"]),
        (403, "credential_revoked", &json!(false))
    );
    assert_eq!(world.balance(world.buyer.did()).await, "99.00 USD");
}

#[tokio::test]
async fn a_stranger_proves_its_did_and_has_no_quote_checked() {
    let world = World::new().await;
    start(&world, json!({"dids": [world.shop.did()]})).await;
    let order = json!({"paymentRequestToken": "nonsense", "paymentOptionId": "one"});
    assert_eq!(world.call(&world.buyer, "/payments", &order).await.1["code"], "not_trusted");
    let changed = world.signed(&world.buyer, &world.origin, "/payments", &order).await.body("{}");
    let (status, problem) = read(changed).await;
    assert_eq!((status, &problem["charged"]), (401, &Value::Null), "{problem}");
}
