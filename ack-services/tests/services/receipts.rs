use ack_axum::proto::NewReceipt;
use ack_axum::{Agent, Code};
use serde_json::{Value, json};

use crate::support::world::{CACHE, World, post, settings, text};

/// The call of the SDK's demo.
pub(crate) async fn claim(
    world: &World,
    signer: &Agent,
    order: &Value,
    payer: &Agent,
    metadata: Value,
) -> (u16, Value) {
    let mut claims = order.clone();
    (claims["payerDid"], claims["metadata"]) = (json!(payer.did()), metadata);
    post(&world.url("/receipts"), &json!({"payload": signer.sign_jwt(claims).await.unwrap()})).await
}

#[tokio::test(flavor = "multi_thread")]
async fn one_settlement_backs_one_receipt() {
    let world = World::new().await;
    let (witness, buyer) = (world.stranger(), &world.buyer);
    world.start(json!({"receipts": {"payment_services": [witness.did()]}})).await;
    let (order, event) = (world.order("1 USD").await, json!({"eventId": "evt_1"}));
    let ask = || claim(&world, &witness, &order, buyer, event.clone());
    let (first, second, third) = tokio::join!(ask(), ask(), ask());
    assert!(first.0 == 200 && first == second && first == third);
    world.verify(&first.1["receipt"]).await.unwrap();
    assert_eq!(first.1["details"]["credentialSubject"]["id"], buyer.did().as_str());

    assert_eq!(
        claim(&world, &witness, &world.order("1 USD").await, buyer, event.clone()).await.0,
        409
    );
    assert_eq!(claim(&world, &witness, &order, &world.shop, event).await.0, 409);
    assert_eq!(claim(&world, &witness, &order, buyer, json!({"txHash": "0xAB"})).await.0, 200);
    for hash in ["0xab", "0XAB", "ab", "AB"] {
        let metadata = json!({"txHash": hash});
        assert_eq!(claim(&world, &witness, &order, &world.shop, metadata).await.0, 409, "{hash}");
    }
    let mut settled = order.clone();
    settled["payerDid"] = json!(world.shop.did());
    (settled["network"], settled["settlement"]) = (json!("ledger"), json!("evt_1"));
    assert_eq!(world.call(&witness, "/receipts/settled", &settled).await.0, 409);
}

#[tokio::test]
async fn nobody_gets_a_receipt_on_their_own_word() {
    let world = World::new().await;
    let (witness, buyer) = (world.stranger(), &world.buyer);
    world.start(json!({"receipts": {"payment_services": [witness.did()]}, "ledger": {}})).await;
    let (order, event) = (world.order("1 USD").await, json!({"eventId": "evt_1"}));
    let invoice = world.request(world.option("1 USD")).with_reference("INV-7");
    let elsewhere =
        world.request(world.option("1 USD").with_receipt_service("did:web:other.example"));
    let long = world.request(world.option("1 USD")).with_description("x".repeat(6200));
    for (signer, order, metadata, code) in [
        (&witness, world.order_for(&long).await, event.clone(), "invalid_quote"),
        (buyer, order.clone(), event.clone(), "unsupported_option"),
        (buyer, world.order_for(&invoice).await, event.clone(), "invalid_quote"),
        (&world.shop, order.clone(), event.clone(), "not_trusted"),
        (&witness, order.clone(), json!({}), "invalid_request"),
        (
            &witness,
            order.clone(),
            json!({"eventId": "evt_1", "network": "stripe"}),
            "unknown_option",
        ),
        (&witness, world.order_for(&elsewhere).await, event.clone(), "unsupported_option"),
        (&witness, json!({"paymentRequestToken": "a.b.c"}), event, "invalid_quote"),
    ] {
        assert_eq!(claim(&world, signer, &order, buyer, metadata).await.1["code"], code);
    }
    for path in ["/receipts/settled", "/receipts/refunded"] {
        assert_eq!(world.call(buyer, path, &order).await.0, 403);
    }
}

#[tokio::test]
async fn a_receipt_service_elsewhere_issues_validates_and_revokes() {
    let world = World::new().await;
    let notary = World::with_clock(world.clock.clone()).await;
    let mut settings = settings();
    settings.as_object_mut().unwrap().remove("receipts");
    settings["payments"]["receipt_services"] = json!([notary.service.did()]);
    world.start(settings).await;
    let order = world.order("1 USD").await;
    assert_eq!(world.place_order(&order).await["state"], "pending");
    notary.start(json!({"receipts": {"payment_services": [world.service.did()]}})).await;
    let payment = world.outcome(&order).await;
    let receipt = notary.verify(&payment["receipt"]).await.unwrap();

    let validate = async |receipt: &str| {
        post(&notary.url("/receipts/verify"), &json!({"receipt": receipt})).await.1
    };
    assert_eq!(validate(receipt.token().as_str()).await, json!({"valid": true}));
    let copy =
        NewReceipt::new(receipt.quote().token(), "one", receipt.payer()).id(receipt.id().unwrap());
    for other in [world.buyer.issue_receipt(&copy).await.unwrap().as_str(), "nonsense"] {
        assert_eq!(validate(other).await["code"], "receipt_invalid");
    }
    world.decide(&payment, "refund").await;
    assert_eq!(world.outcome(&order).await["state"], "refunded");
    assert_eq!(validate(text(&payment["receipt"])).await["code"], "receipt_revoked");
    notary.clock.advance(CACHE);
    assert_eq!(notary.verify(&payment["receipt"]).await.unwrap_err().code(), Code::ReceiptRevoked);
}

#[tokio::test]
async fn only_its_witness_refunds_a_settlement_and_no_receipt_follows() {
    let world = World::new().await;
    let (witness, other) = (world.stranger(), world.stranger());
    world.start(json!({"receipts": {"payment_services": [witness.did(), other.did()]}})).await;
    let settlement = async |name: &str| {
        let mut paid = world.order("1 USD").await;
        paid["payerDid"] = json!(world.buyer.did());
        (paid["network"], paid["settlement"]) = (json!("ledger"), json!(name));
        paid
    };
    let paid = settlement("a").await;
    let receipt = world.call(&witness, "/receipts/settled", &paid).await.1["receipt"].take();
    assert_eq!(world.call(&other, "/receipts/refunded", &paid).await.0, 409);
    world.verify(&receipt).await.unwrap();

    // The refund of the second overtakes its receipt.
    for paid in [paid, settlement("b").await] {
        assert_eq!(world.call(&witness, "/receipts/refunded", &paid).await.0, 200);
        let (status, problem) = world.call(&witness, "/receipts/settled", &paid).await;
        assert!(status == 409 && text(&problem["detail"]).contains("refunded"), "{problem}");
    }
}
