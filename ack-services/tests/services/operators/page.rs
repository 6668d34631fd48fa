use std::time::Duration;

use ack_axum::async_trait;
use ack_services::rail::{Outcome, Rail, Transfer};
use ack_services::{Error, ErrorKind, Operator};
use serde_json::json;

use super::{COLLEAGUE_KEY, Tab, api, listed, location, page_of, shown, two_operators};
use crate::support::world::{OPERATOR_KEY, World, text};
use crate::support::{eventually, money};

#[tokio::test]
async fn a_refund_needs_a_confirmation_of_the_sum_that_goes_back() {
    let (world, _services) = World::running().await;
    let order = world.order("5 USD").await;
    let (paid, tab) = (world.outcome(&order).await, Tab::log_in(&world).await);
    let (status, page) = tab.decide(&world, &paid, "action=refund&note=Wrong+report").await;
    assert_eq!((status, &shown(&world, &paid).await["state"]), (200, &json!("paid")));
    for words in ["Refund 5.00 USD", world.buyer.did().as_str(), "Wrong report</textarea>"] {
        assert!(page.contains(words), "{words}: {page}");
    }

    let part = json!({"key": "one", "amount": "2 USD"});
    world.call(&world.shop, &format!("/payments/{}/refunds", text(&paid["id"])), &part).await;
    world.settled(&paid).await;
    let (status, page) = tab.decide(&world, &paid, "action=refund&confirmed=5.00+USD").await;
    assert!(status == 200 && page.contains("Refund 3.00 USD"), "{page}");
    for _ in 0..2 {
        assert_eq!(tab.decide(&world, &paid, "action=refund&confirmed=3.00+USD").await.0, 303);
        assert_eq!(world.outcome(&order).await["state"], "refunded");
    }
    assert_eq!(world.balance(world.buyer.did()).await, "100.00 USD");
}

struct SilentRail;

#[async_trait]
impl Rail for SilentRail {
    fn name(&self) -> &str {
        "silent"
    }

    async fn currencies(&self, _: &Transfer) -> Result<Vec<String>, Error> {
        Ok(vec!["USD".into()])
    }

    async fn execute(&self, _: &Transfer) -> Result<Outcome, Error> {
        Err(Error::new(ErrorKind::Unavailable, "no answer"))
    }
}

#[tokio::test]
async fn a_write_off_needs_a_confirmation_too() {
    let (world, operator) = (World::new().await, Operator::new("treasury", OPERATOR_KEY));
    let service = world.build(|service| service.rail(SilentRail).operator(operator)).await;
    world.publish(service.router().merge(service.operator_router()));
    let (stuck, tab) =
        (world.place_order(&world.order("5 USD").await).await, Tab::log_in(&world).await);
    eventually("the exception", async || listed(&world, "list=exceptions").await.pop()).await;
    let (status, page) = tab.decide(&world, &stuck, "action=write-off").await;
    assert!(
        status == 200
            && page.contains("Write off 5.00 USD")
            && page.contains(world.buyer.did().as_str())
    );
    assert_eq!(shown(&world, &stuck).await["state"], "pending");
    for _ in 0..2 {
        assert_eq!(tab.decide(&world, &stuck, "action=write-off&confirmed=5.00+USD").await.0, 303);
        assert_eq!(shown(&world, &stuck).await["state"], "failed");
    }
}

