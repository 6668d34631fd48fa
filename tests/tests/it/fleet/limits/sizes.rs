//! Limits on what a caller sends.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ack_axum::proto::Did;
use ack_axum::{Code, Limits};
use axum::Router;
use axum::body::Body;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use serde_json::json;
use tokio::time::{Instant, sleep};
use tower::ServiceExt;

use super::{timed, worlds};
use crate::fleet::{hello, message, reply};
use crate::server::kit::{Call, Party, Seen, World, patched};

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

fn zeros(count: usize) -> Bytes {
    static ZEROS: [u8; 4 * MIB] = [0; 4 * MIB];
    Bytes::from_static(&ZEROS[..count])
}

/// It reads the body of any caller, and answers with a quote if it could.
fn shop(w: &World) -> Router {
    w.app(hello).layer(w.pay().bearer())
}

async fn upload(app: Router, chunks: impl Stream<Item = Bytes> + Send + 'static) -> Code {
    let body = Body::from_stream(chunks.map(Ok::<_, Infallible>));
    let response = app.oneshot(Call::post("/a", "").request().map(|_| body)).await.unwrap();
    Seen::read(response).await.refusal.unwrap().code()
}

#[tokio::test]
async fn body_bytes() {
    for (w, most) in worlds(Limits::body_bytes, 4 * MIB, 2 * KIB) {
        let app = w.app(hello).layer(w.id());
        let post = |size| Call::post("/a", " ".repeat(size)).signed(&w.alice);
        w.serves(&app, post(most)).await;
        w.turns_away(&app, post(most + 1), Code::TooLarge, &most.to_string()).await;
        let claimed = post(1).header("content-length", u64::MAX.to_string());
        w.turns_away(&app, claimed, Code::TooLarge, "").await;

        let unstated = |more| upload(shop(&w), stream::iter([zeros(most), zeros(more)]));
        assert_eq!((unstated(0).await, unstated(1).await), (Code::PaymentRequired, Code::TooLarge));
        let taken = Arc::new(AtomicUsize::new(0));
        let counter = taken.clone();
        let huge = stream::repeat(zeros(KIB)).take(1024 * KIB).inspect(move |chunk| {
            counter.fetch_add(chunk.len(), Ordering::Relaxed);
        });
        assert_eq!(upload(shop(&w), huge).await, Code::TooLarge);
        assert_eq!(taken.load(Ordering::Relaxed), most + KIB);
    }
}

#[tokio::test(start_paused = true)]
async fn body_time() {
    for (w, seconds) in timed(Limits::body_time, 30, 2) {
        let (limit, moment) = (Duration::from_secs(seconds), Duration::from_millis(1));
        let after = |delay| stream::once(sleep(delay)).map(|()| zeros(1));
        assert_eq!(upload(shop(&w), after(limit - moment)).await, Code::PaymentRequired);
        assert_eq!(upload(shop(&w), after(limit + moment)).await, Code::BodyTimeout);

        let started = Instant::now();
        let drip = stream::iter(0..86_400).flat_map(move |_| after(Duration::from_secs(1)));
        assert_eq!(upload(shop(&w), drip).await, Code::BodyTimeout);
        assert_eq!(started.elapsed(), limit);
    }
}

#[tokio::test(start_paused = true)]
async fn all_body_bytes() {
    const FREE: usize = 64 * KIB;
    for (w, budget) in worlds(Limits::all_body_bytes, 256 * MIB, 4 * MIB) {
        let whole = |size| upload(shop(&w), stream::iter([zeros(size)]));
        let stall = |size| upload(shop(&w), stream::iter([zeros(size)]).chain(stream::pending()));
        let stalled = (0..budget / (2 * MIB)).map(|_| tokio::spawn(stall(2 * MIB + FREE)));
        let stalled = Vec::from_iter(stalled);
        sleep(Duration::from_secs(1)).await;

        assert_eq!(whole(FREE).await, Code::PaymentRequired);
        assert_eq!(whole(FREE + 1).await, Code::Overloaded);
        assert_eq!(whole(4 * MIB).await, Code::Overloaded);
        for upload in stalled {
            assert_eq!(upload.await.unwrap(), Code::BodyTimeout);
        }
        assert_eq!(whole(4 * MIB).await, Code::PaymentRequired);
    }
}

