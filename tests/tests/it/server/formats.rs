//! Version 1 of each stored format. Every later release must pass these tests unchanged.
//!
//! The keys in the fixtures are those that RFC 9421 and RFC 8037 print.

use std::fs;
use std::time::Duration;

use ack_axum::Code::*;
use ack_axum::proto::{Clock, PrivateKey, Timestamp};
use ack_axum::store::{Key, Lifetime};
use ack_axum::testing::TestClock;
use ack_axum::{AckPayLayer, KeyFolder, Price};
use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::kit::{Call, Party, SERVER, World, b64, claims_of, did, patched};
use super::{echo, report, says};

const KEYS: &str = include_str!("fixtures/keys-1.json");
const RECEIPT: &str = include_str!("fixtures/receipt-1.jwt");

fn fixed_key(name: &str) -> PrivateKey {
    PrivateKey::from_jwk(&serde_json::from_str::<Value>(KEYS).unwrap()[name].to_string()).unwrap()
}

#[test]
fn the_file_of_keys() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("keys.json"), KEYS).unwrap();
    let mut folder = KeyFolder::open(&dir).unwrap();
    assert_eq!(
        folder.signer().public_key().thumbprint(),
        "poqkLGiymh_W0uP6PZFw-dvez3QJT5SolqXBCW38r0U"
    );
    let others = folder.other_keys();
    assert_eq!((others.len(), &others[0]), (2, fixed_key("staged").public_key()));
    assert_eq!(others[1].thumbprint(), "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k");
    folder.retire().unwrap();
    let written: Value =
        serde_json::from_slice(&fs::read(dir.path().join("keys.json")).unwrap()).unwrap();
    assert_eq!(written, patched(serde_json::from_str(KEYS).unwrap(), &json!({"former": []})));
}

#[tokio::test]
async fn a_receipt_its_quotes_terms_and_the_names_of_records() {
    let clock = TestClock::at(Timestamp::from_unix(1_800_000_000));
    let (w, key) = (World::with(|server| server.clock(clock.clone())), fixed_key("signing"));
    w.server.set_keys(key.clone(), []).unwrap();
    let bob = Party { key, did: did("did:web:bob.example"), credential: None, clock };
    w.documents.publish(bob.document());
    w.documents.publish(patched(bob.document(), &json!({"id": "did:web:receipts.example"})));
    let price = Price::new("0.05 USD", "did:web:receipts.example").unwrap();
    let pay = AckPayLayer::new(&w.server, price.variant("pdf").uses(2).unwrap());
    let (app, call) = (w.app(report).layer(pay).layer(w.id()), Call::post("/report?n=1", "hello"));

    Call::handshake(&bob.jwt(patched(bob.greeting(), &json!({"jti": "j-1"})))).send(&app).await;
    let paid = call.header("ack-receipt", RECEIPT.trim());
    w.serves(&app, paid.signed_with(&bob, |s| s.set("nonce", "\"n-1\""))).await;
    let line = |(method, key): &(&str, Key)| format!("{method} {}", hex::encode(key.as_bytes()));
    let written: Vec<_> = w.store.written().iter().map(line).collect();
    assert_eq!(written, include_str!("fixtures/store-keys-1.txt").lines().collect::<Vec<_>>());

    let subject = &claims_of(RECEIPT)["vc"]["credentialSubject"];
    let then = claims_of(subject["paymentRequestToken"].as_str().unwrap());
    let now = claims_of(&w.quote(&app, call.signed(&bob)).await);
    assert_eq!(patched(now, &json!({"id": "quote-1", "sub": "quote-1"})), then);
}

#[tokio::test]
async fn the_terms_of_a_period_and_of_a_message() {
    let w = World::new();
    let pay = AckPayLayer::new(&w.server, w.price().period(Duration::from_secs(60)).unwrap());
    let app = w.app(echo).layer(pay).layer(w.id());
    let quote = w.quote(&app, Call::message(&says("hi")).signed(&w.alice)).await;
    let resource =
        b64(digest(&SHA256, br#"["a2a","https://api.example/a2a",null,[{"text":"hi"}]]"#));
    let expected = json!({
        "v": 1, "resource": resource, "caller": w.alice.did, "period": 60,
        "redeemBy": w.now() + 87_300, "receiptIssuers": {"usd": w.receipts.did},
    });
    assert_eq!(claims_of(&quote)["ack"], expected);
}

#[tokio::test]
async fn the_record_of_a_handshake() {
    let w = World::new();
    let (app, store) = (w.app(echo).layer(w.id_for(w.by_issuer())), w.server.store());
    let (key, now) = (Key::new(&["handshake", SERVER, w.alice.did.as_str()]), w.clock.now());
    let record = |version| format!("{version}{}", w.alice.credential.as_ref().unwrap());
    let message = || Call::message(&w.alice.seal(&says("hi"), &json!({})));
    let life = Lifetime::new(now, Timestamp::MAX);
    store.put(key, record('\u{1}').into(), life).await.unwrap();
    w.serves(&app, message()).await;
    store.put(key, record('\u{2}').into(), life).await.unwrap();
    w.turns_away(&app, message(), HandshakeRequired, "").await;
    w.greet(&app, &w.alice).await;
    assert_eq!(store.get(key, now).await.unwrap().unwrap(), record('\u{1}'));
    // Where a credential is ignored, one that is over the limit is not kept.
    let bloated = Party { credential: Some("x".repeat(17 << 10)), ..w.alice.clone() };
    w.greet(&w.app(echo).layer(w.id()), &bloated).await;
    assert_eq!(store.get(key, now).await.unwrap().unwrap(), "\u{1}");
}
