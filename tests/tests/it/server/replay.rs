//! Each proof counts once.

use ack_axum::Code::*;
use ack_axum::proto::Algorithm;
use ack_axum::store::MemoryStore;
use axum::body::Body;
use futures_util::future::join_all;
use futures_util::stream;
use serde_json::json;
use tower::ServiceExt;

use super::kit::{Call, Party, Seen, World, b64, patched};
use super::{echo, mirrored, says, split, whoami};

#[tokio::test]
async fn no_kind_of_proof_works_twice_for_as_long_as_it_is_valid() {
    let w = World::new();
    let app = w.app(echo).layer(w.id());
    // Dated as far ahead as the skew allows, so that they live longest.
    let ahead = json!({"iat": w.now() + 60, "exp": w.now() + 360});
    let calls = [
        Call::handshake(&w.alice.jwt(patched(w.alice.greeting(), &ahead))),
        Call::message(&w.alice.seal(&says("hi"), &ahead)),
        Call::message(&says("hi")).signed_with(&w.alice, |s| s.set("created", w.now() + 60)),
    ];
    for call in &calls {
        assert_eq!(call.clone().send(&app).await.refusal, None);
    }
    for (seconds, code) in [(0, ProofReplayed), (420, ProofReplayed), (1, ProofExpired)] {
        w.wait(seconds);
        for call in &calls {
            w.turns_away(&app, call.clone(), code, "").await;
        }
    }
}

#[tokio::test]
async fn a_record_outlives_its_proof_even_on_a_server_whose_clock_is_behind() {
    let w = World::new();
    w.serves(&w.app(whoami).layer(w.id()), Call::get("/x").signed(&w.alice)).await;
    assert!(w.store.kept_until() > w.now() + 300 + 2 * 60);
}

#[tokio::test]
async fn both_spellings_of_an_ecdsa_token_verify_and_are_one_proof() {
    let w = World::new();
    let app = w.app(echo).layer(w.id());
    for algorithm in [Algorithm::Es256k, Algorithm::Es256] {
        let party = Party::new(algorithm, &w.clock);
        for first in [0, 1] {
            let token = party.jwt(party.greeting());
            let (text, signature) = split(&token);
            let both = [format!("{text}.{}", b64(mirrored(algorithm, &signature))), token];
            assert_eq!(Call::handshake(&both[first]).send(&app).await.refusal, None);
            w.turns_away(&app, Call::handshake(&both[1 - first]), ProofReplayed, "`jti`").await;
        }
    }
}

#[tokio::test]
async fn a_nonce_belongs_to_its_sender_however_the_did_is_spelled() {
    let w = World::new();
    let (app, bob) = (w.app(whoami).layer(w.id()), w.web_party("bob.example"));
    let call = |party: &Party| Call::get("/x").signed_with(party, |s| s.set("nonce", "\"1\""));
    w.serves(&app, call(&w.alice)).await;
    w.serves(&app, call(&bob)).await;
    let shouting = Party { did: "did:web:BOB.example".parse().unwrap(), ..bob };
    w.turns_away(&app, call(&shouting), ProofReplayed, "").await;
}

#[tokio::test]
async fn a_message_is_not_made_new_by_signing_the_request() {
    let w = World::new();
    let app = w.app(echo).layer(w.id());
    let call = Call::message(&w.alice.seal(&says("hi"), &json!({})));
    w.serves(&app, call.signed(&w.alice)).await;
    w.refuses(&app, call.signed(&w.alice), ProofReplayed, "`jti`").await;
}

#[tokio::test]
async fn of_many_copies_at_once_one_is_served() {
    let w = World::new();
    let (app, call) = (w.app(whoami).layer(w.id()), Call::get("/x").signed(&w.alice));
    let seen = join_all((0..32).map(|_| call.clone().send(&app))).await;
    assert_eq!((seen.iter().filter(|seen| seen.status == 401).count(), w.runs()), (31, 1));
}

#[tokio::test]
async fn a_slow_body_does_not_carry_a_copy_past_the_end_of_its_record() {
    let w = World::new();
    let (app, call) = (w.app(whoami).layer(w.id()), Call::post("/x", "hi").signed(&w.alice));
    w.serves(&app, call.clone()).await;
    let clock = w.clock.clone();
    let slow = Body::from_stream(stream::once(async move {
        clock.advance(std::time::Duration::from_secs(999));
        std::io::Result::Ok("hi")
    }));
    let seen = Seen::read(app.oneshot(call.request().map(|_| slow)).await.unwrap()).await;
    assert_eq!((seen.refusal.unwrap().code(), w.runs()), (ProofExpired, 1));
}

#[tokio::test]
async fn a_full_store_refuses_and_forgets_nothing() {
    let w = World::with(|server| server.store(MemoryStore::with_capacity(4)));
    let app = w.app(whoami).layer(w.id_for(ack_axum::Trust::dids([&w.alice.did]).unwrap()));
    let calls: Vec<_> = (0..5).map(|_| Call::get("/x").signed(&w.alice)).collect();
    for call in &calls[..4] {
        w.serves(&app, call.clone()).await;
    }
    w.refuses(&app, calls[4].clone(), StoreUnavailable, "full").await;
    w.refuses(&app, calls[0].clone(), ProofReplayed, "").await;
}

#[tokio::test]
async fn nobody_gets_in_while_the_store_is_down() {
    let w = World::new();
    let app = w.app(echo).layer(w.id());
    w.greet(&app, &w.alice).await;
    let message = || Call::message(&w.alice.seal(&says("hi"), &json!({})));
    let greeting = Call::handshake(&w.alice.jwt(w.alice.greeting()));
    for (method, call) in [("mark", message()), ("get", message()), ("put", greeting)] {
        w.store.fail(method);
        let seen = w.refuses(&app, call, StoreUnavailable, "try again").await;
        assert!(!seen.text.contains("10.1.2.3"));
    }
}
