//! Status lists, served from loopback. A status that cannot be established is an outage.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ack_axum::Code::*;
use ack_axum::Limits;
use ack_axum::proto::{StatusEncoding, StatusList, Token};
use ack_tests::Port;
use axum::Router;
use flate2::write::GzEncoder;
use http::StatusCode;
use serde_json::{Value, json};

use super::kit::{Call, Party, World, b64, patched};
use super::{echo, report, says};

/// 8,192 bits with the first one set, as the TypeScript SDK writes them.
const SDK_LIST: &str = "eJxrYBgFo2AUjFQAAAQeAIE=";

fn w3c_list(first_byte: u8, bytes: usize) -> String {
    let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&[vec![first_byte], vec![0; bytes - 1]].concat()).unwrap();
    format!("u{}", b64(gzip.finish().unwrap()))
}

/// A shop, and the host of its receipt issuer's list.
struct Shop {
    w: World,
    app: Router,
    url: String,
    answer: Arc<Mutex<(StatusCode, String)>>,
    fetches: Arc<AtomicUsize>,
}

impl Shop {
    async fn open() -> Self {
        let limits =
            Limits::default().status_list_bytes(1 << 16).fetch_time(Duration::from_secs(60));
        let w = World::with(|server| server.allow_loopback().limits(limits));
        let (port, answer) = (Port::bind().await, Arc::new(Mutex::new(Default::default())));
        let (url, fetches) = (format!("{}/list", port.origin()), Arc::new(AtomicUsize::new(0)));
        let (served, counter) = (answer.clone(), fetches.clone());
        port.serve(Router::new().fallback(async move || -> (StatusCode, String) {
            counter.fetch_add(1, Ordering::SeqCst);
            Clone::clone(&*served.lock().unwrap())
        }));
        Self { app: w.app(report).layer(w.pay()).layer(w.id()), w, url, answer, fetches }
    }

    /// Replaces the list, and waits until the old one is out of the cache.
    fn serve(&self, status: u16, body: impl ToString) {
        *self.answer.lock().unwrap() = (status.try_into().unwrap(), body.to_string());
        self.w.wait(60);
    }

    fn list(&self, issuer: &Party, encoded: &str) -> Value {
        let subject = json!({"statusPurpose": "revocation", "encodedList": encoded});
        let claims = issuer.states("BitstringStatusListCredential", &self.url, subject);
        patched(claims, &json!({"jti": self.url}))
    }

    fn entry(&self, patch: &Value) -> Value {
        let entry = json!({
            "type": "BitstringStatusListEntry",
            "statusPurpose": "revocation",
            "statusListIndex": "7",
            "statusListCredential": self.url,
        });
        patched(entry, patch)
    }

    /// An unsigned call whose receipt has these further claims.
    async fn paid_with(&self, issuer: &Party, claims: Value) -> Call {
        let (w, call) = (&self.w, Call::get("/x"));
        let quote = w.quote(&self.app, call.signed(&w.alice)).await;
        call.header(
            "ack-receipt",
            issuer.jwt(patched(issuer.receipt(&quote, &w.alice.did), &claims)),
        )
    }

    async fn paid(&self, entry: Value) -> Call {
        self.paid_with(&self.w.receipts, json!({"vc": {"credentialStatus": self.entry(&entry)}}))
            .await
    }
}

#[tokio::test]
async fn both_encodings_are_read_with_the_highest_bit_first() {
    let shop = Shop::open().await;
    let (Shop { w, app, url, .. }, mut list) = (&shop, StatusList::new());
    let (issuer, day) =
        (w.agent(w.receipts.key.clone()).build().unwrap(), Duration::from_secs(86_400));
    list.revoke(0).unwrap();
    let ours =
        async |form| issuer.issue_status_list(url, &list, form, day).await.unwrap().to_string();
    for body in [
        w.receipts.jwt(shop.list(&w.receipts, SDK_LIST)),
        w.receipts.jwt(shop.list(&w.receipts, &w3c_list(0x80, 16 << 10))) + "\n",
        ours(StatusEncoding::Sdk).await,
        ours(StatusEncoding::W3c).await,
    ] {
        shop.serve(200, body);
        for index in [json!("0"), json!(0)] {
            let revoked = shop.paid(json!({"statusListIndex": index})).await;
            w.refuses(app, revoked.signed(&w.alice), ReceiptRevoked, "").await;
        }
        w.serves(app, shop.paid(json!({})).await.signed(&w.alice)).await;
    }
    assert_eq!(shop.fetches.load(Ordering::SeqCst), 4);
}

