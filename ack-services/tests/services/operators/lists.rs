use std::time::Duration;

use ack_axum::proto::PaymentOption;
use serde_json::{Value, json};

use super::{api, listed};
use crate::support::world::{World, text};
use crate::support::{eventually, money};

const DAY: Duration = Duration::from_secs(86_400);

pub(super) fn today(world: &World) -> String {
    world.shop.now().to_string()[..10].to_owned()
}

#[tokio::test]
async fn a_payment_is_found_by_its_id_party_reference_or_amount_however_they_are_typed() {
    let (world, _services) = World::running().await;
    let other = world.pay("1 USD").await;
    let option =
        PaymentOption::new("one", money("2.50 USD"), "did:web:Weather.example.com%3A8443").unwrap();
    let request = world.request(option).with_reference("INV 007");
    let id = world.outcome(&world.order_for(&request).await).await["id"].clone();
    for search in [
        text(&id),
        &text(&id).to_uppercase(),
        &text(&id)[..8],
        request.id(),
        "did:web:weather.example.com%253A8443",
        "https://weather.example.com:8443/",
        "weather",
        "+inv++007+",
        "2.5",
        "02.500+usd",
        "USD+2.50",
    ] {
        assert_eq!(
            listed(&world, &format!("q={search}")).await,
            std::slice::from_ref(&id),
            "{search}"
        );
    }
    assert_eq!(
        listed(&world, &format!("q={}", world.buyer.did())).await,
        [id, other["id"].clone()]
    );
    for search in ["25", "2.50+EUR", "INV", "%25", "%00", "'+OR+1=1"] {
        assert_eq!(listed(&world, &format!("q={search}")).await, [] as [Value; 0], "{search}");
    }
}

#[tokio::test]
async fn filters_by_state_and_date_combine_with_a_search() {
    let (world, _services) = World::running().await;
    let (first_day, paid, denied) =
        (today(&world), world.pay("1 USD").await, world.pay("11 USD").await);
    world.decide(&denied, "deny").await;
    world.clock.advance(DAY);
    let dawn = world.shop.now();
    let (second_day, later, held) =
        (today(&world), world.pay("1 USD").await, world.pay("11 USD").await);
    let request = world.request(world.option("2 USD")).with_service_callback("ftp://shop.example");
    let troubled = world.outcome(&world.order_for(&request).await).await;
    eventually("the exception", async || listed(&world, "list=exceptions").await.pop()).await;
    for (query, payments) in [
        ("q=&state=&from=&to=".to_owned(), vec![&held]),
        ("state=Paid".into(), vec![&troubled, &later, &paid]),
        ("state=pending".into(), vec![]),
        ("state=denied&q=11".into(), vec![&denied]),
        ("list=held&q=11".into(), vec![&held]),
        ("list=held&state=paid".into(), vec![]),
        ("list=exceptions&q=2&state=paid".into(), vec![&troubled]),
        ("list=exceptions&q=1".into(), vec![]),
        (format!("to={first_day}"), vec![&denied, &paid]),
        (format!("from={second_day}&to={second_day}&q=1+USD"), vec![&later]),
        (format!("to={dawn}&before={}", text(&held["id"])), vec![&denied, &paid]),
    ] {
        let ids: Vec<_> = payments.iter().map(|payment| payment["id"].clone()).collect();
        assert_eq!(listed(&world, &query).await, ids, "{query}");
    }
    for (query, cause) in [
        ("state=lost", "a state is one of"),
        ("from=31.01.2027", "from: "),
        (&format!("from={second_day}&to={first_day}"), "comes after"),
    ] {
        let (status, problem) = api(&world, &format!("/payments?{query}")).await;
        assert!(status == 400 && text(&problem["detail"]).contains(cause), "{problem}");
    }
}

#[tokio::test]
async fn pages_and_the_export_hold_each_payment_once() {
    let (world, services) = World::running().await;
    let first = world.pay("1 USD").await;
    services.shut_down().await;
    world.copy(&first, 520).await;
    world.start(crate::support::world::settings()).await;
    let (mut ids, mut before) = (Vec::new(), json!(""));
    while let Some(id) = before.as_str() {
        let (_, page) = api(&world, &format!("/payments?q=1+USD&before={id}")).await;
        ids.extend(
            page["payments"].as_array().unwrap().iter().map(|payment| payment["id"].clone()),
        );
        before = page["next"].clone();
    }
    let distinct: std::collections::BTreeSet<_> = ids.iter().map(text).collect();
    assert_eq!((distinct.len(), ids.len(), ids.last()), (521, 521, Some(&first["id"])));
    let (_, exported) = api(&world, "/export?format=json").await;
    assert!(exported.as_array().unwrap().iter().map(|row| &row["id"]).eq(&ids));
    assert_eq!(api(&world, "/totals").await.1["days"][0]["payments"], 521);
}
