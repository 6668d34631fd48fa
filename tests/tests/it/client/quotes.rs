//! What is checked of a quote before it is paid.

use ack_axum::Code;
use ack_axum::client::{ClientError, ClientErrorKind, Response};
use ack_axum::proto::Timestamp;
use http::StatusCode;
use serde_json::{Value, json};

use super::kit::{Shop, get, resigned, status, url};
use crate::server::kit::{Call, Party, SERVER, did, patched};

fn forge(s: &Shop, signer: &Party, patch: Value) {
    let signer = signer.clone();
    s.wire.rewrite(move |_, text| resigned(text, "/paymentRequestToken", &signer, &patch));
}

#[track_caller]
fn assert_unpaid(s: &Shop, outcome: Result<Response, ClientError>, cause: &str) -> Option<Code> {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ClientErrorKind::Unverified, "{error}");
    assert!(error.to_string().contains(cause), "{error}");
    assert!(s.purse.orders().is_empty());
    error.code()
}

#[tokio::test]
async fn each_claim_is_checked() {
    let s = Shop::new();
    let (client, past) = (s.client(s.stall()), Timestamp::from_unix(s.now() - 3600).to_string());
    for (patch, cause) in [
        (json!({"exp": null, "expiresAt": past}), "expired"),
        (json!({"exp": s.now(), "expiresAt": null}), "expired"),
        (json!({"expiresAt": "soon"}), "expiresAt"),
        (json!({"ack": {"resource": "other"}}), "another request"),
        (json!({"ack": {"caller": s.party().did}}), "another caller"),
        (json!({"ack": {"redeemBy": 0}}), "no longer be redeemed"),
        (json!({"ack": {"redeemBy": s.now()}}), "no longer be redeemed"),
        (json!({"ack": {"v": 2}}), "unknown form"),
        (json!({"sub": "other"}), "`sub`"),
        (json!({"paymentOptions": []}), "the quote"),
    ] {
        forge(&s, &s.seller, patch);
        assert_unpaid(&s, get(&client, "/report").await, cause);
    }
    forge(&s, &s.seller, json!({}));
    assert_eq!(status(&client, "/report").await, 200);
}

#[tokio::test]
async fn the_signature_must_be_the_servers() {
    let s = Shop::new();
    forge(&s, &s.party(), json!({}));
    assert_unpaid(&s, get(&s.client(s.stall()), "/report").await, "sign");
}

#[tokio::test]
async fn the_signer_must_be_the_server_that_was_called() {
    let s = Shop::new();
    let client = s.client(s.stall());
    let hosts = [
        "evil.example",
        "api.example.evil.example",
        "api.exam",
        "api.example%3A8443",
        "api.example:rep",
    ];
    for signer in hosts.map(|host| s.web_party(host)).into_iter().chain([s.party()]) {
        forge(&s, &signer, json!({"iss": signer.did}));
        let code = assert_unpaid(&s, get(&client, "/report").await, "not the server");
        assert_eq!(code, Some(Code::NotTrusted));
    }
}

#[tokio::test]
async fn a_server_that_is_named_takes_the_place_of_the_urls() {
    let s = Shop::new();
    let (client, shop) = (s.client(s.stall()), s.web_party("shop.example"));
    let call = async |server| client.get(url("/report")).server(server).send().await;
    assert_unpaid(&s, call(shop.did.clone()).await, "not the server");
    forge(&s, &shop, json!({"iss": shop.did}));
    assert_unpaid(&s, call(did(SERVER)).await, "not the server");
    assert!(call(shop.did.clone()).await.unwrap().purchase().is_some());
}

#[tokio::test]
async fn a_real_quote_for_another_request_is_not_paid() {
    let s = Shop::new();
    for call in [
        Call::post("/b", "1"),
        Call::post("/a?n=2", "1"),
        Call::post("/a", "2"),
        Call::new("PUT", "/a", "1"),
    ] {
        let offer = call.signed(&s.alice).send(&s.stall()).await.text;
        let client = s.client(s.app(async move || (StatusCode::PAYMENT_REQUIRED, offer)));
        assert_unpaid(&s, client.post(url("/a")).body("1").send().await, "another request");
    }
}

#[tokio::test]
async fn the_json_beside_the_token_has_no_say() {
    let s = Shop::new();
    s.wire.rewrite(|_, text| text.replace("USD", "EUR").replace(SERVER, "did:web:evil.example"));
    let response = get(&s.client(s.stall()), "/report").await.unwrap();
    let option = response.purchase().unwrap().option();
    assert_eq!((option.amount().currency(), option.recipient()), ("USD", SERVER));
}

#[tokio::test]
async fn an_option_that_cannot_be_read_does_not_spoil_the_others() {
    let usd =
        json!({"id": "usd", "amount": 5, "decimals": 2, "currency": "USD", "recipient": SERVER});
    let other = |patch: Value| patched(patched(usd.clone(), &json!({"id": "other"})), &patch);
    let tether = other(json!({"currency": "USD₮0"}));
    for odd in
        [tether.clone(), other(json!({"amount": "0.05"})), other(json!({"amount": 0})), json!(7)]
    {
        for options in [[&usd, &odd], [&odd, &usd]] {
            let s = Shop::new();
            forge(&s, &s.seller, json!({"paymentOptions": options}));
            assert_eq!(status(&s.client(s.stall()), "/report").await, 200);
            assert_eq!(s.purse.orders().len(), 1);
        }
    }
    let s = Shop::new();
    let many: Vec<_> = (0..16).map(|_| json!(7)).chain([usd.clone()]).collect();
    for (options, cause) in [
        (json!([tether]), "is not a currency"),
        (json!([patched(tether.clone(), &json!({"id": "usd"})), usd]), "two options have the id"),
        (json!(many), "1 to 16"),
    ] {
        forge(&s, &s.seller, json!({"paymentOptions": options}));
        assert_unpaid(&s, get(&s.client(s.stall()), "/report").await, cause);
    }
}