#[tokio::test]
async fn a_list_that_gives_no_answer_is_an_outage_and_spends_nothing() {
    let shop = Shop::open().await;
    let (Shop { w, app, .. }, other) = (&shop, shop.w.party());
    let good = shop.list(&w.receipts, SDK_LIST);
    let signed = |patch| w.receipts.jwt(patched(good.clone(), &patch));
    let subject = |patch: Value| signed(json!({"vc": {"credentialSubject": patch}}));
    let call = shop.paid(json!({})).await;
    for (status, body, cause) in [
        (502, signed(json!({})), "failing"),
        (404, "secret".into(), "does not serve"),
        (200, "secret".into(), "not a signed"),
        (200, good["vc"].to_string(), "not signed"),
        (200, other.jwt(shop.list(&other, SDK_LIST)), "somebody else"),
        (200, other.jwt(good.clone()), "not made by"),
        (200, signed(json!({"jti": "https://secret.example/list"})), "`id`"),
        (200, signed(json!({"jti": null})), "`id`"),
        (200, signed(json!({"exp": w.now()})), "expired"),
        (200, signed(json!({"vc": {"type": "ControllerCredential"}})), "not a signed"),
        (200, subject(json!({"statusPurpose": "suspension"})), "for revocation"),
        (200, subject(json!({"statusSize": 2})), "one-bit"),
        (200, subject(json!({"encodedList": "secret!"})), "base64"),
        (200, subject(json!({"encodedList": "AAAA"})), "gzip"),
        (200, subject(json!({"encodedList": w3c_list(0, (1 << 16) + 1)})), "inflates"),
        (200, " ".repeat((1 << 16) + 1), "size limit"),
    ] {
        shop.serve(status, body);
        let seen = w.refuses(app, call.signed(&w.alice), StatusUnavailable, cause).await;
        assert_eq!((seen.status, seen.header("retry-after").as_str()), (503, "2"));
        assert!(!seen.text.contains("secret") && !seen.text.contains("paymentRequest"));
    }
    *shop.answer.lock().unwrap() = (StatusCode::OK, signed(json!({})));
    w.wait(2);
    w.serves(app, call.signed(&w.alice)).await;
    w.serves(app, shop.paid(json!({"statusListIndex": "8191"})).await.signed(&w.alice)).await;
    let past_the_end = shop.paid(json!({"statusListIndex": "8192"})).await;
    w.refuses(app, past_the_end.signed(&w.alice), StatusUnavailable, "ends before").await;
}

#[tokio::test]
async fn no_list_is_fetched_for_a_receipt_that_is_wrong() {
    let shop = Shop::open().await;
    let Shop { w, app, .. } = &shop;
    for (patch, cause) in [
        (json!({"statusListIndex": "abc"}), "whole number"),
        (json!({"statusListIndex": "-1"}), "whole number"),
        (json!({"statusListIndex": "+7"}), "whole number"),
        (json!({"statusListIndex": 1.5}), "whole number"),
        (json!({"statusListIndex": null}), "whole number"),
        (json!({"statusPurpose": "suspension"}), "for revocation"),
        (json!({"type": "StatusList2021Entry"}), "for revocation"),
        (json!({"statusSize": 2}), "one-bit"),
        (json!({"statusListCredential": "urn:list"}), "HTTP URL"),
    ] {
        w.refuses(app, shop.paid(patch).await.signed(&w.alice), ReceiptInvalid, cause).await;
    }
    let (entry, stranger) = (shop.entry(&json!({})), w.party());
    let forger = Party { key: stranger.key.clone(), ..w.receipts.clone() };
    let status = json!({"vc": {"credentialStatus": entry}});
    for (issuer, claims, cause) in [
        (&stranger, status.clone(), "not trusted"),
        (&forger, status.clone(), "not made by"),
        (&w.receipts, json!({"vc": {"credentialStatus": vec![entry; 5]}}), "over 4"),
        (&w.receipts, patched(status, &json!({"credentialStatus": []})), "disagree"),
    ] {
        let call = shop.paid_with(issuer, claims).await;
        w.refuses(app, call.signed(&w.alice), ReceiptInvalid, cause).await;
    }
    assert_eq!(shop.fetches.load(Ordering::SeqCst), 0);
}

#[tokio::test]
async fn any_entry_revokes_wherever_it_stands() {
    let shop = Shop::open().await;
    let Shop { w, app, .. } = &shop;
    shop.serve(200, w.receipts.jwt(shop.list(&w.receipts, SDK_LIST)));
    let (clear, set) = (shop.entry(&json!({})), shop.entry(&json!({"statusListIndex": "0"})));
    for claims in
        [json!({"credentialStatus": set}), json!({"vc": {"credentialStatus": [clear, set]}})]
    {
        let call = shop.paid_with(&w.receipts, claims).await;
        w.refuses(app, call.signed(&w.alice), ReceiptRevoked, "").await;
    }
}

