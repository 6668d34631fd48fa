//! The records of a purchase, as their first format has them.

use ack_axum::client::{ClientErrorKind as Kind, purchases};
use ack_axum::proto::{PaymentOption, PaymentRequest, Timestamp};
use ack_axum::store::{Key, Lifetime};
use serde_json::Value;

use super::evm::{buyer, failing, plain, stock, wallet};
use super::kit::{Shop, get, status, url};
use crate::server::kit::{Call, claims_of};

/// One group of the fixture, for `GET /a`, and the id of the quote in it.
async fn records(s: &Shop, group: &str) -> (Vec<(Key, Value)>, String) {
    let quote = s.quote(&s.stall(), Call::get("/a").signed(&s.alice)).await;
    let claims = claims_of(&quote);
    let text = include_str!("fixtures/purchase-format-1.json")
        .replace("BUYER", s.buyer.did().canonical())
        .replace("REQUEST", claims["ack"]["resource"].as_str().unwrap())
        .replace("QUOTE", &quote)
        .replace("RECEIPT", &s.receipt(&quote));
    let read = |record: &Value| {
        let names = record["key"].as_array().unwrap().iter().map(|name| name.as_str().unwrap());
        (Key::new(&names.collect::<Vec<_>>()), record["value"].clone())
    };
    let all: Value = serde_json::from_str(&text).unwrap();
    (
        all[group].as_array().unwrap().iter().map(read).collect(),
        claims["id"].as_str().unwrap().into(),
    )
}

async fn load(s: &Shop, group: &str) -> String {
    let (records, id) = records(s, group).await;
    for (key, value) in records {
        let life = Lifetime::new(s.buyer.now(), Timestamp::MAX);
        s.buyer.store().put(key, value.to_string().into(), life).await.unwrap();
    }
    id
}

#[tokio::test(start_paused = true)]
async fn a_call_goes_on_with_what_was_stored() {
    for (group, booked) in
        [("ordered", 1), ("paid", 1), ("named", 0), ("pass", 0), ("use of a pass", 0)]
    {
        let s = Shop::new();
        let (id, mut request) = (load(&s, group).await, s.client(s.stall()).get(url("/a")));
        if group == "named" {
            request = request.header("idempotency-key", "\"the-key\"");
        }
        let answer = request.send().await.unwrap().text().await.unwrap();
        assert_eq!((answer, s.purse.payments()), (id, 0), "{group}");
        assert_eq!(s.wire.headers("idempotency-key") == ["\"the-key\""], group != "pass");
        assert_eq!(purchases(&s.buyer, 0..9).await.unwrap().len(), booked);
    }
}

#[tokio::test]
async fn a_balance_keeps_its_ceiling_and_its_call_the_key() {
    let s = Shop::new();
    load(&s, "balance").await;
    let standing = r#"name="default", currency="USD", charge="0.03", balance="1", reserved="0""#;
    let client = s.client(s.app(async move || [("ack-balance", standing)]));
    assert_eq!(status(&client, "/a").await, 200);
    assert_eq!(s.wire.headers("idempotency-key"), ["\"the-key\""]);
    assert_eq!(get(&client, "/a").await.unwrap_err().kind(), Kind::OverBudget);
}

#[tokio::test]
async fn a_balance_is_not_called_under_a_new_key_while_the_old_one_cannot_be_read() {
    let s = Shop::new();
    load(&s, "balance").await;
    let key = Key::new(&["buyer call", s.buyer.did().canonical(), "c-1"]);
    let life = Lifetime::new(s.buyer.now(), Timestamp::MAX);
    s.buyer.store().put(key, r#"{"v":2}"#.into(), life).await.unwrap();
    let error = get(&s.client(s.app(async || "charged")), "/a").await.unwrap_err();
    assert_eq!((error.kind(), s.wire.sent().len()), (Kind::Agent, 0));
}

#[tokio::test]
async fn an_authorization_is_written_as_the_fixture_has_it() {
    let s = Shop::new();
    let client = buyer(&s, stock(&[plain()]), wallet(), "1 USDC").build().unwrap();
    assert_eq!(failing(&client, "/a", "500").await, None);
    let (key, expected) = records(&s, "authorization").await.0.remove(0);
    let stored = s.buyer.store().get(key, s.buyer.now()).await.unwrap().unwrap();
    let mut stored: Value = serde_json::from_slice(&stored).unwrap();
    for random in
        ["share", "step/proof/receipt", "step/proof/wire/authorization", "step/proof/wire/value"]
    {
        *stored.pointer_mut(&format!("/payments/0/{random}")).unwrap() = "ANY".into();
    }
    stored["payments"][0]["step"]["at"] = 1_800_000_000.into();
    assert_eq!(stored, expected);
}

#[tokio::test(start_paused = true)]
async fn an_invoices_record_is_found_by_its_id() {
    let s = Shop::new();
    let (_, record) = records(&s, "paid").await.0.pop().unwrap();
    let key = Key::new(&["buyer invoice", s.buyer.did().canonical(), "1"]);
    let life = Lifetime::new(s.buyer.now(), Timestamp::MAX);
    s.buyer.store().put(key, record.to_string().into(), life).await.unwrap();
    let option = PaymentOption::new("usd", "0.01 USD".parse().unwrap(), "did:web:a.example");
    let other = PaymentRequest::new("1", [option.unwrap()]).unwrap().with_reference("INV-7");
    let error = s.client(s.stall()).pay_invoice(&other).await.unwrap_err();
    assert_eq!((error.kind(), s.purse.payments()), (Kind::Request, 0));
}
