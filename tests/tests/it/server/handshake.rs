//! The A2A handshake.

use ack_axum::Code::*;
use ack_axum::proto::Token;
use serde_json::json;

use super::kit::{ALGORITHMS, Call, Party, SERVER, World, b64, claims_of, did, patched};
use super::{echo, says, split};

#[tokio::test]
async fn the_reply_is_signed_returns_the_nonce_and_adds_a_fresh_one() {
    let w = World::new();
    let credential = w.issuer.jwt(w.issuer.vouch(&did(SERVER)));
    w.server.set_credential(Token::new(&credential)).unwrap();
    let (app, mut fresh) = (w.app(echo).layer(w.id()), vec![json!("N")]);
    for algorithm in ALGORITHMS {
        let party = Party::new(algorithm, &w.clock);
        let greeting = party.jwt(patched(party.greeting(), &json!({"nonce": "N"})));
        let answer = Call::handshake(&greeting).send(&app).await.json();
        assert_eq!((&answer["id"], &answer["result"]["role"]), (&json!(7), &json!("agent")));
        let token = answer["result"]["parts"][0]["data"]["jwt"].as_str().unwrap();
        let ((text, signature), reply) = (split(token), claims_of(token));
        assert!(w.key.public_key().verifies(text.as_bytes(), &signature));
        let expected = json!({
            "iss": SERVER, "aud": party.did, "nonce": "N", "iat": w.now(), "exp": w.now() + 300,
            "vc": {"issuer": {"id": w.issuer.did}, "proof": {"jwt": credential}},
        });
        assert_eq!(patched(reply.clone(), &expected), reply);
        assert!(reply["replyNonce"].is_string() && !fresh.contains(&reply["replyNonce"]));
        fresh.push(reply["replyNonce"].clone());
    }
    assert_eq!(w.runs(), 0);
}

#[tokio::test]
async fn other_spellings_of_a_handshake_are_accepted() {
    let w = World::new();
    let (app, alice, now) = (w.app(echo).layer(w.id_for(w.by_issuer())), &w.alice, w.now());
    for patch in [
        json!({"aud": ["did:web:other.example", SERVER]}),
        json!({"aud": "did:web:API.example"}),
        json!({"iss": format!("{}#key", alice.did)}),
        json!({"iat": null}),
        json!({"iat": now as f64 + 0.5, "exp": now + 301}),
        json!({"iat": now + 60}),
        json!({"iat": now - 360, "exp": now - 60}),
        json!({"vc": alice.credential}),
    ] {
        let seen = Call::handshake(&alice.jwt(patched(alice.greeting(), &patch))).send(&app).await;
        assert!(seen.json()["result"].is_object(), "{patch}: {}", seen.text);
    }
    let parts = json!([{"type": "data", "data": {"jwt": alice.jwt(alice.greeting())}}]);
    let seen = Call::message(&patched(says(""), &json!({"parts": parts}))).send(&app).await;
    assert!(seen.json()["result"].is_object(), "{}", seen.text);
}

#[tokio::test]
async fn wrong_claims_are_refused() {
    let w = World::new();
    let (app, alice, now) = (w.app(echo).layer(w.id()), &w.alice, w.now());
    for (patch, code, cause) in [
        (json!({"aud": null}), WrongAudience, "`aud`"),
        (json!({"aud": ""}), WrongAudience, "`aud`"),
        (json!({"aud": []}), WrongAudience, "`aud`"),
        (json!({"aud": true}), WrongAudience, "`aud`"),
        (json!({"aud": "did:web:api.example:other"}), WrongAudience, "`aud`"),
        (json!({"exp": null}), ProofInvalid, "`exp`"),
        (json!({"exp": "soon"}), ProofInvalid, "`exp`"),
        (json!({"exp": now + 302}), ProofInvalid, "longer than 300"),
        (json!({"exp": 1e300}), ProofInvalid, "longer than 300"),
        (json!({"iat": null, "exp": now + 362}), ProofInvalid, "longer than 300"),
        (json!({"iat": now - 361, "exp": now - 61}), ProofExpired, "expired"),
        (json!({"iat": now + 61}), ProofExpired, "future"),
        (json!({"nbf": now + 61}), ProofExpired, "future"),
        (json!({"jti": null}), ProofInvalid, "`jti`"),
        (json!({"jti": ""}), ProofInvalid, "`jti`"),
        (json!({"jti": "j".repeat(257)}), ProofInvalid, "`jti`"),
        (json!({"nonce": ""}), ProofInvalid, "`nonce`"),
        (json!({"nonce": 5}), ProofInvalid, "`nonce`"),
        (json!({"nonce": "n".repeat(257)}), ProofInvalid, "`nonce`"),
        (json!({"iss": null}), ProofInvalid, "`iss`"),
        (json!({"iss": "alice"}), ProofInvalid, "`iss`"),
        (json!({"iss": w.issuer.did}), SignatureInvalid, "not made by"),
        (json!({"iss": "did:web:nobody.example"}), DidNotFound, ""),
        (json!({"replyNonce": "r"}), ProofInvalid, "this is the reply"),
        (json!({"nonce": null}), ProofInvalid, "this is a credential"),
        (json!({"nonce": null, "vc": null}), ProofInvalid, "no ACK kind"),
        (json!({"nonce": null, "vc": null, "message": {}}), ProofInvalid, "this is a message"),
        (json!({"message": {}}), ProofInvalid, "two kinds"),
        (json!({"paymentOptions": []}), ProofInvalid, "two kinds"),
        (json!({"eventDigest": "d"}), ProofInvalid, "two kinds"),
    ] {
        let call = Call::handshake(&alice.jwt(patched(alice.greeting(), &patch)));
        w.turns_away(&app, call, code, cause).await;
    }
}

