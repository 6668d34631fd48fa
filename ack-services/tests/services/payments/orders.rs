use std::time::Duration;

use ack_axum::proto::{PaymentOption, PaymentRequest};
use serde_json::{Value, json};

use crate::support::world::{World, post, settings, text};
use crate::support::{did, money};

#[tokio::test]
async fn an_order_is_charged_once_however_often_and_late_it_is_sent() {
    let (world, _services) = World::running().await;
    let order = world.order("2.50 USD").await;
    let payment = world.outcome(&order).await;
    let receipt = world.verify(&payment["receipt"]).await.unwrap();
    assert_eq!(
        (receipt.payer(), receipt.option().amount()),
        (world.buyer.did(), &money("2.50 USD"))
    );
    assert_eq!(receipt.metadata()["paymentId"], payment["id"]);

    world.clock.advance(Duration::from_secs(3600));
    assert_eq!(world.call(&world.buyer, "/payments", &order).await, (200, payment.clone()));
    let path = format!("/payments/{}", text(&payment["id"]));
    assert_eq!(world.call(&world.buyer, &path, &Value::Null).await, (200, payment));
    assert_eq!(world.call(&world.shop, &path, &Value::Null).await.0, 404);
    assert_eq!(world.balance(world.buyer.did()).await, "97.50 USD");
    assert_eq!(world.balance(world.shop.did()).await, "2.50 USD");
    assert_eq!(world.service.document().service("PaymentService"), Some(&*world.origin));
}

#[tokio::test]
async fn a_payment_is_named_by_payer_issuer_and_request_id() {
    let (world, _services) = World::running().await;
    let request = |amount| PaymentRequest::new("one-id", [world.option(amount)]).unwrap();
    let first = world.outcome(&world.order_for(&request("1 USD")).await).await;
    let signed_anew = world.order_for(&request("1 USD").with_description("again")).await;
    assert_eq!(world.outcome(&signed_anew).await, first);

    let elsewhere = PaymentOption::new("one", money("1 USD"), did("other").as_str()).unwrap();
    let elsewhere = PaymentRequest::new("one-id", [elsewhere]).unwrap();
    for other in [request("2 USD"), request("1 USD").with_reference("INV-2"), elsewhere] {
        let (status, problem) =
            world.call(&world.buyer, "/payments", &world.order_for(&other).await).await;
        assert_eq!((status, text(&problem["code"])), (409, "conflict"));
    }
    assert_eq!(world.balance(world.buyer.did()).await, "99.00 USD");

    let token = world.stranger().issue_quote(&request("1 USD")).await.unwrap();
    let by_another =
        world.outcome(&json!({"paymentRequestToken": token, "paymentOptionId": "one"})).await;
    assert_ne!(by_another["id"], first["id"]);
    let friend = world.stranger();
    world.ledger.deposit("friend", friend.did(), &money("1 USD")).await.unwrap();
    assert_ne!(world.call(&friend, "/payments", &signed_anew).await.1["id"], first["id"]);
}

#[tokio::test]
async fn a_bad_order_is_refused_with_its_cause_and_nothing_is_charged() {
    let (world, services) = World::running().await;
    let good = world.order("1 USD").await;
    let with = |name: &str, value: Value| {
        let mut order = good.clone();
        order[name] = value;
        order
    };
    let option = || world.option("1 USD");
    let order = async |option| world.order_for(&world.request(option)).await;
    let other = world.order("2 USD").await;
    let (body, signature) =
        (text(&good["paymentRequestToken"]), text(&other["paymentRequestToken"]));
    let forged =
        format!("{}.{}", body.rsplit_once('.').unwrap().0, signature.rsplit_once('.').unwrap().1);
    let expired = world.request(option()).with_expires_at(world.shop.now());
    let long = world.request(option()).with_description("x".repeat(6200));
    for (order, status, code) in [
        (with("paymentRequestToken", forged.into()), 422, "invalid_quote"),
        (with("paymentRequestToken", "nonsense".into()), 422, "invalid_quote"),
        (world.order_for(&long).await, 422, "invalid_quote"),
        (world.order_for(&expired).await, 422, "quote_expired"),
        (with("paymentOptionId", "two".into()), 422, "unknown_option"),
        (order(option().with_network("eip155:1")).await, 422, "unsupported_option"),
        (
            order(option().with_payment_service("https://other.example")).await,
            422,
            "unsupported_option",
        ),
        (
            order(option().with_receipt_service("did:web:other.example")).await,
            422,
            "unsupported_option",
        ),
        (world.order("1 EUR").await, 422, "unsupported_option"),
        (with("maxCharge", "0.99 USD".into()), 422, "charge_too_high"),
        (with("maxCharge", "5 EUR".into()), 422, "charge_too_high"),
        (with("max_charge", "0.99 USD".into()), 400, "invalid_request"),
        (with("paymentOptionId", "x".repeat(70_000).into()), 413, "invalid_request"),
    ] {
        let (got, problem) = world.call(&world.buyer, "/payments", &order).await;
        assert_eq!((got, text(&problem["code"])), (status, code), "{problem}");
    }
    assert_eq!(post(&world.url("/payments"), &good).await.0, 401);
    assert_eq!(world.operate("?list=all", &Value::Null).await.1["payments"], json!([]));

    for name in [world.service.did().to_string(), world.url("/"), world.url("/payments")] {
        let named =
            option().with_payment_service(name).with_receipt_service(world.url("/receipts"));
        assert_eq!(world.outcome(&order(named).await).await["state"], "paid");
    }
    services.shut_down().await;
    let mut settings = settings();
    settings["payments"]["payers"] = json!({"dids": [world.shop.did()]});
    world.start(settings).await;
    assert_eq!(world.call(&world.buyer, "/payments", &good).await.0, 403);
    assert_eq!(world.balance(world.buyer.did()).await, "97.00 USD");
}

