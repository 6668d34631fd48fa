//! Prices, and the quotes that they make.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use ack_axum::Code::*;
use ack_axum::proto::{Money, PaymentOption, Timestamp};
use ack_axum::{AckPayLayer, BoxError, PaidReceipt, Price};
use serde_json::json;

use super::kit::{Call, OWNER, SERVER, World, claims_of, patched};
use super::report;

fn usdc() -> PaymentOption {
    PaymentOption::new("usdc", "4 USDC".parse().unwrap(), "0xabc")
        .unwrap()
        .with_network("eip155:8453")
}

#[tokio::test]
async fn a_402_holds_the_request_and_its_token_and_stores_nothing() {
    let w = World::new();
    let price = w.price().description("A report").callback("https://api.example/paid");
    let app = w.app(report).layer(AckPayLayer::new(&w.server, price).bearer());
    let seen = w.turns_away(&app, Call::get("/secret-path"), PaymentRequired, "no receipt").await;
    assert_eq!((seen.status, seen.header("cache-control").as_str()), (402, "no-store"));
    let (offer, expiry) = (seen.json(), w.now() + 900);
    let (request, claims) =
        (&offer["paymentRequest"], claims_of(offer["paymentRequestToken"].as_str().unwrap()));
    let option = json!({
        "id": "usd", "amount": "5", "decimals": 2, "currency": "USD",
        "recipient": SERVER, "receiptService": w.receipts.did,
    });
    let expected = json!({
        "id": request["id"], "description": "A report", "serviceCallback": "https://api.example/paid",
        "expiresAt": Timestamp::from_unix(expiry).to_string(), "paymentOptions": [option],
    });
    assert_eq!(*request, expected);
    let added = json!({"iss": SERVER, "sub": request["id"], "iat": w.now(), "exp": expiry, "ack": claims["ack"]});
    assert_eq!(claims, patched(expected, &added));
    assert!(!claims.to_string().contains("secret-path"));
    assert_ne!(claims_of(&w.quote(&app, Call::get("/secret-path")).await)["id"], claims["id"]);
}

#[test]
fn a_price_that_makes_no_sense_cannot_be_configured() {
    for amount in ["", "5", "0 USD", "-1 USD", "1e3 USD", "1,5 USD", "0.0000001 USDC", "1 XYZ"] {
        assert!(Price::new(amount, OWNER).is_err(), "{amount}");
    }
    for number in ["", ".", "5.", "1,5"] {
        let error = Money::with_decimals(number, 2, "USD").unwrap_err();
        assert!(error.to_string().contains("at most one point"), "{error}");
    }
    for (id, recipient) in [("", "0xabc"), ("usdc", "")] {
        assert!(PaymentOption::new(id, "4 USDC".parse().unwrap(), recipient).is_err());
    }
    let price = || Price::new("0.05 USD", OWNER).unwrap();
    for wrong in [
        Price::new("0.05 USD", "https://receipts.example"),
        price().uses(0),
        price().period(Duration::from_millis(999)),
        price().or(usdc().with_receipt_service(SERVER), OWNER),
        price().or(usdc(), OWNER).unwrap().or(usdc(), OWNER),
    ] {
        assert_eq!(wrong.unwrap_err().kind(), ack_axum::ErrorKind::Invalid);
    }
}

#[tokio::test]
async fn a_quote_too_large_to_come_back_in_a_receipt_is_not_given() {
    let w = World::new();
    let pay = AckPayLayer::new(&w.server, w.price().description("x".repeat(8 << 10))).bearer();
    w.refuses(&w.app(report).layer(pay), Call::get("/x"), Misconfigured, "shorten").await;
}