#[tokio::test]
async fn revoking_a_credential_ends_its_handshake() {
    let shop = Shop::open().await;
    let w = &shop.w;
    let status = json!({"vc": {"credentialStatus": shop.entry(&json!({}))}});
    let credential = Some(w.issuer.jwt(patched(w.issuer.vouch(&w.alice.did), &status)));
    let app = w.app(echo).layer(w.id_for(w.by_issuer()));
    let message = || Call::message(&w.alice.seal(&says("hi"), &json!({})));
    shop.serve(200, w.issuer.jwt(shop.list(&w.issuer, SDK_LIST)));
    w.greet(&app, &Party { credential, ..w.alice.clone() }).await;
    w.serves(&app, message()).await;
    // The cached list is good for its signer alone.
    let receipt = shop.paid(json!({})).await.signed(&w.alice);
    w.refuses(&shop.app, receipt, StatusUnavailable, "somebody else").await;
    shop.serve(500, "");
    w.turns_away(&app, message(), StatusUnavailable, "").await;
    shop.serve(200, w.issuer.jwt(shop.list(&w.issuer, &w3c_list(0x01, 16 << 10))));
    w.turns_away(&app, message(), CredentialRevoked, "").await;
}

#[tokio::test]
async fn a_list_is_not_kept_for_longer_than_the_document_that_it_was_checked_with() {
    let shop = Shop::open().await;
    let (w, issuer) = (&shop.w, shop.w.web_party("id.example"));
    let issuers = [issuer.did.clone()];
    let credential = |patch| Token::new(issuer.jwt(patched(issuer.vouch(&w.alice.did), &patch)));
    let listed = credential(json!({"vc": {"credentialStatus": shop.entry(&json!({}))}}));
    shop.serve(200, issuer.jwt(shop.list(&issuer, SDK_LIST)));
    w.server.verify_credential(&credential(json!({})), &issuers).await.unwrap();
    for (seconds, fetches) in [(58, 1), (1, 1), (1, 2)] {
        w.wait(seconds);
        w.server.verify_credential(&listed, &issuers).await.unwrap();
        assert_eq!(shop.fetches.load(Ordering::SeqCst), fetches);
    }
}

#[tokio::test]
async fn a_list_of_the_data_model_2_is_read_and_held_to_the_same_rules() {
    let shop = Shop::open().await;
    let (Shop { w, app, url, .. }, other) = (&shop, shop.w.party());
    let date = |unix| ack_axum::proto::Timestamp::from_unix(unix).to_string();
    let good = json!({
        "@context": ["https://www.w3.org/ns/credentials/v2"],
        "id": url,
        "type": ["VerifiableCredential", "BitstringStatusListCredential"],
        "issuer": w.receipts.did,
        "validFrom": date(w.now()),
        "credentialSubject": {
            "id": format!("{url}#list"),
            "type": "BitstringStatusList",
            "statusPurpose": "revocation",
            "encodedList": w3c_list(0x80, 16 << 10),
        },
    });
    let by = |signer: &Party, patch: Value| {
        let header = json!({"typ": "vc+jwt", "cty": "vc"});
        signer.jwt_with(&header, &patched(good.clone(), &patch).to_string())
    };
    let signed = |patch| by(&w.receipts, patch);
    let (soon, later) = (w.now() + 7200, w.now() + 9000);
    let enveloped = format!("data:application/vc+jwt,{}", signed(json!({})));
    for body in [
        signed(json!({})),
        signed(json!({"issuer": {"id": w.receipts.did, "name": "A"}, "iss": w.receipts.did})),
        signed(json!({"exp": soon, "validUntil": date(later)})),
        signed(json!({"id": null})),
        json!({"type": "EnvelopedVerifiableCredential", "id": enveloped}).to_string(),
    ] {
        shop.serve(200, body);
        let revoked = shop.paid(json!({"statusListIndex": "0"})).await;
        w.refuses(app, revoked.signed(&w.alice), ReceiptRevoked, "").await;
        w.serves(app, shop.paid(json!({})).await.signed(&w.alice)).await;
    }
    let elsewhere = "https://other.example/list";
    for (body, cause) in [
        (by(&other, json!({})), "not made by"),
        (by(&other, json!({"issuer": other.did})), "somebody else"),
        (signed(json!({"iss": w.receipts.did, "issuer": other.did})), "not a signed"),
        (signed(json!({"id": elsewhere})), "`id`"),
        (signed(json!({"id": null, "credentialSubject": {"id": elsewhere}})), "`id`"),
        (signed(json!({"exp": later, "validUntil": date(w.now())})), "expired"),
        (signed(json!({"exp": w.now(), "validUntil": date(later)})), "expired"),
        (signed(json!({"validFrom": date(later)})), "not valid before"),
    ] {
        shop.serve(200, body);
        w.refuses(app, shop.paid(json!({})).await.signed(&w.alice), StatusUnavailable, cause).await;
    }
    // An application that signs what its callers send must not be made to sign a list.
    assert!(w.server.sign_jwt(good).await.is_err());
}