#[tokio::test]
async fn wrong_headers_and_broken_tokens_are_refused() {
    let w = World::new();
    let (app, alice) = (w.app(echo).layer(w.id()), &w.alice);
    let claims = alice.greeting().to_string();
    let under = |header| alice.jwt_with(&header, &claims);
    let good = under(json!({}));
    let twice = claims.replacen('{', r#"{"aud":"did:web:other.example","#, 1);
    for (token, code, cause) in [
        (format!("{}.{}.", b64(r#"{"alg":"none"}"#), b64(&claims)), SignatureInvalid, "`alg`"),
        (under(json!({"alg": "HS256"})), SignatureInvalid, "`alg`"),
        (under(json!({"alg": null})), SignatureInvalid, "`alg`"),
        (under(json!({"alg": "ES256"})), SignatureInvalid, "no key for this algorithm"),
        (under(json!({"crit": ["b64"]})), ProofInvalid, "`crit`"),
        (format!("{}.", split(&good).0), SignatureInvalid, "not made by"),
        (format!("{good}AA"), SignatureInvalid, "not made by"),
        (split(&good).0.to_owned(), Unreadable, "three"),
        (format!("{good}.AAAA"), Unreadable, "base64url"),
        (alice.jwt_with(&json!({}), &twice), Unreadable, "duplicate key"),
        (alice.jwt_with(&json!({}), "[]"), Unreadable, "object"),
    ] {
        w.turns_away(&app, Call::handshake(&token), code, cause).await;
    }
    // A key that the token brings along proves nothing.
    let thief = w.party();
    let token = thief.jwt_with(&json!({"jwk": thief.key.public_key().to_jwk()}), &claims);
    w.turns_away(&app, Call::handshake(&token), SignatureInvalid, "not made by").await;
}

#[tokio::test]
async fn a_message_needs_its_own_senders_handshake_within_the_hour() {
    let w = World::new();
    let app = w.app(echo).layer(w.id());
    let from = |party: &Party| Call::message(&party.seal(&says("hi"), &json!({})));
    let early = from(&w.alice);
    w.turns_away(&app, early.clone(), HandshakeRequired, "no handshake").await;
    w.greet(&app, &w.alice).await;
    w.serves(&app, early).await;
    w.turns_away(&app, from(&w.party()), HandshakeRequired, "no handshake").await;
    w.wait(3599);
    w.serves(&app, from(&w.alice)).await;
    w.wait(1);
    w.turns_away(&app, from(&w.alice), HandshakeRequired, "run out").await;
}

#[tokio::test]
async fn a_handshake_with_another_agent_on_the_same_store_does_not_count() {
    let w = World::new();
    w.greet(&w.app(echo).layer(w.id()), &w.alice).await;
    let other = w.agent(w.key.clone()).origin("https://other.example").build().unwrap();
    let id = ack_axum::AckIdLayer::new(&other, ack_axum::Trust::any()).a2a("/a2a");
    let call = Call::message(&w.alice.seal(&says("hi"), &json!({"aud": other.did()})));
    w.turns_away(&w.app(echo).layer(id), call, HandshakeRequired, "").await;
}
