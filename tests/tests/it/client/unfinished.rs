//! Which call a payment that has not been used is kept for, and for how long.

use ack_axum::client::{Client, ClientErrorKind as Kind};
use ack_axum::{AckPayLayer, Error};
use http::StatusCode;
use serde_json::{Value, json};

use super::kit::{Fault, Shop, get, payment_id, resigned, url};
use crate::server::kit::{Call, unique};

/// A client of a server that answers every request with a quote that has these terms.
async fn always_asked(s: &Shop, terms: impl Fn() -> Value + Send + Sync + 'static) -> Client {
    let offer = Call::get("/a").signed(&s.alice).send(&s.stall()).await.text;
    let seller = s.seller.clone();
    s.wire.rewrite(move |_, text| {
        resigned(text, "/paymentRequestToken", &seller, &json!({"ack": terms()}))
    });
    s.client(s.app(async move || (StatusCode::PAYMENT_REQUIRED, offer)))
}

#[tokio::test]
async fn a_receipt_is_kept_whatever_its_terms_say() {
    let s = Shop::new();
    let soon = s.now() + 1;
    let client = always_asked(&s, move || json!({"redeemBy": soon})).await;
    for wait in [0, 2, 30 * 86_400] {
        s.wait(wait);
        assert_eq!(get(&client, "/a").await.unwrap_err().kind(), Kind::NotHonoured);
    }
    assert_eq!(s.purse.payments(), 1);
}

#[tokio::test]
async fn a_server_that_always_asks_gains_nothing_by_naming_new_variants() {
    let s = Shop::new();
    let client = always_asked(&s, || json!({"variant": unique()})).await;
    for _ in 0..3 {
        assert_eq!(get(&client, "/a").await.unwrap_err().kind(), Kind::NotHonoured);
    }
    assert_eq!(s.purse.payments(), 1);
}

#[tokio::test]
async fn a_receipt_waits_for_its_own_variant() {
    for (first, second) in [("gold", "tin"), ("gold", "plain"), ("plain", "gold")] {
        let s = Shop::new();
        let price = s.price();
        let pay = AckPayLayer::dynamic(&s.server, move |request| {
            let price = match request.headers()["tier"].to_str().unwrap() {
                "plain" => price.clone(),
                tier => price.clone().variant(tier),
            };
            async { Ok::<_, Error>(price) }
        });
        let client = s.client(s.app(payment_id).layer(pay).layer(s.id()));
        let call = |tier: &'static str| client.get(url("/a")).header("tier", tier).send();
        s.wire.then(Fault::LoseRequest);
        let lost = call(first).await.unwrap_err();
        assert_eq!(call(second).await.unwrap().status(), 200);
        let again = call(first).await.unwrap();
        assert_eq!(again.purchase().map(|paid| paid.receipt()), lost.receipt());
        assert_eq!((again.status().as_u16(), s.purse.payments()), (200, 2));
    }
}

#[tokio::test]
async fn a_body_that_breaks_off_is_incomplete_only_if_it_was_served() {
    for (code, kind) in [(200, Kind::Incomplete), (500, Kind::Transport)] {
        let s = Shop::new();
        let code = StatusCode::from_u16(code).unwrap();
        let client = s.client(s.selling(s.price(), async move || code));
        s.wire.then(Fault::LoseBody);
        let error = get(&client, "/a").await.unwrap().bytes().await.unwrap_err();
        get(&client, "/a").await.unwrap();
        assert_eq!((error.kind(), s.purse.payments()), (kind, 1));
    }
}
