//! A receipt is good for what it bought, and a refused one stays good there.

use std::time::Duration;

use ack_axum::Code::*;
use ack_axum::proto::{PaymentOption, PaymentRequest};
use ack_axum::{AckPayLayer, PaidReceipt, Price};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::kit::{Call, OWNER, Party, SERVER, World, claims_of, did, patched};
use super::report;

fn shop(w: &World) -> Router {
    w.app(report).layer(w.pay()).layer(w.id())
}

#[tokio::test]
async fn the_handler_learns_who_paid_what_and_the_payer_may_be_somebody_else() {
    let w = World::new();
    let facts = async |paid: PaidReceipt| {
        let amount = paid.amount().to_string();
        Json(json!([
            paid.payer(),
            amount,
            paid.request_id(),
            paid.issuer(),
            paid.metadata(),
            paid.token()
        ]))
    };
    let app = w.app(facts).layer(w.pay()).layer(w.id());
    let quote = w.quote(&app, Call::get("/x").signed(&w.alice)).await;
    let metadata = json!({"vc": {"credentialSubject": {"metadata": {"tx": "0x1"}}}});
    let receipt = w.receipts.jwt(patched(w.receipts.receipt(&quote, &did(OWNER)), &metadata));
    let seen =
        w.serves(&app, Call::get("/x").header("ack-receipt", &receipt).signed(&w.alice)).await;
    let id = &claims_of(&quote)["id"];
    assert_eq!(seen.json(), json!([OWNER, "0.05 USD", id, w.receipts.did, {"tx": "0x1"}, receipt]));
}

#[tokio::test]
async fn a_receipt_is_bound_to_the_method_url_body_and_caller() {
    let w = World::new();
    let dear = AckPayLayer::new(&w.server, Price::new("5 USD", &w.receipts.did).unwrap());
    let app =
        (w.app(report).layer(w.pay()).route("/dear", w.counted(report).layer(dear))).layer(w.id());
    let paid = w.buy(&app, Call::post("/doc/1?n=1", "small")).await;
    let at = |path: &str| Call { path: path.into(), ..paid.clone() };
    for call in [
        at("/dear"),
        at("/doc/2?n=1"),
        at("/doc/1?n=1000"),
        at("/doc/1?n=1&n=1000"),
        at("/doc/1"),
        Call { method: "DELETE", ..paid.clone() },
        Call { body: "large".into(), ..paid.clone() },
    ] {
        w.refuses(&app, call.signed(&w.alice), ReceiptMismatch, "method, URL or body").await;
    }
    w.refuses(&app, paid.signed(&w.party()), ReceiptMismatch, "another caller").await;
    w.refuses(&app, paid.clone(), ProofMissing, "").await;
    w.serves(&app, paid.signed(&w.alice)).await;
}

#[tokio::test]
async fn a_wrong_receipt_is_refused() {
    let w = World::new();
    let (app, now, stranger) = (shop(&w), w.now(), w.web_party("stranger.example"));
    let quote = w.quote(&app, Call::get("/x").signed(&w.alice)).await;
    let claims = w.receipts.receipt(&quote, &w.alice.did);
    let with = |patch| w.receipts.jwt(patched(claims.clone(), &patch));
    let subject = |patch: Value| with(json!({"vc": {"credentialSubject": patch}}));
    let requote =
        |signer: &Party, patch| w.receipt(&signer.jwt(patched(claims_of(&quote), &patch)));
    let us = Party { key: w.key.clone(), ..stranger.clone() };
    let option = PaymentOption::new("usd", "0.05 USD".parse().unwrap(), SERVER).unwrap();
    let invoice = w.server.issue_quote(&PaymentRequest::new("i", [option]).unwrap()).await.unwrap();
    let call = |receipt: &str| Call::get("/x").header("ack-receipt", receipt).signed(&w.alice);
    for (receipt, code, cause) in [
        ("junk".into(), Unreadable, "not a JWT"),
        ("x".repeat((16 << 10) + 1), TooLarge, "receipt"),
        (stranger.jwt(stranger.receipt(&quote, &w.alice.did)), ReceiptInvalid, "not trusted"),
        (stranger.jwt(claims.clone()), ReceiptInvalid, "not made by"),
        (with(json!({"exp": now - 61})), ReceiptExpired, "expired"),
        (with(json!({"nbf": now + 61})), ReceiptExpired, "not valid before"),
        (with(json!({"sub": "somebody"})), ReceiptInvalid, "its subject"),
        (with(json!({"vc": {"type": "ControllerCredential"}})), ReceiptInvalid, "its type"),
        (quote.clone(), ReceiptInvalid, "this is a quote"),
        (subject(json!({"id": OWNER})), ReceiptInvalid, "disagree"),
        (subject(json!({"paymentOptionId": "nope"})), ReceiptInvalid, "no option"),
        (subject(json!({"paymentOptionId": null})), ReceiptInvalid, "`paymentOptionId`"),
        (subject(json!({"paymentRequestToken": "junk"})), ReceiptInvalid, "the quote"),
        (subject(json!({"metadata": "x"})), ReceiptInvalid, "`metadata`"),
        (requote(&stranger, json!({"ack": {"uses": 99}})), ReceiptInvalid, "not made by"),
        (requote(&stranger, json!({"iss": stranger.did})), ReceiptInvalid, "quote of this server"),
        (w.receipt(invoice.as_str()), ReceiptInvalid, "quote of this server"),
        (
            requote(&us, json!({"ack": {"receiptIssuers": {"usd": null}}})),
            ReceiptInvalid,
            "this server",
        ),
        (requote(&us, json!({"sub": "other"})), ReceiptInvalid, "`sub`"),
        (requote(&us, json!({"ack": {"v": 2}})), ReceiptInvalid, "unknown form"),
        (requote(&us, json!({"ack": {"period": 9}})), ReceiptInvalid, "sells nothing"),
    ] {
        w.refuses(&app, call(&receipt), code, cause).await;
    }
    assert_eq!(w.documents.lookups(), 0);
    w.serves(&app, call(&with(json!({})))).await;
}

