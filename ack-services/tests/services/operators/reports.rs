//! Totals, accounts and the export.

use std::time::Duration;

use serde_json::{Value, json};

use super::lists::today;
use super::{Tab, api};
use crate::support::world::{OPERATOR_KEY, World, read, text};
use crate::support::{did, http, money, usd};

#[tokio::test(flavor = "multi_thread")]
async fn totals_count_what_was_paid_and_refunded_by_day_and_currency() {
    let (world, _services) = World::running().await;
    let (first_day, paid) = (today(&world), world.pay("3 USD").await);
    world.decide(&world.pay("11 USD").await, "deny").await;
    world.clock.advance(Duration::from_secs(86_400));
    world.decide(&paid, "refund").await;
    world.settled(&paid).await;
    // Payers do not share a lock, and their payments meet in one total.
    let pay = async |n: u32| {
        let (payer, order) = (world.stranger(), world.order("1.25 USD").await);
        world.ledger.deposit(&n.to_string(), payer.did(), &money("2 USD")).await.unwrap();
        world.settled(&world.call(&payer, "/payments", &order).await.1).await
    };
    futures_util::future::join_all((0..8).map(pay)).await;

    let day = |day: &str, payments, paid, refunded| json!({"day": day, "currency": "USD", "payments": payments, "paid": usd(paid), "refunded": usd(refunded)});
    let (_, totals) = api(&world, "/totals").await;
    assert_eq!(
        totals["days"],
        json!([day(&today(&world), 8, 1000, 0), day(&first_day, 1, 300, 300)])
    );
    let (_, totals) = api(&world, &format!("/totals?from={first_day}&to={first_day}")).await;
    assert_eq!(totals["days"], json!([day(&first_day, 1, 300, 300)]));

    let page = Tab::log_in(&world).await.view(&world, "/operator/totals").await.unwrap();
    for markup in
        [r#"y="0" width="8" height="100""#, r#"y="70" width="8" height="30""#, "<td>13.00 USD</td>"]
    {
        assert!(page.contains(markup), "{markup}: {page}");
    }
}

#[tokio::test]
async fn accounts_are_listed_in_pages_and_found_by_owner() {
    let (world, _services) = World::running().await;
    for n in 10..65 {
        let name = format!("agent{n}");
        world.ledger.deposit(&name, &did(&name), &money("2 USD")).await.unwrap();
    }
    let page =
        async |query: &str| api(&world, &format!("/accounts?{query}")).await.1["rails"][0].clone();
    let first = page("").await;
    assert_eq!(
        first["accounts"][0],
        json!({"owner": world.buyer.did(), "balances": [usd(10_000)]})
    );
    let second = page(&format!("from={}", text(&first["next"]))).await;
    let count = |page: &Value| page["accounts"].as_array().map_or(0, Vec::len);
    assert_eq!((count(&first), count(&second), &second["next"]), (50, 6, &Value::Null));
    for (search, found) in
        [("Agent12.example", 1), ("did:web:agent2", 10), ("nobody", 0), ("%00", 0)]
    {
        assert_eq!(count(&page(&format!("q={search}")).await), found, "{search}");
    }
}

#[tokio::test]
async fn the_export_follows_the_filters_and_a_peers_text_is_no_formula() {
    let (world, _services) = World::running().await;
    world.pay("11 USD").await;
    let request = world.request(world.option("0.05 USD")).with_description("=1+1, \"now\"");
    world.outcome(&world.order_for(&request).await).await;
    let export = http().get(world.url("/operator/api/export?state=paid")).bearer_auth(OPERATOR_KEY);
    let export = export.send().await.unwrap();
    assert_eq!(export.headers()["content-disposition"], "attachment; filename=\"payments.csv\"");
    let csv = export.text().await.unwrap();
    assert!(csv.lines().count() == 2 && csv.contains(",paid,0.05,,USD,"), "{csv}");
    assert!(csv.contains(r#","'=1+1, ""now""","#), "{csv}");

    let (_, rows) = api(&world, "/export?format=json").await;
    assert_eq!([&rows[0]["description"], &rows[1]["detail"]], ["=1+1, \"now\"", "above 10.00 USD"]);
    assert_eq!(api(&world, "/export?format=json&state=failed").await.1, json!([]));
    assert_eq!(api(&world, "/export?format=xls").await.0, 400);
    for route in ["export", "totals", "accounts"] {
        assert_eq!(read(http().get(world.url(&format!("/operator/api/{route}")))).await.0, 401);
    }
}
