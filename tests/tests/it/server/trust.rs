//! Whom a server deals with: lists of DIDs, and controller credentials.

use ack_axum::Code::*;
use ack_axum::Trust;
use ack_axum::proto::{NewCredential, Token};
use serde_json::{Value, json};

use super::kit::{ALGORITHMS, Call, OWNER, Party, World, did, key, patched};
use super::{echo, says, whoami};

fn showing(party: &Party, credential: String) -> Party {
    Party { credential: Some(credential), ..party.clone() }
}

fn get(party: &Party) -> Call {
    Call::get("/x").signed(party)
}

#[test]
fn trust_that_means_nothing_cannot_be_configured() {
    let none: [&str; 0] = [];
    for trust in [
        Trust::dids(none),
        Trust::issuers(none),
        Trust::issuers(["id.example"]),
        Trust::issuers([OWNER]).unwrap().owners(none),
        Trust::any().owners([OWNER]),
    ] {
        assert_eq!(trust.unwrap_err().kind(), ack_axum::ErrorKind::Invalid);
    }
}

#[tokio::test]
async fn without_issuers_a_credential_is_ignored() {
    let w = World::new();
    for trust in [Trust::any(), Trust::dids([&w.alice.did]).unwrap()] {
        let app = w.app(whoami).layer(w.id_for(trust));
        for party in [&w.alice, &showing(&w.alice, "junk".into())] {
            assert_eq!(w.serves(&app, get(party)).await.json()["controller"], Value::Null);
        }
    }
}

#[tokio::test]
async fn nothing_is_looked_up_for_those_who_are_not_trusted() {
    let w = World::new();
    let (bob, stranger) = (w.web_party("bob.example"), w.web_party("stranger.example"));
    let app = w.app(whoami).layer(w.id_for(Trust::dids([&w.alice.did]).unwrap()));
    let greeting = Call::handshake(&bob.jwt(bob.greeting()));
    for call in [get(&bob), greeting, Call::message(&bob.seal(&says("hi"), &json!({})))] {
        w.turns_away(&app, call, NotTrusted, "trusted DIDs").await;
    }
    let app = w.app(whoami).layer(w.id_for(w.by_issuer()));
    w.turns_away(&app, get(&bob), CredentialMissing, "ACK-Credential").await;
    let bob = showing(&bob, stranger.jwt(stranger.vouch(&bob.did)));
    w.turns_away(&app, get(&bob), NotTrusted, "stranger.example").await;
    assert_eq!(w.documents.lookups(), 0);
}

#[tokio::test]
async fn an_agent_issues_credentials_that_name_the_owner() {
    let w = World::new();
    for algorithm in ALGORITHMS {
        let issuer = w.agent(key(algorithm)).build().unwrap();
        let credential = NewCredential::new(&w.alice.did, &did(OWNER));
        let token = issuer.issue_credential(&credential).await.unwrap();
        let alice = showing(&w.alice, token.as_str().into());
        let trust = Trust::issuers([&w.issuer.did, issuer.did()]).unwrap();
        let app = |owner| w.app(whoami).layer(w.id_for(trust.clone().owners([owner]).unwrap()));
        assert_eq!(w.serves(&app(OWNER), get(&alice)).await.json()["controller"], OWNER);
        w.turns_away(&app("did:web:other.example"), get(&alice), NotTrusted, "owners").await;
    }
}

#[tokio::test]
async fn a_wrong_credential_is_refused() {
    let w = World::new();
    let (app, now, other) = (w.app(whoami).layer(w.id_for(w.by_issuer())), w.now(), w.party());
    let (claims, past) = (w.issuer.vouch(&w.alice.did), "2020-01-01T00:00:00Z");
    let subject = |patch: Value| json!({"vc": {"credentialSubject": patch}});
    for (patch, cause) in [
        (json!({"sub": other.did}), "is about"),
        (json!({"sub": null}), "its subject"),
        (json!({"exp": now - 61}), "expired"),
        (json!({"nbf": now + 61}), "not valid before"),
        (json!({"vc": {"expirationDate": past}}), "expired"),
        (json!({"vc": {"validUntil": past}}), "expired"),
        (json!({"vc": {"validFrom": "2999-01-01T00:00:00Z"}}), "not valid before"),
        (json!({"vc": {"expirationDate": "soon"}}), "`expirationDate`"),
        (json!({"exp": now + 99, "vc": {"expirationDate": past}}), "the expiry disagree"),
        (json!({"vc": {"issuanceDate": past}}), "the start disagree"),
        (json!({"jti": "a", "vc": {"id": "b"}}), "the id disagree"),
        (json!({"vc": {"issuer": {"id": other.did}}}), "the issuer disagree"),
        (json!({"issuer": other.did}), "the issuer disagree"),
        (subject(json!({"id": other.did})), "the subject disagree"),
        (subject(json!({"controller": null})), "its controller"),
        (subject(json!([{"controller": OWNER}])), "no single"),
        (json!({"vc": {"type": ["VerifiableCredential"]}}), "its type"),
        (json!({"vc": {"type": ["ControllerCredential", "PaymentReceiptCredential"]}}), "its type"),
        (json!({"nonce": "n"}), "this is a handshake"),
    ] {
        let alice = showing(&w.alice, w.issuer.jwt(patched(claims.clone(), &patch)));
        w.turns_away(&app, get(&alice), CredentialInvalid, cause).await;
    }
    // Twice, since a refusal must not be remembered as a success.
    for _ in 0..2 {
        let forged = showing(&w.alice, other.jwt(claims.clone()));
        w.turns_away(&app, get(&forged), CredentialInvalid, "not made by").await;
    }
    let thief = Party { key: other.key, ..w.alice.clone() };
    w.turns_away(&app, get(&thief), SignatureInvalid, "").await;
    let long = w.issuer.jwt(patched(claims, &json!({"note": "x".repeat(16 << 10)})));
    let greeting = w.alice.jwt(showing(&w.alice, long).greeting());
    w.turns_away(&app, Call::handshake(&greeting), TooLarge, "credential").await;
}

