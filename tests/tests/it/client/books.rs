//! The books, invoices, and the formats in which spending is stored.

use ack_axum::Agent;
use ack_axum::client::{Client, ClientErrorKind as Kind, purchases};
use ack_axum::proto::{PaymentOption, PaymentRequest, Timestamp};
use ack_axum::store::{Key, Lifetime};
use ack_axum::testing::TestClock;
use futures_util::future::join_all;
use serde_json::Value;

use super::kit::{DAY, Fate, Fault, Shop, get, per_day, status};
use crate::server::kit::did;

fn invoice(id: &str, amount: &str, to: &str) -> PaymentRequest {
    let option = PaymentOption::new("usd", amount.parse().unwrap(), to).unwrap();
    PaymentRequest::new(id, [option]).unwrap().with_reference("INV-7")
}

const SUPPLIER: &str = "did:web:supplier.example";

#[tokio::test]
async fn every_payment_is_in_the_books_once_served_or_not() {
    let s = Shop::new();
    let client = s.client(s.stall());
    s.wire.then(Fault::LoseRequest);
    let lost = get(&client, "/lost").await.unwrap_err();
    s.purse.then(Fate::Decline);
    get(&client, "/declined").await.unwrap_err();
    join_all((0..10).map(|_| status(&client, "/a"))).await;

    let books = purchases(&s.buyer, 0..u64::MAX).await.unwrap();
    assert_eq!((Some(books[0].receipt()), books[0].paid_at().unix()), (lost.receipt(), s.now()));
    let mut booked: Vec<_> = books.iter().map(|paid| paid.receipt().as_str().to_owned()).collect();
    let mut shown = s.wire.headers("ack-receipt");
    booked.sort();
    shown.sort();
    assert_eq!((booked.len(), booked), (11, shown));
    assert_eq!(purchases(&s.buyer, 3..5).await.unwrap()[0].receipt(), books[3].receipt());
}

#[tokio::test]
async fn books_that_cannot_be_written_do_not_cost_the_answer() {
    let s = Shop::new();
    s.buyer_store.fail("put");
    let client = s.client(s.stall());
    assert_eq!([status(&client, "/a").await, status(&client, "/a").await], [200, 200]);
    assert_eq!(purchases(&s.buyer, 0..9).await.unwrap().len(), 2);
}

#[tokio::test]
async fn an_invoice_is_signed_by_the_payer_and_paid_once() {
    let s = Shop::new();
    let (client, bill) = (s.client(s.stall()), invoice("1", "2.00 USD", SUPPLIER));
    s.purse.then(Fate::TimeOut);
    assert_eq!(client.pay_invoice(&bill).await.unwrap_err().kind(), Kind::PaymentPending);
    let mut paid = join_all((0..3).map(|_| client.pay_invoice(&bill))).await;
    s.wait(7 * 86_400);
    let reworded = bill.clone().with_description("a reminder");
    paid.push(s.client(s.stall()).pay_invoice(&reworded).await);

    let books = purchases(&s.buyer, 0..9).await.unwrap();
    assert!(paid.iter().all(|paid| paid.as_ref().unwrap().receipt() == books[0].receipt()));
    assert_eq!((s.purse.payments(), books.len()), (1, 1));
    let quote = books[0].quote();
    assert_eq!((quote.issuer(), quote.request().reference()), (s.buyer.did(), Some("INV-7")));
    assert!(quote.expires_at().is_some() && s.wire.sent().is_empty());
}

#[tokio::test]
async fn an_id_does_not_stand_for_two_invoices() {
    let s = Shop::new();
    let client = s.client(s.stall());
    s.purse.then(Fate::TimeOut);
    for is_paid in [false, true] {
        assert_eq!(client.pay_invoice(&invoice("1", "1.00 USD", SUPPLIER)).await.is_ok(), is_paid);
        let error = client.pay_invoice(&invoice("1", "2.00 USD", SUPPLIER)).await.unwrap_err();
        assert_eq!((error.kind(), s.purse.payments()), (Kind::Request, 1));
    }
}

#[tokio::test]
async fn invoices_keep_to_the_budget_by_their_recipient() {
    let s = Shop::new();
    let client = s.client_with(s.stall(), per_day("5.00 USD").per_payee("2.00 USD", DAY).unwrap());
    let payees =
        [(SUPPLIER, true), (SUPPLIER, false), ("0xAB", true), ("0xab", false), ("0xCD", false)];
    for (id, (to, fits)) in payees.into_iter().enumerate() {
        let outcome = client.pay_invoice(&invoice(&id.to_string(), "2.00 USD", to)).await;
        assert_eq!(outcome.err().map(|error| error.kind()), (!fits).then_some(Kind::OverBudget));
    }
}

#[tokio::test]
async fn the_dids_of_one_host_are_one_recipient() {
    let s = Shop::new();
    let client = s.client_with(s.stall(), per_day("9.00 USD").per_payee("1.00 USD", DAY).unwrap());
    for (to, fits) in [
        ("did:web:shop.example:x1", true),
        ("did:web:Shop.example:x2", false),
        ("did:jwks:shop.example", false),
        ("did:web:shop.example%3A443", false),
        ("did:web:shop.example%3A8443", true),
    ] {
        assert_eq!(client.pay_invoice(&invoice(to, "1.00 USD", to)).await.is_ok(), fits, "{to}");
    }
}

