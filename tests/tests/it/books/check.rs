//! Checking the books against the payment service's.

use std::time::Duration;

use ack_axum::books::{Books, Entry, Kind, MemoryBooks};
use ack_axum::proto::{PaymentOption, PaymentRequest};
use ack_axum::sales::Sales;
use serde_json::{Value, json};

use super::kit::{Market, entry, money};

pub(super) async fn differences(sales: &Sales) -> Vec<String> {
    let mut found = Vec::new();
    let name = |it: ack_axum::sales::Difference| format!("{} {}", it.kind().as_str(), it.subject());
    sales.check(None, None, |difference| found.push(name(difference))).await.unwrap();
    found.sort();
    found
}

fn with(entry: &Entry, name: &str, value: &str) -> Entry {
    let mut record: Value = serde_json::from_str(&entry.to_record()).unwrap();
    record[name] = value.into();
    Entry::from_record(&record.to_string(), 0).unwrap()
}

#[tokio::test]
async fn each_difference_is_named() {
    let m = Market::open().await;
    let mut ids = Vec::new();
    for n in 0..6 {
        ids.push(m.buy(&format!("/report/{n}"), "answer").await.0);
    }
    m.sales.refund(&ids[3], None).await.unwrap();
    assert_eq!(differences(&m.sales).await, [""; 0]);

    let (sales, wrong) = (m.books.of_kind(Kind::Sale), MemoryBooks::new());
    let entries = [
        with(&sales[1], "amount", "0.06 USD"),
        with(&sales[2], "payer", "did:web:other.example"),
        sales[3].clone(),
        sales[4].clone(),
        // Another payment of the service stands behind this receipt.
        with(&sales[5], "proof", sales[4].proof().unwrap()),
        entry(Kind::Refunding, &ids[4], json!({})),
        entry(Kind::Sale, "invented", json!({"protocol": "ack", "proof": sales[4].proof()})),
        entry(Kind::Sale, "on-chain", json!({"protocol": "x402"})),
        entry(Kind::Settling, "lost", json!({"protocol": "x402"})),
    ];
    wrong.record(&entries).await.unwrap();
    let mut expected = [
        format!("not_in_books {}", ids[0]),
        format!("amount {}", ids[1]),
        format!("payer {}", ids[2]),
        format!("refunded {}", ids[3]),
        format!("unfinished {}", ids[4]),
        format!("paid_twice {}", ids[5]),
        "not_at_service invented".into(),
        "unfinished lost".into(),
    ];
    expected.sort();
    assert_eq!(differences(&m.with_books(wrong)).await, expected);
}

#[tokio::test]
async fn a_sale_that_was_paid_before_the_period_is_no_difference() {
    let m = Market::open().await;
    m.buy("/report/1", "answer").await;
    let (later, books) = (m.seller.now() + Duration::from_secs(3600), MemoryBooks::new());
    let mut record: Value =
        serde_json::from_str(&m.books.of_kind(Kind::Sale)[0].to_record()).unwrap();
    record["time"] = later.unix().into();
    books.record(&[Entry::from_record(&record.to_string(), 0).unwrap()]).await.unwrap();
    let sales = m.with_books(books);
    assert_eq!(sales.check(Some(later), None, |found| panic!("{found}")).await.unwrap(), 1);
}

#[tokio::test]
async fn an_invoice_is_no_sale() {
    let m = Market::open().await;
    let option = PaymentOption::new("usd", money("1 USD"), m.seller.did().as_str()).unwrap();
    let invoice = PaymentRequest::new("invoice-1", [option]).unwrap().with_reference("1");
    m.client.pay_invoice(&invoice).await.unwrap();
    assert_eq!(m.sales.check(None, None, |found| panic!("{found}")).await.unwrap(), 0);
}

#[tokio::test]
async fn a_balance_that_is_not_the_sum_of_its_entries_is_named() {
    let m = Market::open().await;
    m.chat(1000).await;
    let facts = json!({"balance": "default", "caller": m.buyer.did(), "payment": null});
    m.books.record(&[entry(Kind::Charge, "invented", facts)]).await.unwrap();
    let mut found = Vec::new();
    m.sales.check_balances(|difference| found.push(difference)).await.unwrap();
    let [difference] = &found[..] else { panic!("{found:?}") };
    assert_eq!(difference.subject(), m.buyer.did().as_str());
    assert!(difference.detail().starts_with("charged"), "{difference}");
}

#[tokio::test]
async fn a_refund_in_the_period_is_checked_though_its_sale_is_older() {
    let m = Market::open().await;
    let (payment, _) = m.buy("/report/1", "answer").await;
    let later = m.seller.now() + Duration::from_secs(3600);
    let refund = entry(Kind::Refund, &payment, json!({"time": later.unix(), "protocol": "ack"}));
    m.books.record(&[refund]).await.unwrap();
    let mut found = Vec::new();
    m.sales.check(Some(later), None, |it| found.push(it.kind().as_str())).await.unwrap();
    assert_eq!(found, ["refunded"]);
}
