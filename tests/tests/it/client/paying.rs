//! From a 402 to the paid answer.

use std::collections::HashSet;

use ack_axum::client::{ClientErrorKind, Next};
use ack_axum::proto::{PaymentOption, Token};
use ack_axum::{Code, Price};
use axum::Json;
use bytes::Bytes;
use futures_util::future::join_all;
use http::{HeaderMap, Request, StatusCode};
use serde_json::{Value, json};
use tower::ServiceExt;

use super::kit::{Shop, get, payment_id, per_day, status, url};
use crate::server::kit::{Call, SERVER, unique};

#[tokio::test]
async fn a_quote_is_paid_and_the_same_request_is_made_again() {
    let s = Shop::new();
    let client = s.client(s.selling(s.price(), async |body: String| body));
    let request = client.post(url("/echo#part")).query("q", "a&b c").json(&json!({"n": 1}));
    let response = request.send().await.unwrap();
    let purchase = response.purchase().unwrap().clone();
    assert_eq!(response.json::<Value>().await.unwrap(), json!({"n": 1}));
    assert_eq!(purchase.amount().to_string(), "0.05 USD");
    assert_eq!(s.wire.headers("ack-receipt"), [purchase.receipt().as_str()]);
    assert_eq!(s.wire.sent()[1].uri().to_string(), url("/echo?q=a%26b+c"));
    assert!(s.wire.headers("authorization").is_empty());
    assert!(!format!("{purchase:?} {client:?}").contains(purchase.receipt().as_str()));
}

#[tokio::test]
async fn ten_calls_at_once_each_have_their_own_receipt() {
    let s = Shop::new();
    let client = s.client(s.stall());
    let call = async |_| get(&client.clone(), "/report").await.unwrap();
    let mut ids = HashSet::new();
    for response in join_all((0..10).map(call)).await {
        let id = response.purchase().unwrap().quote().request().id().to_owned();
        assert_eq!(response.text().await.unwrap(), id);
        ids.insert(id);
    }
    assert_eq!((ids.len(), s.purse.payments(), s.runs()), (10, 10, 10));
}

#[tokio::test]
async fn each_attempt_has_its_own_signature_and_passes_through_added_layers() {
    let s = Shop::new();
    let grants = tower::layer::layer_fn(|next: Next| {
        next.map_request(|mut request: Request<Bytes>| {
            request.headers_mut().insert("grant", unique().parse().unwrap());
            request
        })
    });
    let client = s.builder(s.stall()).layer(grants);
    let client = client.custom_wallet(s.purse.clone(), per_day("1.00 USD")).build().unwrap();
    assert_eq!(status(&client, "/report").await, 200);
    for name in ["grant", "signature"] {
        assert_eq!(s.wire.headers(name).into_iter().collect::<HashSet<_>>().len(), 2);
    }
    let third = Call { headers: s.wire.sent()[1].headers().clone(), ..Call::get("/report") };
    s.refuses(&s.stall(), third, Code::ProofReplayed, "nonce").await;
}

#[tokio::test]
async fn without_a_wallet_the_402_is_the_answer() {
    let s = Shop::new();
    let response = get(&s.builder(s.stall()).build().unwrap(), "/report").await.unwrap();
    assert_eq!(response.status(), 402);
    assert!(response.json::<Value>().await.unwrap()["paymentRequestToken"].is_string());
}

#[tokio::test]
async fn a_price_can_be_seen_without_paying() {
    let s = Shop::new();
    let prices =
        s.client_with(s.stall(), per_day("0.01 USD")).get(url("/a")).prices().await.unwrap();
    let seen =
        prices.iter().map(|it| (it.option().amount().to_string(), it.seller(), it.protocol()));
    assert_eq!(seen.collect::<Vec<_>>(), [("0.05 USD".to_owned(), SERVER, "ack")]);
    assert!(s.client(s.app(async || "free")).get(url("/a")).prices().await.unwrap().is_empty());
    assert!(s.purse.orders().is_empty());
}

