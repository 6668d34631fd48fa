//! Statements, payouts, the report, and what operators refund.

use std::time::Duration;

use ack_services::account::PayoutState;
use serde_json::{Value, json};

use super::{account, enrolled, refused};
use crate::support::world::{World, settings, text};
use crate::support::{money, usd};

fn column(rows: &Value, name: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

#[tokio::test]
async fn a_statement_has_each_entry_of_its_period_between_two_balances() {
    let (world, services) = World::running().await;
    let ledger = services.ledger().unwrap().clone().operator("ann").unwrap();
    let (buyer, hour) = (world.buyer.did(), Duration::from_secs(3600));
    world.clock.advance(hour * 24 * 365 * 50);
    let from = world.service.now().to_string();
    ledger.deposit("wire/1", buyer, &money("5 USD")).await.unwrap();
    let paid = world.pay("11 USD").await;
    world.decide(&paid, "approve").await;
    world.settled(&paid).await;
    let path = format!("/{}/refunds", text(&paid["paymentRequestId"]));
    for _ in 0..2 {
        world.operate(&path, &json!({"key": "a", "amount": "0.40 USD", "note": "late"})).await;
    }
    assert_eq!(world.settled(&paid).await["refunded"], usd(40));
    world.clock.advance(hour);
    let to = world.service.now().to_string();
    ledger.withdraw("out", buyer, &money("1 USD")).await.unwrap();

    let full = json!(ledger.statement(buyer, &from, &to).await.unwrap());
    assert_eq!([&full["opening"], &full["closing"]], [&json!([usd(10_000)]), &json!([usd(9440)])]);
    let entries = &full["entries"];
    assert_eq!(column(entries, "kind"), json!(["deposit", "payment", "refund"]));
    assert_eq!(column(entries, "reference"), json!(["wire/1", paid["id"], paid["id"]]));
    assert_eq!(column(entries, "operator"), json!(["ann", "treasury", "treasury"]));
    assert_eq!(entries[0]["time"], from);

    let own = json!(account(&world, &world.buyer).statement(&from, &to).await.unwrap());
    assert_eq!(own["closing"], full["closing"]);
    assert_eq!(own["entries"][1]["party"], json!(world.shop.did()));
    let sellers = json!(account(&world, &world.shop).statement("", "").await.unwrap()).to_string();
    assert!(sellers.contains("1060") && !sellers.contains(buyer.as_str()), "{sellers}");
    assert!(!sellers.contains("treasury"), "{sellers}");
    let other = account(&world, &world.shop).of(buyer);
    refused(other.statement("", "").await, "as no agent of");
    refused(other.balances().await, "as no agent of");
    refused(other.payouts().await, "as no agent of");
    refused(other.ask_payout("a", &money("1 USD"), "mine").await, "as no agent of");
}

#[tokio::test]
async fn a_long_statement_is_read_page_by_page() {
    let (world, _services) = World::running().await;
    let copies =
        "WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 1099)
        INSERT INTO ledger_entries (transfer, debit, credit, currency, amount)
        SELECT transfer, debit, credit, currency, amount FROM ledger_entries, copies";
    world.place.run(copies).await;
    let statement = account(&world, &world.buyer).statement("", "").await.unwrap();
    assert_eq!(statement.closing().collect::<Vec<_>>(), [&money("110000 USD")]);
    refused(world.ledger.report("", "").await, "does not balance");
}

#[tokio::test]
async fn a_payout_leaves_the_balance_at_once_and_is_decided_once() {
    let (world, _services) = World::running().await;
    let (own, ledger) = (account(&world, &world.buyer), &world.ledger);
    let ask = async |reference, amount| own.ask_payout(reference, &money(amount), "IBAN 1").await;
    refused(ask("a", "101 USD").await, "has 100.00 USD, and this takes 101.00 USD");
    refused(ask("a", "0 USD").await, "cannot book");
    let (first, second) = (ask("a", "60 USD").await.unwrap(), ask("b", "30 USD").await.unwrap());
    assert_eq!(ask("a", "60 USD").await.unwrap().id(), first.id());
    refused(ask("a", "5 USD").await, "was used for 60.00 USD");
    assert_eq!(world.pay("10 USD").await["state"], "paid");
    assert_eq!(world.pay("1 USD").await["code"], "insufficient_funds");
    assert_eq!(ledger.waiting_payouts().await.unwrap().len(), 2);

    for _ in 0..2 {
        ledger.pay_out(first.id(), "bank-1").await.unwrap();
        ledger.decline_payout(second.id(), Some("no such IBAN")).await.unwrap();
    }
    refused(ledger.pay_out(first.id(), "bank-2").await, "decided already");
    refused(ledger.pay_out(second.id(), "bank-2").await, "decided already");
    refused(ledger.decline_payout(first.id(), None).await, "decided already");
    let states: Vec<_> = own.payouts().await.unwrap().iter().map(|it| it.state()).collect();
    assert_eq!(states, [PayoutState::Paid, PayoutState::Declined]);
    assert_eq!(world.balance(world.buyer.did()).await, "30.00 USD");

    for n in 0..20 {
        own.ask_payout(&n.to_string(), &money("0.01 USD"), "IBAN 1").await.unwrap();
    }
    refused(ask("c", "1 USD").await, "wait already");
}

#[tokio::test]
async fn only_the_owner_takes_out_the_money_of_a_stopped_agent() {
    let (world, _services, owner) = enrolled().await;
    let (agent, all) = (world.buyer.did(), money("100 USD"));
    let early = account(&world, &world.buyer).ask_payout("a", &all, "elsewhere").await.unwrap();
    let listed = async || world.ledger.waiting_payouts().await.unwrap()[0].to_string();
    assert!(!listed().await.contains("do not send it"));
    account(&world, &owner).stop(agent).await.unwrap();
    assert!(listed().await.contains("do not send it"));
    refused(world.ledger.pay_out(early.id(), "bank-1").await, "is stopped");
    world.ledger.decline_payout(early.id(), None).await.unwrap();
    let late = account(&world, &owner).of(agent).ask_payout("b", &all, "home").await.unwrap();
    world.ledger.pay_out(late.id(), "bank-1").await.unwrap();
    assert_eq!(world.balance(agent).await, "0.00 USD");
}

#[tokio::test]
async fn the_report_says_what_the_bank_should_hold_in_each_currency() {
    let world = World::new().await;
    let mut settings = settings();
    settings["payments"]["rates"] = json!(["1 EUR = 2 USD"]);
    let services = world.start(settings).await;
    let (ledger, own) = (services.ledger().unwrap(), account(&world, &world.buyer));
    world.clock.advance(Duration::from_secs(50 * 365 * 86_400));
    let later = world.service.now().to_string();
    world.pay("3 EUR").await;
    ledger.withdraw("euros", world.shop.did(), &money("1 EUR")).await.unwrap();
    let sent = own.ask_payout("a", &money("10 USD"), "home").await.unwrap();
    ledger.pay_out(sent.id(), "bank/1").await.unwrap();
    own.ask_payout("b", &money("4 USD"), "home").await.unwrap();

    let report = json!(ledger.report(&later, "").await.unwrap());
    let totals = |n: usize| {
        ["opening", "deposited", "paidOut", "bank", "accounts", "waiting", "exchange"]
            .map(|name| text(&report["totals"][n][name]["amount"]))
    };
    assert_eq!(totals(0), ["0", "0", "100", "-100", "200", "0", "-300"]);
    assert_eq!(totals(1), ["10000", "0", "1000", "9000", "8000", "400", "600"]);
    assert_eq!(column(&report["payouts"], "reference"), json!(["euros", "bank/1"]));
    assert_eq!(column(&report["payouts"], "did"), json!([world.shop.did(), world.buyer.did()]));
    assert_eq!(report["deposits"], json!([]));

    let earlier = json!(ledger.report("", &later).await.unwrap());
    assert_eq!(earlier["accounts"], json!([{"did": world.buyer.did(), "balances": [usd(10_000)]}]));
    assert_eq!(column(&earlier["deposits"], "reference"), json!(["opening"]));
}

#[tokio::test]
async fn a_request_id_that_several_payers_have_used_names_no_payment() {
    let (mut world, _services) = World::running().await;
    let order = world.order("1 USD").await;
    let paid = world.outcome(&order).await;
    let path = format!("/{}", text(&paid["paymentRequestId"]));
    assert_eq!(world.operate(&path, &Value::Null).await.1["id"], paid["id"]);
    assert_eq!(world.operate("/1%20USD", &Value::Null).await.0, 404);

    world.buyer = world.stranger();
    let (_, problem) = world.call(&world.buyer, "/payments", &order).await;
    assert!(text(&problem["detail"]).contains("`ack ledger deposit did:key:"), "{problem}");
    world.ledger.deposit("more", world.buyer.did(), &money("1 USD")).await.unwrap();
    world.outcome(&order).await;
    assert_eq!(world.operate(&format!("{path}/refund"), &json!({})).await.0, 409);
}
