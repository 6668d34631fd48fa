//! A payment that the seller will not answer for is replaced only on the user's word.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ack_axum::Code;
use ack_axum::client::{Client, ClientError, ClientErrorKind as Kind, Response};
use axum::Router;
use axum::extract::Request;
use futures_util::future::join_all;
use http::StatusCode;
use serde_json::json;

use super::kit::{Fate, Fault, Shop, get, payment_id, url};

async fn failure(sent: Result<Response, ClientError>) -> ClientError {
    match sent {
        Ok(response) => response.error_for_status().await.unwrap_err(),
        Err(error) => error,
    }
}

async fn with_the_word(client: &Client) -> Result<Response, ClientError> {
    client.get(url("/a")).pay_again().send().await
}

/// A seller behind a gateway that drops the receipt, until it is mended.
fn behind_a_gateway(s: &Shop, uses: u32) -> (Router, Arc<AtomicBool>) {
    let is_mended = Arc::new(AtomicBool::new(false));
    let passes_receipts = is_mended.clone();
    let gateway = tower::util::MapRequestLayer::new(move |mut request: Request| {
        if !passes_receipts.load(Ordering::SeqCst) {
            request.headers_mut().remove("ack-receipt");
        }
        request
    });
    let pay = ack_axum::AckPayLayer::new(&s.server, s.price().uses(uses).unwrap());
    (s.app(payment_id).layer(pay).layer(gateway).layer(s.id()), is_mended)
}

#[tokio::test(start_paused = true)]
async fn a_gateway_that_drops_the_receipt_is_named_and_paid_once() {
    for uses in [1, 5] {
        let s = Shop::new();
        let (app, is_mended) = behind_a_gateway(&s, uses);
        let error = get(&s.client(app.clone()), "/a").await.unwrap_err();
        assert!(error.kind() == Kind::NotHonoured && error.needs_pay_again());
        assert!(error.to_string().contains("gateway"), "{error}");
        let client = s.client(app);
        let errors = join_all((0..6).map(|_| get(&client, "/a"))).await;
        assert!(errors.iter().all(|sent| sent.as_ref().is_err_and(ClientError::needs_pay_again)));
        is_mended.store(true, Ordering::SeqCst);
        assert_eq!(with_the_word(&client).await.unwrap().status(), 200);
        assert_eq!(s.purse.payments(), 1);
    }
}

#[tokio::test]
async fn the_word_is_good_for_one_more_payment() {
    for uses in [1, 5] {
        let s = Shop::new();
        let client = s.client(behind_a_gateway(&s, uses).0);
        for payments in [1, 2] {
            assert!(with_the_word(&client).await.unwrap_err().needs_pay_again());
            assert_eq!(s.purse.payments(), payments);
        }
    }
}

#[tokio::test]
async fn no_refusal_of_a_receipt_makes_the_next_call_pay() {
    use Code::*;
    for code in [SaleUnanswered, ReceiptSpent, ReceiptInvalid, ReceiptRevoked, ReceiptMismatch] {
        let s = Shop::new();
        let client = s.client(s.stall());
        s.wire.rewrite(move |head, text| {
            if head.status == StatusCode::PAYMENT_REQUIRED {
                return text;
            }
            head.status = code.status();
            head.headers.remove("ack-use");
            json!({"code": code.as_str()}).to_string()
        });
        for _ in 0..3 {
            let error = failure(get(&client, "/a").await).await;
            assert_eq!((error.code(), error.needs_pay_again()), (Some(code), true));
        }
        assert_eq!(s.purse.payments(), 1);
        with_the_word(&client).await.unwrap();
        assert_eq!(s.purse.payments(), 2);
    }
}

#[tokio::test]
async fn a_receipt_that_has_lapsed_unused_waits_for_the_word() {
    let s = Shop::new();
    let client = s.client(s.stall());
    s.wire.then(Fault::LoseRequest);
    get(&client, "/a").await.unwrap_err();
    s.wait(2 * 86_400);
    let error = failure(get(&client, "/a").await).await;
    assert_eq!((error.code(), s.purse.payments()), (Some(Code::ReceiptExpired), 1));
    assert_eq!(with_the_word(&client).await.unwrap().status(), 200);
    assert_eq!((get(&client, "/a").await.unwrap().status().as_u16(), s.purse.payments()), (200, 3));
}

#[tokio::test]
async fn the_word_does_not_give_up_a_payment_that_is_pending() {
    let s = Shop::new();
    let client = s.client(s.stall());
    for _ in 0..2 {
        s.purse.then(Fate::TimeOut);
        assert_eq!(with_the_word(&client).await.unwrap_err().kind(), Kind::PaymentPending);
    }
    assert_eq!(
        (with_the_word(&client).await.unwrap().status().as_u16(), s.purse.payments()),
        (200, 1)
    );
}

#[tokio::test]
async fn a_handler_that_fails_until_the_use_is_gone_is_paid_once() {
    let s = Shop::new();
    let client = s.client(s.selling(s.price(), async || StatusCode::INTERNAL_SERVER_ERROR));
    for attempt in 1..=9 {
        let error = failure(get(&client, "/a").await).await;
        // Three uses go back and the fourth stays spent. Then a GET runs again three times.
        assert_eq!(error.needs_pay_again(), attempt == 4 || attempt > 7, "{attempt}: {error}");
    }
    assert_eq!((s.purse.payments(), s.runs()), (1, 7));
    assert_eq!((with_the_word(&client).await.unwrap().status().as_u16(), s.runs()), (500, 8));
    assert_eq!(s.purse.payments(), 2);
}