#[tokio::test]
async fn only_a_402_with_a_quote_is_paid() {
    let s = Shop::new();
    let offer = Call::get("/report").signed(&s.alice).send(&s.stall()).await.text;
    let long = "x".repeat(300_000);
    for (code, body) in [(200, &*offer), (403, &offer), (402, r#"{"x402Version":1}"#), (402, &long)]
    {
        let answer = (StatusCode::from_u16(code).unwrap(), body.to_owned());
        let response = get(&s.client(s.app(async move || answer)), "/report").await.unwrap();
        assert_eq!(response.status(), code);
        assert_eq!(response.text().await.unwrap(), body);
    }
    assert!(s.purse.orders().is_empty());
}

#[tokio::test]
async fn a_request_that_brings_its_own_receipt_pays_nothing() {
    let s = Shop::new();
    let receipt =
        Token::new(s.receipt(&s.quote(&s.stall(), Call::get("/a").signed(&s.alice)).await));
    let offer = Call::get("/a").signed(&s.alice).send(&s.stall()).await.text;
    let greedy = s.app(async move || (StatusCode::PAYMENT_REQUIRED, offer));
    for (app, expected) in [(s.stall(), 200), (greedy, 402)] {
        let response = s.client(app).get(url("/a")).receipt(&receipt).send().await.unwrap();
        assert_eq!(response.status(), expected);
    }
    assert!(s.wire.headers("authorization").is_empty());
    assert!(s.purse.orders().is_empty());
}

#[tokio::test]
async fn a_server_of_the_sdk_finds_the_receipt_as_a_bearer_token() {
    let s = Shop::new();
    let option =
        json!({"id": "usd", "amount": 5, "decimals": 2, "currency": "USD", "recipient": SERVER});
    let quote =
        s.seller.jwt(json!({"iss": SERVER, "sub": "1", "id": "1", "paymentOptions": [option]}));
    let client = s.client(s.app(async move |headers: HeaderMap| {
        let code = if headers.contains_key("ack-receipt") { 200 } else { 402 };
        (StatusCode::from_u16(code).unwrap(), Json(json!({"paymentRequestToken": quote})))
    }));
    let response = get(&client, "/report").await.unwrap();
    client.get(url("/report")).header("authorization", "Basic b3du").send().await.unwrap();
    let bearer = format!("Bearer {}", response.purchase().unwrap().receipt().as_str());
    assert_eq!(s.wire.headers("authorization"), [&bearer, "Basic b3du", "Basic b3du"]);

    let shown = || client.get(url("/report")).receipt(response.purchase().unwrap().receipt());
    shown().send().await.unwrap();
    shown().header("authorization", "Basic b3du").send().await.unwrap();
    assert_eq!(s.wire.headers("authorization")[3..], [&bearer, "Basic b3du"]);
}

fn option(id: &str, amount: &str) -> PaymentOption {
    PaymentOption::new(id, amount.parse().unwrap(), SERVER).unwrap()
}

#[tokio::test]
async fn the_first_option_that_budget_and_wallet_allow_is_paid() {
    let s = Shop::new();
    let options = [
        option("other currency", "0.01 GBP"),
        option("dear", "9.00 USD"),
        option("other rail", "0.01 USD").with_network("unsupported"),
        option("dollars", "0.60 USD"),
        option("euros", "0.60 EUR"),
    ];
    let price = (options.into_iter())
        .fold(Price::free(), |price, option| price.or(option, &s.receipts.did).unwrap());
    let budget = per_day("1.00 USD").and(per_day("1.00 EUR"));
    let client = s.client_with(s.selling(price, payment_id), budget);
    for id in ["dollars", "euros"] {
        assert_eq!(get(&client, "/a").await.unwrap().purchase().unwrap().option().id(), id);
    }
    assert_eq!(get(&client, "/a").await.unwrap_err().kind(), ClientErrorKind::OverBudget);
}

#[tokio::test]
async fn a_mistake_in_a_request_shows_when_it_is_sent() {
    let s = Shop::new();
    let client = s.client(s.stall());
    for request in [
        client.get("api.example/report"),
        client.get("ftp://api.example/"),
        client.get("https://user:secret@api.example/"),
        client.get(url("/")).header("note", "two\r\nlines: yes"),
    ] {
        let error = request.send().await.unwrap_err();
        assert_eq!(error.kind(), ClientErrorKind::Request);
        assert!(!format!("{error} {error:?}").contains("secret"));
    }
    assert!(s.wire.sent().is_empty());
}

#[tokio::test]
async fn a_refusal_keeps_its_reason_and_loses_its_control_characters() {
    let s = Shop::new();
    let problem = json!({"code": "policy_denied", "detail": "no\u{1b}[2J\nway"});
    let client = s.client(s.app(async move || (StatusCode::FORBIDDEN, Json(problem))));
    let error = get(&client, "/a").await.unwrap().error_for_status().await.unwrap_err();
    assert_eq!(
        (error.code(), error.status()),
        (Some(Code::PolicyDenied), Some(StatusCode::FORBIDDEN))
    );
    assert!(error.to_string().ends_with(r"policy_denied: no\u{1b}[2J\nway"), "{error}");
}