#[tokio::test]
async fn a_payment_that_settled_late_is_honoured_until_the_quote_says() {
    let w = World::new();
    let brief = w.price().redeemable(Duration::from_secs(5));
    for (price, seconds) in [(w.price(), 900 + 86_400), (brief, 900 + 5)] {
        let app = w.app(report).layer(AckPayLayer::new(&w.server, price).bearer());
        let quotes = [w.quote(&app, Call::get("/x")).await, w.quote(&app, Call::get("/x")).await];
        let call = |quote| Call::get("/x").header("ack-receipt", w.receipt(quote));
        w.wait(seconds);
        w.serves(&app, call(&quotes[0])).await;
        w.refuses(&app, call(&quotes[0]), ReceiptSpent, "").await;
        w.wait(1);
        w.refuses(&app, call(&quotes[1]), ReceiptExpired, "could be redeemed until").await;
    }
}

#[tokio::test]
async fn a_bearer_token_is_a_receipt_only_if_it_says_so() {
    let w = World::new();
    let (app, call) = (w.app(report).layer(w.pay().bearer()), Call::get("/x"));
    let fresh = async || w.receipt(&w.quote(&app, call.clone()).await);
    let (a, b, c) = (fresh().await, fresh().await, fresh().await);
    let own = format!("Bearer {}", w.alice.credential.as_ref().unwrap());
    for value in ["Bearer opaque", &own, &format!("Basic {a}")] {
        let call = call.header("authorization", value).header("ack-receipt", "");
        w.refuses(&app, call, PaymentRequired, "no receipt").await;
    }
    let both = |header: &str, bearer: &str| {
        call.header("ack-receipt", header).header("authorization", bearer)
    };
    w.refuses(&app, both(&a, &format!("Bearer {b}")), Unreadable, "two different").await;
    w.serves(&app, both(&a, &format!("Bearer {a}"))).await;
    w.serves(&app, both(&b, &own)).await;
    w.serves(&app, call.header("authorization", format!("bEaReR  {c}"))).await;
}

#[tokio::test]
async fn selling_without_identity_must_be_asked_for() {
    let w = World::new();
    let bearer = w.app(report).layer(w.pay().bearer()).layer(w.id().optional());
    let (strict, call) = (w.app(report).layer(w.pay()).layer(w.id().optional()), Call::get("/x"));
    w.refuses(&strict, call.clone(), ProofMissing, "buying this").await;
    let anybodys = call.header("ack-receipt", w.receipt(&w.quote(&bearer, call.clone()).await));
    w.refuses(&strict, anybodys.signed(&w.alice), ReceiptMismatch, "another caller").await;
    w.serves(&bearer, anybodys.signed(&w.party())).await;
    let hers = w.buy(&bearer, call).await;
    w.refuses(&bearer, hers.clone(), ReceiptMismatch, "another caller").await;
    w.serves(&bearer, hers.signed(&w.alice)).await;
}

#[tokio::test]
async fn an_outage_is_never_a_402_and_the_receipt_works_afterwards() {
    let mut w = World::new();
    w.receipts = w.web_party("receipts.example");
    let app = shop(&w);
    let paid = w.buy(&app, Call::get("/x")).await;
    for (method, code) in
        [("", DidUnavailable), ("mark", StoreUnavailable), ("claim", StoreUnavailable)]
    {
        w.documents.set_down(code == DidUnavailable);
        w.store.fail(method);
        let seen = w.refuses(&app, paid.signed(&w.alice), code, "").await;
        assert!(seen.status == 503 && !seen.text.contains("paymentRequest"));
        w.wait(seen.header("retry-after").parse().unwrap());
    }
    w.store.fail("");
    w.serves(&app, paid.signed(&w.alice)).await;
}
