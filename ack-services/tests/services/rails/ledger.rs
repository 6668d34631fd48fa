use ack_axum::proto::Money;
use ack_services::ErrorKind;
use ack_services::rail::{Ledger, Outcome, Rail, Transfer};

use super::race;
use crate::support::{Place, did, money};

async fn funded(place: &Place, with: &str) -> Ledger {
    let ledger = Ledger::open(&place.open().await).await.unwrap();
    ledger.deposit("first", &did("payer"), &money(with)).await.unwrap();
    ledger
}

fn transfer(id: &str, amount: Money) -> Transfer {
    Transfer::new(id, did("payer"), "did:web:SHOP.example", amount)
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_instances_neither_repeat_nor_overdraw() {
    let place = Place::new().await;
    let instances = [funded(&place, "100 USD").await, funded(&place, "100 USD").await];
    let transfers: Vec<_> = (0..20).map(|n| transfer(&n.to_string(), money("10 USD"))).collect();
    assert_eq!(race(instances.clone(), &transfers).await, 10);
    assert_eq!(instances[0].balances(&did("payer")).await.unwrap(), [money("0 USD")]);
    assert_eq!(instances[0].balances(&did("shop")).await.unwrap(), [money("100 USD")]);
    instances[1].audit().await.unwrap();
}

#[tokio::test]
async fn a_refusal_stands_after_a_top_up() {
    let place = Place::new().await;
    let (ledger, dear) = (funded(&place, "1 USD").await, transfer("dear", money("2 USD")));
    assert_eq!(ledger.execute(&dear).await.unwrap(), Outcome::InsufficientFunds);
    ledger.deposit("second", &did("payer"), &money("9 USD")).await.unwrap();
    assert_eq!(ledger.execute(&dear).await.unwrap(), Outcome::InsufficientFunds);
}

#[tokio::test]
async fn a_reference_is_good_for_one_deposit_or_withdrawal() {
    let place = Place::new().await;
    let (ledger, payer) = (funded(&place, "5 USD").await, did("payer"));
    let reused = ledger.deposit("first", &payer, &money("6 USD")).await.unwrap_err();
    assert_eq!(reused.kind(), ErrorKind::Conflict);
    for _ in 0..2 {
        ledger.withdraw("out", &payer, &money("2 USD")).await.unwrap();
    }
    ledger.withdraw("too much", &payer, &money("4 USD")).await.unwrap_err();
    for reference in ["", "two\nlines", &"x".repeat(1025)] {
        let error = ledger.deposit(reference, &payer, &money("1 USD")).await.unwrap_err();
        assert!(error.to_string().contains("a reference is one line"), "{error}");
    }
    assert_eq!(ledger.balances(&payer).await.unwrap()[0].to_string(), "3.00 USD");
}

#[tokio::test]
async fn what_cannot_be_booked_is_declined() {
    let place = Place::new().await;
    let ledger = funded(&place, "5 USD").await;
    let dust = transfer("dust", Money::new(1.into(), 77, "USD").unwrap());
    let to_self = Transfer::new("self", did("payer"), did("payer").as_str(), money("900 USD"));
    let to_house = Transfer::new("house", did("payer"), "house:cash", money("1 USD"));
    let exchanged = Transfer::new("exchanged", did("payer"), did("payer").as_str(), money("1 EUR"));
    for transfer in [dust, to_self, to_house, exchanged.charging(money("1 USD"))] {
        assert!(matches!(ledger.execute(&transfer).await.unwrap(), Outcome::Declined(_)));
    }
    assert_eq!(ledger.balances(&did("payer")).await.unwrap(), [money("5 USD")]);
}

#[tokio::test]
async fn the_audit_sees_a_changed_balance() {
    let place = Place::new().await;
    let ledger = funded(&place, "5 USD").await;
    ledger.audit().await.unwrap();
    place.run("UPDATE ledger_accounts SET credits = '7' WHERE owner LIKE 'did:%'").await;
    assert!(ledger.audit().await.unwrap_err().to_string().contains("did:web:payer.example"));
}

#[tokio::test]
async fn a_part_is_returned_once_and_accounts_are_listed_without_the_houses_own() {
    let place = Place::new().await;
    let ledger = funded(&place, "5 USD").await;
    ledger.execute(&transfer("a", money("3 USD"))).await.unwrap();
    for _ in 0..2 {
        ledger.refund_part(&transfer("part", money("1 USD")), "a").await.unwrap();
    }
    let all = [("payer", "3 USD"), ("shop", "2 USD")]
        .map(|(name, left)| (did(name).to_string(), vec![money(left)]));
    assert_eq!(ledger.accounts("", 9).await.unwrap(), all);
    assert_eq!(ledger.accounts("", 1).await.unwrap(), all[..1]);
    assert_eq!(ledger.accounts(&all[1].0, 9).await.unwrap(), all[1..]);
}

#[tokio::test]
async fn only_a_transfer_that_was_not_booked_is_written_off_and_then_never_is() {
    let place = Place::new().await;
    let ledger = funded(&place, "5 USD").await;
    let [booked, other] = ["a", "b"].map(|id| transfer(id, money("1 USD")));
    ledger.execute(&booked).await.unwrap();
    assert_eq!(ledger.write_off(&booked).await.unwrap_err().kind(), ErrorKind::Conflict);
    ledger.write_off(&other).await.unwrap();
    assert!(matches!(ledger.execute(&other).await.unwrap(), Outcome::Declined(_)));
}