#[tokio::test]
async fn a_failed_payment_stays_failed_and_a_new_token_tries_again() {
    let world = World::new().await;
    world.build(|service| service.rail(world.ledger.clone())).await;
    let request = world.request(world.option("150 USD"));
    let order = world.order_for(&request).await;
    let failed = world.outcome(&order).await;
    assert_eq!([&failed["state"], &failed["code"]], ["failed", "insufficient_funds"]);
    world.ledger.deposit("more", world.buyer.did(), &money("50 USD")).await.unwrap();
    assert_eq!(world.outcome(&order).await, failed);
    world.clock.advance(Duration::from_secs(1));
    assert_eq!(world.outcome(&world.order_for(&request).await).await["state"], "paid");
    assert_eq!(world.balance(world.buyer.did()).await, "0.00 USD");
}

#[tokio::test]
async fn a_conversion_is_charged_at_the_rate_that_was_quoted() {
    let world = World::new().await;
    let at = |rate: &str| {
        let mut settings = settings();
        settings["payments"]["rates"] = json!([rate]);
        settings
    };
    let services = world.start(at("100 EUR = 108.31 USD")).await;
    let order = world.order("10.01 EUR").await;
    let (_, preview) = world.call(&world.buyer, "/payments/preview", &order).await;
    assert_eq!(preview["charge"], json!({"amount": "1085", "decimals": 2, "currency": "USD"}));
    assert_eq!(preview["conversion"], json!({"rate": "100.00 EUR = 108.31 USD", "rounding": "up"}));
    assert_eq!(world.operate("?list=all", &Value::Null).await.1["payments"], json!([]));

    let held = world.outcome(&order).await;
    services.shut_down().await;
    world.start(at("100 EUR = 200 USD")).await;
    world.decide(&held, "approve").await;
    assert_eq!(world.outcome(&order).await["charge"], preview["charge"]);
    assert_eq!(world.balance(world.buyer.did()).await, "89.15 USD");
    assert_eq!(world.balance(world.shop.did()).await, "10.01 EUR");
}

#[tokio::test]
async fn an_order_that_was_answered_with_an_earlier_payment_ends_with_it() {
    let (world, _services) = World::running().await;
    let request = world.request(world.option("11 USD"));
    let held = world.outcome(&world.order_for(&request).await).await;
    let signed_anew = world.order_for(&request.with_description("again")).await;
    assert_eq!(world.outcome(&signed_anew).await, held);
    world.decide(&held, "deny").await;
    let after = world.outcome(&signed_anew).await;
    assert_eq!([&after["id"], &after["state"]], [&held["id"], &json!("denied")]);
}

#[tokio::test]
async fn the_longest_token_gives_a_receipt_that_the_seller_reads() {
    let (world, _services) = World::running().await;
    let request = world.request(world.option("1 USD")).with_description("x".repeat(5400));
    let order = world.order_for(&request).await;
    assert!(text(&order["paymentRequestToken"]).len() > 7700);
    world.verify(&world.outcome(&order).await["receipt"]).await.unwrap();
}

#[tokio::test]
async fn a_request_that_the_payer_wrote_is_rounded_up() {
    let (world, mut settings) = (World::new().await, settings());
    settings["payments"]["rates"] = json!(["100 EUR = 190 USD"]);
    settings["payments"]["rounding"] = json!("down");
    let _services = world.start(settings).await;
    for (writer, cents, rounding) in [(&world.shop, "1", "down"), (&world.buyer, "2", "up")] {
        let token = writer.issue_quote(&world.request(world.option("0.01 EUR"))).await.unwrap();
        let order = json!({"paymentRequestToken": token, "paymentOptionId": "one"});
        let paid = world.outcome(&order).await;
        assert_eq!([&paid["charge"]["amount"], &paid["conversion"]["rounding"]], [cents, rounding]);
    }
}

#[tokio::test]
async fn a_balance_that_is_too_small_is_passed_over() {
    let (world, mut settings) = (World::new().await, settings());
    settings["payments"]["rates"] = json!(["1 GBP = 1.20 EUR", "1 GBP = 1.30 USD"]);
    let _services = world.start(settings).await;
    for dust in ["0.01 EUR", "0.01 GBP"] {
        world.ledger.deposit(dust, world.buyer.did(), &money(dust)).await.unwrap();
    }
    assert_eq!(world.pay("1 GBP").await["state"], "paid");
    assert_eq!(world.balance(world.buyer.did()).await, "0.01 EUR, 0.01 GBP, 98.70 USD");
}
