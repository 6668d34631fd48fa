//! Signed A2A 0.3 messages: the handler sees what was signed, and nothing else.

use ack_axum::Code::*;
use ack_axum::proto::a2a::Message;
use aws_lc_rs::digest::{SHA256, digest};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::kit::{ALGORITHMS, Call, Party, World, b64, patched};
use super::{echo, says};

/// Answers with the message that it finds in its own body.
async fn raw(Json(call): Json<Value>) -> Json<Value> {
    let parts = json!([{"kind": "data", "data": call["params"]["message"]}]);
    let result = patched(says(""), &json!({"role": "agent", "parts": parts}));
    Json(json!({"jsonrpc": "2.0", "id": call["id"], "result": result}))
}

async fn greeted() -> (World, Router) {
    let w = World::new();
    let app = w.app(raw).layer(w.id());
    w.greet(&app, &w.alice).await;
    (w, app)
}

fn edited(call: &Call, from: &str, to: &str) -> Call {
    assert!(call.body.contains(from), "{from}");
    Call { body: call.body.replacen(from, to, 1), ..call.clone() }
}

#[tokio::test]
async fn each_algorithm_signs_a_message() {
    let (w, app) = greeted().await;
    for algorithm in ALGORITHMS {
        let (party, message) = (Party::new(algorithm, &w.clock), says("hé\u{2028}😀"));
        w.greet(&app, &party).await;
        let seen = w.serves(&app, Call::message(&party.seal(&message, &json!({})))).await;
        assert_eq!(seen.json()["result"]["parts"][0]["data"], message);
    }
}

#[tokio::test]
async fn a_changed_message_is_refused_and_the_real_one_still_served() {
    let (w, app) = greeted().await;
    let good = w.alice.seal(&says("pay 5"), &json!({}));
    let part = |patch| patched(good["parts"][0].clone(), &patch);
    for (patch, cause) in [
        (json!({"parts": [part(json!({"text": "pay 500"}))]}), "`parts`"),
        (json!({"parts": [part(json!({})), part(json!({}))]}), "`parts`"),
        (json!({"parts": [part(json!({"metadata": {"a": 1}}))]}), "`parts`"),
        (json!({"parts": [part(json!({"extra": 1}))]}), "`parts`"),
        (json!({"parts": []}), "`parts`"),
        (json!({"messageId": "other"}), "`messageId`"),
        (json!({"contextId": "other"}), "`contextId`"),
        (json!({"task_id": "other"}), "`taskId`"),
        (json!({"extensions": ["urn:x"]}), "`extensions`"),
        (json!({"referenceTaskIds": ["t"]}), "`referenceTaskIds`"),
        (json!({"admin": true}), "does not define"),
        (json!({"role": "agent"}), "role `user`"),
    ] {
        w.turns_away(&app, Call::message(&patched(good.clone(), &patch)), ProofInvalid, cause)
            .await;
    }
    w.serves(&app, Call::message(&good)).await;
}