#[tokio::test]
async fn each_option_has_its_own_issuer_and_one_quote_is_one_purchase() {
    let w = World::new();
    let chain = w.party();
    let price =
        w.price().or(usdc().with_receipt_service("https://chain.example"), &chain.did).unwrap();
    let app = w.app(report).layer(AckPayLayer::new(&w.server, price).bearer());
    let quote = w.quote(&app, Call::get("/x")).await;
    let call = |issuer: &super::kit::Party, option| {
        let patch = json!({"vc": {"credentialSubject": {"paymentOptionId": option}}});
        let receipt = issuer.jwt(patched(issuer.receipt(&quote, &w.alice.did), &patch));
        Call::get("/x").header("ack-receipt", receipt)
    };
    w.refuses(&app, call(&chain, "usd"), ReceiptInvalid, "not trusted for that option").await;
    w.refuses(&app, call(&w.receipts, "usdc"), ReceiptInvalid, "not trusted for that option").await;
    assert_eq!(w.serves(&app, call(&chain, "usdc")).await.text, "4.000000 USDC");
    w.refuses(&app, call(&w.receipts, "usd"), ReceiptSpent, "").await;
}

#[tokio::test]
async fn a_quote_stands_when_the_price_moves() {
    let (w, cents) = (World::new(), Arc::new(AtomicU64::new(5)));
    let (current, issuer) = (cents.clone(), w.receipts.did.clone());
    let pay = AckPayLayer::dynamic(&w.server, move |_| {
        let cents = current.load(Ordering::SeqCst);
        let price = Price::from_money(Money::new(cents.into(), 2, "USD").unwrap(), &issuer);
        async move { price?.uses(if cents == 5 { 1 } else { 9 }) }
    });
    let app = w.app(report).layer(pay).layer(w.id());
    let old = w.buy(&app, Call::get("/x")).await;
    cents.store(7, Ordering::SeqCst);
    assert_eq!(w.serves(&app, old.signed(&w.alice)).await.text, "0.05 USD");
    w.refuses(&app, old.signed(&w.alice), ReceiptSpent, "").await;
    let new = w.buy(&app, Call::get("/x")).await;
    assert_eq!(w.serves(&app, new.signed(&w.alice)).await.text, "0.07 USD");
}

#[tokio::test]
async fn an_issuer_that_was_dropped_counts_only_if_it_is_named_as_former() {
    let w = World::new();
    let shop = |pay| w.app(report).layer(pay).layer(w.id());
    let old = w.buy(&shop(w.pay()), Call::get("/x")).await;
    let pay = AckPayLayer::new(&w.server, Price::new("0.05 USD", &w.issuer.did).unwrap());
    w.refuses(&shop(pay.clone()), old.signed(&w.alice), ReceiptInvalid, "not trusted").await;
    let app = shop(pay.former_issuer(&w.receipts.did).unwrap());
    w.serves(&app, old.signed(&w.alice)).await;
    let new = w.buy(&app, Call::get("/x")).await;
    w.refuses(&app, new.signed(&w.alice), ReceiptInvalid, "not trusted").await;
}

#[tokio::test]
async fn a_pricer_sees_the_request_and_its_error_is_never_free() {
    let w = World::new();
    let (price, friend) = (w.price(), w.issuer.did.clone());
    let pay = AckPayLayer::dynamic(&w.server, move |request| {
        assert_eq!(
            (request.method().as_str(), request.uri().query(), request.body()),
            ("POST", Some("q"), &b"hi"[..])
        );
        let price = match request.headers().get("x-format").map(|name| name.to_str().unwrap()) {
            _ if *request.peer().unwrap().did() == friend => Ok(Price::free()),
            Some(format) => Ok(price.clone().variant(format)),
            None => Err(BoxError::from("secret")),
        };
        async { price }
    });
    let handler =
        async |paid: Option<PaidReceipt>, body: String| format!("{} {body}", paid.is_some());
    let (app, call) = (w.app(handler).layer(pay).layer(w.id()), Call::post("/x?q", "hi"));
    assert_eq!(w.serves(&app, call.signed(&w.issuer)).await.text, "false hi");
    let seen = w.refuses(&app, call.signed(&w.alice), PriceUnavailable, "").await;
    assert!(seen.status == 503 && !seen.text.contains("secret"));
    let text = w.buy(&app, call.header("x-format", "text")).await;
    w.refuses(&app, text.header("x-format", "film").signed(&w.alice), ReceiptMismatch, "variant")
        .await;
    assert_eq!(w.serves(&app, text.signed(&w.alice)).await.text, "true hi");
}
