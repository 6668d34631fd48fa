//! Keys change while callers keep calling.

use ack_axum::Code::*;
use ack_axum::proto::Algorithm;

use super::kit::{Call, World, key};
use super::{report, whoami};

#[tokio::test]
async fn a_new_key_is_looked_for_at_most_every_five_seconds() {
    let w = World::new();
    let (app, old) = (w.app(whoami).layer(w.id()), w.web_party("bob.example"));
    let call = Call::get("/x");
    w.serves(&app, call.signed(&old)).await;
    let new = w.web_party("bob.example");
    w.wait(4);
    w.turns_away(&app, call.signed(&new), SignatureInvalid, "").await;
    w.wait(1);
    w.serves(&app, call.signed(&new)).await;
    for _ in 0..3 {
        w.turns_away(&app, call.signed(&old), SignatureInvalid, "").await;
    }
    assert_eq!(w.documents.lookups(), 2);
}

#[tokio::test]
async fn a_removed_key_lasts_only_as_long_as_the_cache() {
    let w = World::new();
    let (app, old) = (w.app(whoami).layer(w.id()), w.web_party("bob.example"));
    w.serves(&app, Call::get("/x").signed(&old)).await;
    w.web_party("bob.example");
    w.wait(59);
    w.serves(&app, Call::get("/x").signed(&old)).await;
    w.wait(1);
    w.turns_away(&app, Call::get("/x").signed(&old), SignatureInvalid, "").await;
}

#[tokio::test]
async fn in_an_outage_a_forgery_does_not_evict_a_document_and_a_stale_one_is_not_used() {
    let w = World::new();
    let (app, call) = (w.app(whoami).layer(w.id()), Call::get("/x"));
    let (forger, bob) = (w.web_party("bob.example"), w.web_party("bob.example"));
    w.serves(&app, call.signed(&bob)).await;
    w.documents.set_down(true);
    w.wait(30);
    w.turns_away(&app, call.signed(&forger), SignatureInvalid, "").await;
    w.serves(&app, call.signed(&bob)).await;
    w.wait(30);
    let seen = w.turns_away(&app, call.signed(&bob), DidUnavailable, "").await;
    w.documents.set_down(false);
    w.wait(seen.header("retry-after").parse().unwrap());
    w.serves(&app, call.signed(&bob)).await;
}

#[tokio::test]
async fn a_caller_rotates_with_no_request_refused() {
    let w = World::new();
    let (old, new) = (key(Algorithm::EdDsa), key(Algorithm::Es256k));
    let caller = w.agent(old.clone()).origin("https://bob.example").build().unwrap();
    let app = w.app(whoami).layer(w.id());
    for (signer, other) in [(&old, None), (&old, Some(&new)), (&new, Some(&old)), (&new, None)] {
        caller.set_keys(signer.clone(), other.map(|key| key.public_key().clone())).unwrap();
        w.documents.publish(caller.document().to_json());
        for _ in 0..3 {
            let mut request = http::Request::get("https://api.example/x").body("").unwrap();
            caller.sign_request(&mut request).await.unwrap();
            w.serves(&app, Call { headers: request.headers().clone(), ..Call::get("/x") }).await;
            w.wait(25);
        }
    }
}

#[tokio::test]
async fn a_quote_is_redeemed_for_as_long_as_its_key_is_listed() {
    let w = World::new();
    let (app, new) = (w.app(report).layer(w.pay()).layer(w.id()), key(Algorithm::Es256));
    let (first, second) = (w.buy(&app, Call::get("/x")).await, w.buy(&app, Call::get("/x")).await);
    w.server.set_keys(new.clone(), [w.key.public_key().clone()]).unwrap();
    w.serves(&app, first.signed(&w.alice)).await;
    w.server.set_keys(new, []).unwrap();
    w.refuses(&app, second.signed(&w.alice), ReceiptInvalid, "the receipt's quote").await;
    w.serves(&app, w.buy(&app, Call::get("/x")).await.signed(&w.alice)).await;
}

#[tokio::test]
async fn what_a_retired_key_vouched_for_is_forgotten_at_once() {
    let w = World::new();
    let credential = ack_axum::proto::NewCredential::new(&w.alice.did, &w.issuer.did);
    let (token, us) =
        (w.server.issue_credential(&credential).await.unwrap(), [w.server.did().clone()]);
    assert!(w.server.verify_credential(&token, &us).await.is_ok());
    w.server.set_keys(key(Algorithm::EdDsa), []).unwrap();
    assert_eq!(
        w.server.verify_credential(&token, &us).await.unwrap_err().code(),
        CredentialInvalid
    );
}