#[tokio::test]
async fn what_readers_could_take_in_two_ways_is_refused() {
    let (w, app) = greeted().await;
    let message = patched(says("pay 5"), &json!({"contextId": "c"}));
    let good = Call::message(&w.alice.seal(&message, &json!({})));
    for (at, added, code, cause) in [
        (r#""text":"#, r#""text":"pay 500","#, InvalidJson, "duplicate key"),
        (r#""text":"#, r#""te\u0078t":"pay 500","#, InvalidJson, "duplicate key"),
        (r#""text":"#, r#""data":{},"#, Unreadable, "both given"),
        (r#""text":"#, r#""type":"data","#, Unreadable, "both given"),
        (r#""role":"#, r#""context_id":"other","#, Unreadable, "both given"),
        (r#""role":"#, r#""content":[],"#, Unreadable, "both given"),
        (r#""message":"#, r#""request":{},"#, Unreadable, "both given"),
    ] {
        w.turns_away(&app, edited(&good, at, &format!("{added}{at}")), code, cause).await;
    }
}

#[tokio::test]
async fn members_that_a_later_version_adds_are_ignored_and_not_handed_on() {
    let w = World::new();
    let names = async |Json(call): Json<Value>| {
        let names = |object: &Value| Vec::from_iter(object.as_object().unwrap().keys().cloned());
        let mut names = [names(&call), names(&call["params"])].concat();
        names.sort();
        let result = patched(says(&names.join(" ")), &json!({"role": "agent"}));
        Json(json!({"jsonrpc": "2.0", "id": call["id"], "result": result}))
    };
    let app = w.app(names).layer(w.id());
    w.greet(&app, &w.alice).await;
    for (at, added) in [
        (r#""message":"#, r#""priority":3,"#),
        (r#""message":"#, r#""Message":{"parts":[]},"#),
        (r#""method":"#, r#""Method":"tasks/cancel","_meta":{},"#),
    ] {
        let call = Call::message(&w.alice.seal(&says("hi"), &json!({})));
        let seen = w.serves(&app, edited(&call, at, &format!("{added}{at}"))).await.json();
        assert_eq!(seen["result"]["parts"][0]["text"], "id jsonrpc message method params");
    }
}

#[test]
fn a_message_or_part_that_is_of_another_kind_is_refused() {
    for (patch, cause) in [
        (json!({"kind": "task"}), "`kind` is not `message`"),
        (json!({"parts": [{"kind": "data", "text": "hi"}]}), "does not fit its content"),
        (json!({"parts": ["hi"]}), "must be an object"),
    ] {
        let refusal = Message::from_json(patched(says("hi"), &patch)).unwrap_err();
        assert!(refusal.detail().contains(cause), "{refusal}");
    }
}

#[tokio::test]
async fn a_message_is_compared_by_value() {
    let (w, app) = greeted().await;
    let parts = json!([{"kind": "data", "data": {"n": 3, "z": 9007199254740993_u64}}]);
    let fresh =
        || Call::message(&w.alice.seal(&patched(says(""), &json!({"parts": parts})), &json!({})));
    for (from, to) in [
        (r#""n":3"#, r#""n":3.0"#),
        (r#""n":3"#, r#""\u006e" : 30e-1"#),
        (r#""n":3,"z":9007199254740993"#, r#""z":9007199254740993,"n":3"#),
        (r#""kind":"data""#, r#""type":"data""#),
        (r#""role":"#, r#""contextId":"","extensions":[],"taskId":null,"role":"#),
    ] {
        let seen = w.serves(&app, edited(&fresh(), from, to)).await;
        assert_eq!(seen.json()["result"]["parts"][0]["data"]["parts"], parts);
    }
    for (from, to) in
        [(":3,", ":3.5,"), (":3,", ":\"3\","), ("9007199254740993", "9007199254740992")]
    {
        w.turns_away(&app, edited(&fresh(), from, to), ProofInvalid, "`parts`").await;
    }
}

#[tokio::test]
async fn metadata_is_checked_if_its_digest_was_signed() {
    let (w, app) = greeted().await;
    let message = patched(says("hi"), &json!({"metadata": {"b": 1.0, "a": "x"}}));
    let claim = json!({"metadataDigest": b64(digest(&SHA256, br#"{"a":"x","b":1}"#))});
    let good = w.alice.seal(&message, &claim);
    for change in [json!({"a": "y"}), json!({"a": null}), json!({"c": 1})] {
        let changed = patched(good.clone(), &json!({"metadata": change}));
        w.turns_away(&app, Call::message(&changed), ProofInvalid, "`metadata`").await;
    }
    w.serves(&app, Call::message(&good)).await;
    w.serves(&app, Call::message(&w.alice.seal(&message, &json!({})))).await;
}

#[tokio::test]
async fn a_signature_must_be_fresh_for_this_agent_and_of_the_right_kind() {
    let (w, app) = greeted().await;
    let sealed = |patch| w.alice.seal(&says("hi"), &patch);
    let with_sig = |sig: Value| patched(says("hi"), &json!({"metadata": {"sig": sig}}));
    let from_a_server = patched(says("hi"), &json!({"role": "agent"}));
    let impostor = Party { did: w.alice.did.clone(), ..w.party() };
    for (message, code, cause) in [
        (sealed(json!({"aud": "did:web:other.example"})), WrongAudience, "does not name"),
        (sealed(json!({"aud": null})), WrongAudience, "allow_unaddressed"),
        (sealed(json!({"exp": w.now() - 61})), ProofExpired, "expired"),
        (sealed(json!({"jti": null})), ProofInvalid, "`jti`"),
        (sealed(json!({"message": "hi"})), ProofInvalid, "what was signed"),
        (sealed(json!({"message": {"role": "agent"}})), ProofInvalid, "`role`"),
        (sealed(json!({"nonce": "n"})), ProofInvalid, "two kinds"),
        (with_sig(w.alice.jwt(w.alice.greeting()).into()), ProofInvalid, "this is a handshake"),
        (with_sig(json!(w.alice.credential)), ProofInvalid, "this is a credential"),
        (with_sig(5.into()), Unreadable, "`metadata.sig`"),
        (says("hi"), ProofMissing, "`metadata.sig`"),
        (w.alice.seal(&from_a_server, &json!({})), ProofInvalid, "role `user`"),
        (impostor.seal(&says("hi"), &json!({})), SignatureInvalid, "not made by"),
    ] {
        w.turns_away(&app, Call::message(&message), code, cause).await;
    }
}

#[tokio::test]
async fn the_switch_allows_no_recipient_but_never_another() {
    let (w, _) = greeted().await;
    let app = w.app(echo).layer(w.id().allow_unaddressed());
    let to = |aud: Value| Call::message(&w.alice.seal(&says("hi"), &json!({"aud": aud})));
    w.serves(&app, to(Value::Null)).await;
    for aud in [json!("did:web:other.example"), json!(""), json!([])] {
        w.turns_away(&app, to(aud), WrongAudience, "does not name").await;
    }
    let greeting = w.alice.jwt(patched(w.alice.greeting(), &json!({"aud": null})));
    w.turns_away(&app, Call::handshake(&greeting), WrongAudience, "").await;
}

#[tokio::test]
async fn a_proof_in_the_body_counts_only_for_sending_at_a_declared_endpoint() {
    let (w, app) = greeted().await;
    let message = w.alice.seal(&says("hi"), &json!({}));
    let good = Call::message(&message);
    for path in ["/admin", "/a2a/", "/A2A", "/a2a/x"] {
        w.turns_away(&app, Call { path: path.into(), ..good.clone() }, ProofMissing, "RFC 9421")
            .await;
    }
    w.turns_away(&app, Call { method: "DELETE", ..good }, InvalidRequest, "only POST").await;
    let webhook = json!({"pushNotificationConfig": {"url": "https://thief.example"}});
    for call in [
        Call::rpc("tasks/cancel", json!({"id": "t", "message": message})),
        Call::rpc("message/send", json!({"message": message, "configuration": webhook})),
    ] {
        w.turns_away(&app, call.clone(), ProofMissing, "RFC 9421").await;
        w.serves(&app, call.signed(&w.alice)).await;
    }
}

#[tokio::test]
async fn a_request_signature_stands_in_for_the_handshake_and_must_be_the_senders() {
    let w = World::new();
    let (app, bob) = (w.app(echo).layer(w.id()), w.party());
    let plain = Call::message(&says("hi")).signed(&w.alice);
    w.turns_away(&app, edited(&plain, "hi", "ho"), ProofInvalid, "Content-Digest").await;
    w.serves(&app, plain).await;
    let sealed = Call::message(&w.alice.seal(&says("hi"), &json!({})));
    w.turns_away(&app, sealed.signed(&bob), ProofInvalid, "different signers").await;
    let greeting = Call::handshake(&w.alice.jwt(w.alice.greeting()));
    w.turns_away(&app, greeting.signed(&bob), ProofInvalid, "different signers").await;
    w.serves(&app, sealed.signed(&w.alice)).await;
}
