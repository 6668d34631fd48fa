//! The signatures on what an A2A handler answers.

use ack_axum::Code::ReplyInvalid;
use ack_axum::Limits;
use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::kit::{Call, SERVER, Seen, World, b64, claims_of, patched};
use super::{echo, says, split};

/// The claims of a result's signature, which the server's key must have made.
fn signed_claims(w: &World, result: &Value) -> Value {
    let token = result["metadata"]["sig"].as_str().unwrap();
    let (text, signature) = split(token);
    assert!(w.key.public_key().verifies(text.as_bytes(), &signature));
    claims_of(token)
}

async fn answered_with(w: &World, answer: String) -> Seen {
    let app = w.app(async move || answer).layer(w.id());
    Call::message(&says("hi")).signed(&w.alice).send(&app).await
}

#[tokio::test]
async fn a_reply_is_signed_for_the_caller_and_names_its_request() {
    let w = World::new();
    let app = w.app(echo).layer(w.id().allow_unaddressed());
    w.greet(&app, &w.alice).await;
    let message = patched(says("hi"), &json!({"contextId": "c"}));
    for (jti, aud, recipient, context) in [
        ("a", json!(SERVER), json!(w.alice.did), json!("c")),
        ("b", json!(null), json!(null), json!(null)),
    ] {
        let call = Call::message(&w.alice.seal(&message, &json!({"jti": jti, "aud": aud})));
        let reply = w.serves(&app, call).await.json()["result"].take();
        let claims = signed_claims(&w, &reply);
        assert_eq!((&reply["contextId"], &reply["parts"]), (&json!("c"), &message["parts"]));
        assert_eq!(
            claims["message"],
            patched(reply, &json!({"metadata": null, "contextId": context}))
        );
        assert_eq!((&claims["aud"], &claims["inReplyTo"]), (&recipient, &json!(jti)));
        assert_eq!(claims["metadataDigest"], b64(digest(&SHA256, b"{}")));
    }
}

#[tokio::test]
async fn a_task_is_signed_by_its_digest() {
    let w = World::new();
    let task =
        json!({"kind": "task", "id": "t", "artifacts": [], "metadata": {"a": 1, "sig": "old"}});
    let seen =
        answered_with(&w, json!({"jsonrpc": "2.0", "id": 7, "result": task}).to_string()).await;
    let text = br#"["task",{"artifacts":[],"id":"t","kind":"task"},{"a":1}]"#;
    assert_eq!(
        signed_claims(&w, &seen.json()["result"])["eventDigest"],
        b64(digest(&SHA256, text))
    );
}

#[tokio::test]
async fn an_error_goes_out_as_it_is() {
    let error = json!({"jsonrpc": "2.0", "id": 7, "error": {"code": -32001, "message": "no task"}});
    assert_eq!(answered_with(&World::new(), error.to_string()).await.json(), error);
}

#[tokio::test]
async fn an_answer_that_cannot_be_signed_is_withheld() {
    let w = World::with(|server| server.limits(Limits::default().body_bytes(999)));
    let result = |result: Value| json!({"jsonrpc": "2.0", "id": 7, "result": result}).to_string();
    for (answer, cause) in [
        ("secret".to_owned(), "not JSON"),
        (result("secret".into()), "no result"),
        (result(json!({"kind": "secret"})), "not a message"),
        (result(says("secret")), "`role`"),
        (result(says(&"secret".repeat(200))), "over the limit"),
    ] {
        let seen = answered_with(&w, answer).await;
        assert_eq!(seen.refusal.as_ref().map(|refusal| refusal.code()), Some(ReplyInvalid));
        assert!(seen.text.contains(cause) && !seen.text.contains("secret"), "{}", seen.text);
    }
}