#[tokio::test]
async fn a_late_decision_is_told_who_was_first_and_keeps_its_note() {
    let (world, _services) = two_operators().await;
    let (held, tab) = (world.pay("11 USD").await, Tab::log_in(&world).await);
    let colleague = Tab::log_in_with(&world, "", &format!("name=audit&key={COLLEAGUE_KEY}")).await;
    for _ in 0..2 {
        assert_eq!(colleague.decide(&world, &held, "action=approve").await.0, 303);
    }
    let (status, page) = tab.decide(&world, &held, "action=deny&note=Looks+wrong").await;
    let alert = page.split_once(r#"role="alert""#).unwrap().1.split_once("</div>").unwrap().0;
    assert_eq!(status, 409);
    for words in
        [&format!("approved by audit at {}", world.shop.now()), &page_of(&held), "Looks wrong"]
    {
        assert!(alert.contains(words), "{words}: {alert}");
    }
}

#[tokio::test]
async fn the_page_gives_the_present_reason_and_no_green_to_a_failed_refund() {
    let (world, _services) = World::running().await;
    let (short, paid) = (world.pay("900 USD").await, world.pay("1 USD").await);
    world.ledger.withdraw("payout", world.shop.did(), &money("1 USD")).await.unwrap();
    for (payment, action) in [(&short, "approve"), (&paid, "refund"), (&paid, "dismiss")] {
        assert_eq!(world.decide(payment, action).await.0, 200);
        world.settled(payment).await;
    }
    let tab = Tab::log_in(&world).await;
    let list = tab.view(&world, "/operator?list=all").await.unwrap();
    assert!(list.contains(">the balance is too low") && !list.contains("above"), "{list}");
    for page in [list, tab.view(&world, &page_of(&paid)).await.unwrap()] {
        assert!(
            page.contains(r#"state failed">refund failed"#) && !page.contains("state paid"),
            "{page}"
        );
    }
}

#[tokio::test]
async fn holds_are_counted_and_show_their_expiry_and_notes_are_whole() {
    let (world, _services) = World::running().await;
    let [held, _] = [world.pay("11 USD").await, world.pay("12 USD").await];
    let tab = Tab::log_in(&world).await;
    world.clock.advance(Duration::from_secs(1));
    for path in ["/operator", "/operator?list=all", &page_of(&held)] {
        let page = tab.view(&world, path).await.unwrap();
        assert!(page.contains("<title>(2) ") && page.contains("Expires in 14 min"), "{page}");
    }
    let (status, page) =
        tab.decide(&world, &held, &format!("action=deny&note={}", "x".repeat(1001))).await;
    assert!(status == 400 && page.contains(&format!("{}</textarea>", "x".repeat(1001))));
    let note = format!("{}%0D%0Ay", "x".repeat(998));
    assert_eq!(tab.decide(&world, &held, &format!("action=deny&note={note}")).await.0, 303);
    let page = tab.view(&world, &page_of(&held)).await.unwrap();
    assert!(page.contains(&format!(">{}\ny<", "x".repeat(998))));
}

#[tokio::test]
async fn a_wrong_address_leads_on() {
    let (world, _services) = World::running().await;
    let tab = Tab::log_in(&world).await;
    for (path, to) in [
        ("/operator/", "/operator"),
        ("/operator/totals/?to=2027-01", "/operator/totals?to=2027-01"),
    ] {
        assert_eq!(location(&tab.get(&world, path).await), to);
    }
    assert_eq!(api(&world, "/nothing").await.0, 404);
    for (path, status) in [
        ("/operator/nothing", 404),
        ("/operator/payments/nothing", 404),
        ("/operator?list=nothing", 400),
        ("/operator?from=yesterday", 400),
        ("/operator/totals?from=1999-01-01", 400),
    ] {
        let response = tab.get(&world, path).await;
        assert_eq!(response.status(), status, "{path}");
        let page = response.text().await.unwrap();
        assert!(page.contains(r#"role="alert""#) && page.contains("<nav"), "{page}");
    }
}

#[tokio::test]
async fn strangers_words_stay_text() {
    let (world, _services) = World::running().await;
    let words = "<i>\u{202e}\0\"'&";
    let request =
        world.request(world.option("11 USD")).with_description(words).with_reference(words);
    let held = world.outcome(&world.order_for(&request).await).await;
    let tab = Tab::log_in(&world).await;
    world.operate(&format!("/{}/deny", text(&held["id"])), &json!({"note": words})).await;
    for (path, count) in
        [("/operator?list=all", 3), (&page_of(&held), 4), ("/operator?q=%22%3E%3Ci%3E", 1)]
    {
        let page = tab.view(&world, path).await.unwrap();
        assert_eq!(page.matches("&lt;i&gt;").count(), count, "{page}");
        assert!(!page.contains("<i>") && !page.contains('\u{202e}'));
    }
}