#[tokio::test]
async fn after_a_restart_an_invoice_is_a_repeat_unless_it_was_declined() {
    for (fate, is_repeat) in [(Fate::TimeOut, true), (Fate::Decline, false)] {
        let (s, bill) = (Shop::new(), invoice("1", "2.00 USD", SUPPLIER));
        s.purse.then(fate);
        s.client(s.stall()).pay_invoice(&bill).await.unwrap_err();
        s.wait(60);
        s.client(s.stall()).pay_invoice(&bill).await.unwrap();
        let repeats: Vec<_> = s.purse.orders().iter().map(|order| order.is_repeat()).collect();
        assert_eq!(repeats, [false, is_repeat]);
    }
}

#[tokio::test]
async fn an_invoice_needs_a_reference() {
    let s = Shop::new();
    let option = PaymentOption::new("usd", "1.00 USD".parse().unwrap(), SUPPLIER).unwrap();
    let bare = PaymentRequest::new("1", [option]).unwrap();
    for bill in [bare.clone().with_reference(""), bare] {
        let error = s.client(s.stall()).pay_invoice(&bill).await.unwrap_err();
        assert!(error.kind() == Kind::Request && error.to_string().contains("`reference`"));
    }
    assert!(s.purse.orders().is_empty());
}

#[tokio::test]
async fn an_invoice_needs_a_wallet_and_must_not_have_expired() {
    let s = Shop::new();
    let bill = invoice("1", "1.00 USD", SUPPLIER);
    assert_eq!(Client::new(&s.buyer).pay_invoice(&bill).await.unwrap_err().kind(), Kind::Request);
    let old = bill.with_expires_at(Timestamp::from_unix(s.now() - 1));
    let error = s.client(s.stall()).pay_invoice(&old).await.unwrap_err();
    assert!(error.to_string().contains("expired"), "{error}");
    assert!(s.purse.orders().is_empty());
}

/// The records that one invoice of 2.00 USD left, each under the names that make up its key.
const FORMAT_1: &str = include_str!("fixtures/format-1.json");

fn records() -> Vec<(Key, Value)> {
    let record = |record: &Value| {
        let names = record["key"].as_array().unwrap().iter().map(|name| name.as_str().unwrap());
        (Key::new(&names.collect::<Vec<_>>()), record["value"].clone())
    };
    serde_json::from_str::<Vec<Value>>(FORMAT_1).unwrap().iter().map(record).collect()
}

/// The fixture's agent, at the fixture's time.
fn payer(s: &Shop) -> (Agent, Client) {
    let agent = s.agent(s.alice.key.clone()).did(did("did:web:payer.example"));
    let agent = agent.clock(TestClock::at(Timestamp::from_unix(1_800_000_000))).build().unwrap();
    let budget = per_day("5.00 USD").per_payee("3.00 USD", DAY).unwrap();
    (agent.clone(), Client::builder(&agent).custom_wallet(s.purse.clone(), budget).build().unwrap())
}

async fn load(agent: &Agent, edit: impl Fn(&mut Value)) {
    for (key, mut value) in records() {
        edit(&mut value);
        let life = Lifetime::new(agent.now(), Timestamp::MAX);
        agent.store().put(key, value.to_string().into(), life).await.unwrap();
    }
}

#[tokio::test]
async fn format_1_is_read() {
    let s = Shop::new();
    let (agent, client) = payer(&s);
    load(&agent, |_| {}).await;
    let booked = &purchases(&agent, 0..9).await.unwrap()[0];
    assert_eq!((booked.amount().to_string(), booked.paid_at()), ("2.00 USD".into(), agent.now()));
    let again = client.pay_invoice(&invoice("1", "2.00 USD", SUPPLIER)).await.unwrap();
    assert_eq!(again.receipt(), booked.receipt());
    for (amount, to, fits) in
        [("1.01 USD", SUPPLIER, false), ("1.00 USD", "a", true), ("2.01 USD", "b", false)]
    {
        assert_eq!(client.pay_invoice(&invoice(amount, amount, to)).await.is_ok(), fits);
    }
    assert_eq!((s.purse.payments(), purchases(&agent, 0..9).await.unwrap().len()), (1, 2));
}

#[tokio::test]
async fn an_invoice_that_format_1_left_ordered_is_a_repeat() {
    let s = Shop::new();
    let (agent, client) = payer(&s);
    let (key, mark) = records().into_iter().find(|(_, it)| it.get("declined").is_some()).unwrap();
    let life = Lifetime::new(agent.now(), Timestamp::MAX);
    agent.store().put(key, mark.to_string().into(), life).await.unwrap();
    client.pay_invoice(&invoice("1", "2.00 USD", SUPPLIER)).await.unwrap();
    assert!(s.purse.orders()[0].is_repeat());
}

#[tokio::test]
async fn format_1_is_written() {
    let s = Shop::new();
    let (agent, client) = payer(&s);
    let paid = client.pay_invoice(&invoice("1", "2.00 USD", SUPPLIER)).await.unwrap();
    // An order that has not ended is now a purchase's record, and its former mark is only read.
    for (key, mut expected) in records().into_iter().filter(|(_, it)| it.get("declined").is_none())
    {
        if let Some(receipt) = expected.get_mut("receipt") {
            *receipt = paid.receipt().as_str().into();
        }
        let stored = agent.store().get(key, agent.now()).await.unwrap().unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&stored).unwrap(), expected);
    }
}

#[tokio::test]
async fn a_newer_format_stops_all_paying() {
    let s = Shop::new();
    let (agent, client) = payer(&s);
    load(&agent, |value| value.get_mut("v").into_iter().for_each(|v| *v = 2.into())).await;
    assert!(purchases(&agent, 0..9).await.unwrap_err().to_string().contains("newer format"));
    for id in ["1", "2"] {
        let error = client.pay_invoice(&invoice(id, "0.01 USD", SUPPLIER)).await.unwrap_err();
        assert_eq!((error.kind(), s.purse.payments()), (Kind::Agent, 0));
    }
}
