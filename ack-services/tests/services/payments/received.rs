//! What a payee sees of the payments that it received.

use std::time::Duration;

use ack_axum::Agent;
use ack_axum::proto::PaymentOption;
use serde_json::{Value, json};

use crate::support::world::{World, read, text};
use crate::support::{http, money, usd};

async fn received(world: &World, payee: &Agent, query: &str) -> (Vec<Value>, Value) {
    let (status, page) =
        world.call(payee, &format!("/payments/received?{query}"), &Value::Null).await;
    assert_eq!(status, 200, "{page}");
    let ids = page["payments"].as_array().unwrap().iter().map(|payment| payment["id"].clone());
    (ids.collect(), page["next"].clone())
}

#[tokio::test]
async fn a_payee_lists_what_it_was_paid_by_page_and_date() {
    let (world, _services) = World::running().await;
    let first = world.pay("1 USD").await["id"].clone();
    world.clock.advance(Duration::from_secs(86_400));
    let between = world.shop.now();
    let (second, held) = (world.pay("2 USD").await["id"].clone(), world.pay("11 USD").await);
    let shop = &world.shop;
    assert_eq!(received(&world, shop, "limit=1").await, (vec![second.clone()], second.clone()));
    let rest = format!("limit=1&before={}", text(&second));
    assert_eq!(received(&world, shop, &rest).await, (vec![first.clone()], Value::Null));
    assert_eq!(received(&world, shop, &format!("to={between}")).await.0, [first]);
    assert_eq!(
        received(&world, shop, &format!("from={between}")).await.0,
        std::slice::from_ref(&second)
    );

    let show = async |caller, id| {
        world.call(caller, &format!("/payments/received/{}", text(id)), &Value::Null).await
    };
    let (_, payment) = show(shop, &second).await;
    assert_eq!(
        ["payer", "amount", "refunded", "settlement", "receipt", "charge"]
            .map(|name| payment[name].clone()),
        [json!(world.buyer.did()), usd(200), usd(0), second.clone(), Value::Null, Value::Null]
    );
    assert_eq!(show(shop, &held["id"]).await.0, 404);
    assert_eq!(show(&world.buyer, &second).await.0, 404);
    assert!(received(&world, &world.buyer, "").await.0.is_empty());
    assert_eq!(read(http().get(world.url("/payments/received"))).await.0, 401);
    for query in ["limit=0", "limit=501", "from=soon"] {
        assert_eq!(
            world.call(shop, &format!("/payments/received?{query}"), &Value::Null).await.0,
            400
        );
    }
}

#[tokio::test]
async fn who_wrote_the_request_sees_the_payment_but_cannot_take_it_back() {
    let (world, _services) = World::running().await;
    let treasury = world.stranger();
    let option = PaymentOption::new("one", money("1 USD"), treasury.did().as_str()).unwrap();
    let mut ids = Vec::new();
    for writer in [&world.buyer, &world.shop] {
        let token = writer.issue_quote(&world.request(option.clone())).await.unwrap();
        let paid =
            world.outcome(&json!({"paymentRequestToken": token, "paymentOptionId": "one"})).await;
        for route in ["refund", "refunds"] {
            let path = format!("/payments/{}/{route}", text(&paid["id"]));
            assert_eq!(world.call(writer, &path, &json!({"key": "one"})).await.0, 404);
        }
        ids.insert(0, paid["id"].clone());
    }
    assert_eq!(received(&world, &treasury, "").await.0, ids);
    assert_eq!(received(&world, &world.shop, "").await.0, ids[..1]);
    assert!(received(&world, &world.buyer, "").await.0.is_empty());
    assert_eq!(world.balance(treasury.did()).await, "2.00 USD");
}