#[tokio::test]
async fn only_the_signed_form_of_a_credential_counts() {
    let w = World::new();
    let owner = async |peer: ack_axum::VerifiedPeer, message: ack_axum::VerifiedMessage| {
        message.reply_text(peer.controller().unwrap().as_str())
    };
    let app = w.app(owner).layer(w.id_for(w.by_issuer()));
    let subject = json!({"id": w.alice.did, "controller": "did:web:bank.example"});
    let wrapper = json!({"vc": {"issuer": {"id": w.issuer.did}, "credentialSubject": subject}});
    let greeting = patched(w.alice.greeting(), &wrapper);
    let unsigned = w.alice.jwt(patched(greeting.clone(), &json!({"vc": {"proof": null}})));
    w.turns_away(&app, Call::handshake(&unsigned), CredentialMissing, "").await;
    assert_eq!(Call::handshake(&w.alice.jwt(greeting)).send(&app).await.refusal, None);
    let seen = w.serves(&app, Call::message(&w.alice.seal(&says("hi"), &json!({})))).await;
    assert_eq!(seen.json()["result"]["parts"][0]["text"], OWNER);
}

#[tokio::test]
async fn the_owner_must_be_among_the_controllers_that_the_document_names() {
    let w = World::new();
    let (app, bob) = (w.app(whoami).layer(w.id_for(w.by_issuer())), w.web_party("bob.example"));
    let (bob, other) = (showing(&bob, w.issuer.jwt(w.issuer.vouch(&bob.did))), "did:web:x.example");
    let names = |controller: Value| {
        w.documents.publish(patched(bob.document(), &json!({"controller": controller})));
        w.wait(60);
        get(&bob)
    };
    for controller in [json!(null), json!(bob.did), json!(OWNER), json!([other, OWNER])] {
        w.serves(&app, names(controller)).await;
    }
    for controller in [json!(other), json!([bob.did, other]), json!("nobody")] {
        w.turns_away(&app, names(controller), CredentialInvalid, "names a controller").await;
    }
}

#[tokio::test]
async fn a_handshake_keeps_no_verdict() {
    let w = World::new();
    let (open, closed) = (w.app(echo).layer(w.id()), w.app(echo).layer(w.id_for(w.by_issuer())));
    let from = |party: &Party| Call::message(&party.seal(&says("hi"), &json!({})));
    let bob = w.party();
    w.greet(&open, &bob).await;
    w.turns_away(&closed, from(&bob), HandshakeRequired, "").await;
    w.greet(&open, &showing(&bob, bob.jwt(bob.vouch(&bob.did)))).await;
    w.turns_away(&closed, from(&bob), NotTrusted, "issuer").await;

    let brief = w.issuer.jwt(patched(w.issuer.vouch(&bob.did), &json!({"exp": w.now() + 10})));
    w.greet(&closed, &showing(&bob, brief)).await;
    w.serves(&closed, from(&bob)).await;
    w.wait(71);
    w.turns_away(&closed, from(&bob), CredentialInvalid, "expired").await;
}

#[tokio::test]
async fn a_remembered_credential_needs_a_trusted_issuer_whose_key_is_still_listed() {
    let w = World::new();
    let issuer = w.web_party("id.example");
    let alice = showing(&w.alice, issuer.jwt(issuer.vouch(&w.alice.did)));
    let app = w.app(whoami).layer(w.id_for(Trust::issuers([&issuer.did]).unwrap()));
    w.serves(&app, get(&alice)).await;
    w.turns_away(&w.app(whoami).layer(w.id_for(w.by_issuer())), get(&alice), NotTrusted, "").await;
    w.web_party("id.example");
    w.wait(60);
    w.turns_away(&app, get(&alice), CredentialInvalid, "not made by").await;
}

#[test]
fn an_agent_shows_only_a_credential_about_itself() {
    let w = World::new();
    let error = w.server.set_credential(Token::new(w.alice.credential.unwrap())).unwrap_err();
    assert!(error.to_string().contains("not did:web:api.example"));
    assert_eq!(w.server.credential(), None);
}