#[tokio::test]
async fn parsed_json_counts_against_all_body_bytes() {
    let w = World::with(|server| server.limits(Limits::default().all_body_bytes(4 * MIB)));
    let app = w.app(reply).layer(w.id().a2a_rest("/rest"));
    w.greet(&app, &w.alice).await;
    let dense = |count| json!({"dense": vec![json!({"": 0}); count]});
    let in_body =
        |extra| w.alice.seal(&patched(message(), &json!({"metadata": extra})), &json!({}));
    let rest = |message| Call::post("/rest/message:send", json!({"message": message}));

    for call in [
        Call::message(&in_body(dense(6000))),
        rest(in_body(dense(6000))),
        Call::message(&w.alice.seal(&message(), &dense(6000))),
        Call::handshake(&w.alice.jwt(patched(w.alice.greeting(), &dense(6000)))),
    ] {
        assert!(call.body.len() < 64 * KIB);
        w.turns_away(&app, call, Code::TooLarge, "too many values").await;
    }
    // Text weighs nothing, whatever it holds, and each call returns what it took.
    let text = json!({"text": dense(6000).to_string()});
    for extra in [text, dense(5000), dense(5000)] {
        w.serves(&app, Call::message(&in_body(extra))).await;
    }
}

/// A true token of just this size. Base64 skips every fourth length, so its header is varied too.
fn padded(by: &Party, claims: &serde_json::Value, size: usize) -> String {
    let sign = |(in_header, in_claims)| {
        let claims = patched(claims.clone(), &json!({"pad": "x".repeat(in_claims)}));
        by.jwt_with(&json!({"pad": "x".repeat(in_header)}), &claims.to_string())
    };
    let near = (size - sign((0, 0)).len()) * 3 / 4;
    let paddings = (0..2).flat_map(|header| (near - 2..near + 2).map(move |rest| (header, rest)));
    paddings.map(sign).find(|token| token.len() == size).unwrap()
}

#[tokio::test]
async fn token_bytes() {
    for (w, most) in worlds(Limits::token_bytes, 16 * KIB, 4 * KIB) {
        let (staff, shop) = (w.app(hello).layer(w.id_for(w.by_issuer())), shop(&w));
        let get = Call::get("/a");
        let holder = |size| {
            let credential = Some(padded(&w.issuer, &w.issuer.vouch(&w.alice.did), size));
            Party { credential, ..w.alice.clone() }
        };
        let greet = |party: Party| Call::handshake(&party.jwt(party.greeting()));
        let claims = w.receipts.receipt(&w.quote(&shop, get.clone()).await, &w.alice.did);
        let receipt = |size| get.header("ack-receipt", padded(&w.receipts, &claims, size));

        for size in [most + 1, 16 * most] {
            w.turns_away(&staff, get.signed(&holder(size)), Code::TooLarge, "credential").await;
            w.turns_away(&staff, greet(holder(size)), Code::TooLarge, "credential").await;
            w.turns_away(&shop, receipt(size), Code::TooLarge, "receipt").await;
            for name in ["signature", "signature-input", "signature-agent"] {
                let call = get.signed(&w.alice).header(name, "a".repeat(size));
                w.turns_away(&staff, call, Code::TooLarge, name).await;
            }
        }
        w.serves(&staff, get.signed(&holder(most))).await;
        w.greet(&staff, &holder(most)).await;
        w.serves(&shop, receipt(most)).await;
    }
}

#[tokio::test]
async fn keys_per_token() {
    for (w, most) in worlds(Limits::keys_per_token, 8, 2) {
        let app = w.app(hello).layer(w.id());
        let first = w.web_party("bob.example");
        let bobs = Vec::from_iter((0..100).map(|_| Party { did: first.did.clone(), ..w.party() }));
        let methods = bobs.iter().enumerate().map(|(n, bob)| {
            json!({"id": format!("#{n}"), "publicKeyJwk": bob.key.public_key().to_jwk()})
        });
        w.documents.publish(json!({"id": first.did, "authentication": Vec::from_iter(methods)}));
        let greet = |n: usize, header| {
            Call::handshake(&bobs[n].jwt_with(&header, &bobs[n].greeting().to_string()))
        };

        assert_eq!(greet(most - 1, json!({})).send(&app).await.refusal, None);
        for n in [most, 99] {
            w.turns_away(&app, greet(n, json!({})), Code::SignatureInvalid, "send `kid`").await;
        }
        assert_eq!(greet(99, json!({"kid": "#99"})).send(&app).await.refusal, None);
    }
}

#[test]
fn did_length() {
    let did = |length: usize| format!("did:x:{}", "a".repeat(length - 6)).parse::<Did>();
    did(512).unwrap();
    for length in [513, MIB] {
        assert!(did(length).unwrap_err().to_string().contains("at most 512"));
    }
}
