//! The form of a refusal, and the page that lists them.

use std::time::Duration;

use ack_axum::Code::{self, *};
use ack_axum::Limits;
use axum::body::Body;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tower::ServiceExt;

use super::kit::{Call, Seen, World};
use super::{echo, says, whoami};

#[test]
fn the_manual_lists_each_code_with_its_status() {
    // `Code` cannot be enumerated from outside, so its names are read from its definition.
    let source = include_str!("../../../../ack-tower/src/proto/refusal.rs");
    let mut codes: Vec<_> = source.split('"').filter_map(Code::from_name).collect();
    assert!(codes.contains(&Unreadable) && codes.contains(&Overloaded));
    for line in include_str!("../../../../docs/errors.md").lines() {
        let cells: Vec<_> = line.split('|').map(|cell| cell.trim().trim_matches('`')).collect();
        let ["", name, status, _, ""] = cells[..] else { continue };
        let Ok(status) = status.parse::<u16>() else { continue };
        assert_eq!(
            Code::from_name(name).map(|code| code.status().as_u16()),
            Some(status),
            "{name}"
        );
        codes.retain(|code| code.as_str() != name);
    }
    assert_eq!(codes, []);
}

#[tokio::test]
async fn over_http_a_refusal_is_a_problem_document() {
    let w = World::new();
    let seen = w.turns_away(&w.app(whoami).layer(w.id()), Call::get("/x"), ProofMissing, "").await;
    let detail = seen.refusal.as_ref().unwrap().detail();
    let expected =
        json!({"title": "Unauthorized", "status": 401, "code": "proof_missing", "detail": detail});
    assert_eq!((seen.status, seen.json()), (401, expected));
    let headers = ["content-type", "cache-control", "www-authenticate", "retry-after"];
    assert_eq!(
        headers.map(|name| seen.header(name)),
        ["application/problem+json", "no-store", "Signature", ""]
    );
    assert!(seen.header("accept-signature").contains("\"@target-uri\""));
}

#[tokio::test]
async fn over_json_rpc_it_is_an_error_in_a_200_with_the_id_echoed() {
    let w = World::new();
    let app = w.app(echo).layer(w.id_for(w.by_issuer()));
    let good: Value = serde_json::from_str(&Call::message(&says("hi")).body).unwrap();
    let with = |patch| Call::post("/a2a", super::kit::patched(good.clone(), &patch));
    w.store.fail("mark");
    for (call, code, number, id) in [
        (Call::post("/a2a", "{"), InvalidJson, -32700, json!(null)),
        (Call::post("/a2a", "[".repeat(9999)), InvalidJson, -32700, json!(null)),
        (Call::post("/a2a", json!([good])), InvalidRequest, -32600, json!(null)),
        (with(json!({"id": null})), InvalidRequest, -32600, json!(null)),
        (with(json!({"jsonrpc": "1.0"})), InvalidRequest, -32600, json!(7)),
        (with(json!({"method": "Message/Send"})), UnknownOperation, -32601, json!(7)),
        (with(json!({"params": {"message": null}})), Unreadable, -32602, json!(7)),
        (with(json!({"params": {"message": {"role": "boss"}}})), Unreadable, -32602, json!(7)),
        (with(json!({"id": "a"})), ProofMissing, -31401, json!("a")),
        (with(json!({})).signed(&w.party()), CredentialMissing, -31403, json!(7)),
        (with(json!({})).signed(&w.alice), StoreUnavailable, -32603, json!(7)),
    ] {
        let seen = w.turns_away(&app, call, code, "").await;
        let answer = seen.json();
        assert_eq!(
            (seen.status, &answer["error"]["code"], &answer["id"]),
            (200, &json!(number), &id)
        );
        assert_eq!(answer["error"]["data"][0]["metadata"]["code"], code.as_str());
        assert_eq!(seen.headers.contains_key("retry-after"), code.is_outage());
    }
}

#[tokio::test(start_paused = true)]
async fn a_body_that_is_too_large_too_slow_or_broken_is_refused_by_each_reader() {
    let limits = Limits::default().body_bytes(8).body_time(Duration::from_secs(1));
    let w = World::with(|server| server.limits(limits));
    let (id, pay) = (w.app(whoami).layer(w.id()), w.app(whoami).layer(w.pay().bearer()));
    let signed = Call::post("/x", "hi").signed(&w.alice);
    for (app, call) in
        [(&id, &signed), (&id, &Call::post("/a2a", "")), (&pay, &Call::post("/x", ""))]
    {
        let chunks = |count| stream::iter(0..count).map(|_| std::io::Result::Ok("12345"));
        let broken = stream::iter([Err(std::io::ErrorKind::ConnectionReset.into())]);
        for (call, body, status) in [
            (call.clone(), Body::from_stream(chunks(2).chain(stream::pending())), 413),
            (
                call.header("content-length", "9"),
                Body::from_stream(chunks(0).chain(stream::pending())),
                413,
            ),
            (call.clone(), Body::from_stream(chunks(1).chain(stream::pending())), 408),
            (call.clone(), Body::from_stream(chunks(1).chain(broken)), 400),
        ] {
            let response = app.clone().oneshot(call.request().map(|_| body)).await.unwrap();
            assert_eq!(Seen::read(response).await.status, status);
        }
    }
    assert_eq!((w.runs(), w.store.written().len()), (0, 0));
}
