//! The layers in parts, twice, missing and out of order.

use ack_axum::Code::*;
use ack_axum::id::{HandshakeLayer, ProofLayer, ReplayLayer};
use ack_axum::{AckIdLayer, AckPayLayer, PaidReceipt, Price, Trust, VerifiedMessage, VerifiedPeer};
use axum::Router;
use axum::handler::Handler;
use serde_json::json;

use super::kit::{Call, ORIGIN, OWNER, World};
use super::{echo, report, says, whoami};

fn proof(w: &World) -> ProofLayer {
    ProofLayer::new(&w.server, Trust::any()).a2a("/a2a")
}

/// A route that is not counted, for refusals that an extractor makes.
fn plain<T: 'static>(handler: impl Handler<T, ()>) -> Router {
    Router::new().fallback(handler)
}

#[tokio::test]
async fn the_three_parts_do_what_the_whole_does() {
    let w = World::new();
    let parts = (proof(&w), ReplayLayer::new(), HandshakeLayer::new());
    let app = w.app(echo).layer(parts);
    w.greet(&app, &w.alice).await;
    for call in [
        Call::message(&w.alice.seal(&says("hi"), &json!({}))),
        Call::message(&says("hi")).signed(&w.alice),
    ] {
        assert!(w.serves(&app, call.clone()).await.json()["result"]["metadata"]["sig"].is_string());
        w.turns_away(&app, call, ProofReplayed, "").await;
    }
    w.turns_away(&app, Call::get("/x"), ProofMissing, "").await;
}

#[tokio::test]
async fn a_stack_that_is_incomplete_or_out_of_order_is_a_500_that_names_the_fix() {
    let w = World::new();
    let (replay, last) = (ReplayLayer::new, HandshakeLayer::new);
    let maybe = async |_: Option<VerifiedPeer>| "";
    let free = AckPayLayer::new(&w.server, Price::free());
    for (app, fix) in [
        (plain(whoami), "add `AckIdLayer`"),
        (plain(maybe), "add `AckIdLayer`"),
        (plain(maybe).layer(proof(&w)), "add `AckIdLayer`"),
        (plain(whoami).layer((proof(&w), replay())), "add `AckIdLayer`"),
        (w.app(whoami).layer((proof(&w), last())), "`ReplayLayer`"),
        (w.app(whoami).layer((replay(), last())), "`ProofLayer`"),
        (w.app(whoami).layer((proof(&w), last(), replay())), "the first outermost"),
        (w.app(whoami).layer((replay(), proof(&w), last())), "the first outermost"),
        (w.app(report).layer(w.pay()), "put `AckIdLayer` outside"),
        (w.app(report).layer((w.pay(), w.id())), "put `AckIdLayer` outside"),
        (w.app(report).layer((w.id(), free.clone(), w.pay())), "two `AckPayLayer`s"),
        (plain(report).layer(w.id()), "add `AckPayLayer`"),
        (plain(async |_: Option<PaidReceipt>| "").layer(w.id()), "add `AckPayLayer`"),
        (plain(report).layer((w.id(), free)), "`Option<PaidReceipt>`"),
        (plain(echo).layer(w.id()), "`AckIdLayer::a2a`"),
    ] {
        let seen = w.refuses(&app, Call::get("/x").signed(&w.alice), Misconfigured, fix).await;
        assert_eq!(seen.status, 500);
    }
}

#[tokio::test]
async fn an_optional_layer_serves_the_anonymous_and_refuses_a_wrong_proof() {
    let w = World::new();
    let app = w.app(async |peer: Option<VerifiedPeer>| peer.is_some().to_string());
    let app = app.layer(w.id_for(w.by_issuer()).optional());
    let signed = Call::get("/x").signed(&w.alice);
    assert_eq!(w.serves(&app, Call::get("/x")).await.text, "false");
    assert_eq!(w.serves(&app, signed.clone()).await.text, "true");
    w.turns_away(&app, signed.clone(), ProofReplayed, "").await;
    w.turns_away(&app, Call { method: "PUT", ..signed }, SignatureInvalid, "").await;
    w.turns_away(&app, Call::get("/x").signed(&w.party()), CredentialMissing, "").await;
    w.turns_away(
        &plain(whoami).layer(w.id().optional()),
        Call::get("/x"),
        ProofMissing,
        "this route",
    )
    .await;
}

#[tokio::test]
async fn only_a_verified_callers_message_is_a_verified_message() {
    let w = World::new();
    let app = w.app(async |message: Option<VerifiedMessage>| message.is_some().to_string());
    let (app, strict) = (app.layer(w.id().optional()), plain(echo).layer(w.id().optional()));
    let read = Call::rpc("tasks/get", json!({"id": "t"}));
    assert_eq!(w.serves(&app, Call::message(&says("hi"))).await.text, "false");
    assert_eq!(w.serves(&app, read.signed(&w.alice)).await.text, "false");
    w.refuses(&app, Call::message(&w.alice.seal(&says("hi"), &json!({}))), HandshakeRequired, "")
        .await;
    let seen = w.refuses(&strict, Call::message(&says("hi")), ProofMissing, "").await;
    assert_eq!(seen.json()["error"]["code"], -31401);
    w.refuses(&strict, read.signed(&w.alice), UnknownOperation, "only the sending").await;
}

#[tokio::test]
async fn a_second_layer_reuses_the_proof_and_applies_its_own_trust() {
    let w = World::new();
    let (outer, inner, bob) = (w.id().optional(), w.id_for(w.by_issuer()), w.party());
    let app = w.app(whoami).layer((outer.clone(), inner.clone()));
    let seen = w.serves(&app, Call::post("/x", "hi").signed(&w.alice)).await.json();
    assert_eq!((&seen["controller"], &seen["body"]), (&json!(OWNER), &json!("hi")));
    assert_eq!(w.store.written().len(), 1);
    w.refuses(&app, Call::get("/x").signed(&bob), CredentialMissing, "").await;
    w.refuses(&app, Call::get("/x"), ProofMissing, "").await;

    let app = w.app(echo).layer((outer, inner));
    let from = async |party| {
        w.greet(&app, party).await;
        Call::message(&party.seal(&says("hi"), &json!({})))
    };
    w.serves(&app, from(&w.alice).await).await;
    w.refuses(&app, from(&bob).await, CredentialMissing, "").await;
}

#[tokio::test]
async fn an_endpoint_may_be_declared_by_the_inner_layer_alone() {
    let w = World::new();
    let app = w.app(echo).layer((AckIdLayer::new(&w.server, Trust::any()).optional(), w.id()));
    w.greet(&app, &w.alice).await;
    w.serves(&app, Call::message(&w.alice.seal(&says("hi"), &json!({})))).await;
    w.serves(&app, Call::message(&says("hi")).signed(&w.alice)).await;
}

#[tokio::test]
async fn another_agents_layer_does_not_take_this_ones_word() {
    let w = World::new();
    let other = w.agent(w.key.clone()).origin(format!("{ORIGIN}/other")).build().unwrap();
    let inner = AckIdLayer::new(&other, Trust::any());
    let app = w.app(whoami).layer((w.id(), inner.clone()));
    w.refuses(&app, Call::get("/x").signed(&w.alice), SignatureInvalid, "").await;
    let handler = async |peer: Option<VerifiedPeer>, message: Option<VerifiedMessage>| {
        assert!(peer.is_none() && message.is_none());
        r#"{"jsonrpc":"2.0","id":7,"error":{}}"#
    };
    let app = w.app(handler).layer((w.id(), inner.optional()));
    w.greet(&app, &w.alice).await;
    w.serves(&app, Call::message(&w.alice.seal(&says("hi"), &json!({})))).await;
}

#[tokio::test]
async fn a_grpc_body_goes_uncovered_only_on_request_and_is_never_sold() {
    let w = World::new();
    let call = || {
        let call = Call::post("/x", "hi").header("content-type", "application/grpc");
        call.signed_with(&w.alice, |s| s.omit("content-digest"))
    };
    w.turns_away(&w.app(whoami).layer(w.id()), call(), ProofInvalid, "content-digest").await;
    let id = w.id().grpc_headers_only();
    let app = w.app(whoami).layer(id.clone());
    w.turns_away(&app, call().header("content-type", "text/plain"), ProofInvalid, "").await;
    w.serves(&app, call()).await;
    let seen = w.refuses(&w.app(report).layer((id, w.pay())), call(), Misconfigured, "gRPC").await;
    assert_eq!(seen.header("grpc-status"), "13");
}

#[tokio::test]
async fn a_grpc_content_type_does_not_take_a_path_out_of_a2a() {
    let w = World::new();
    let app = w.app(whoami).layer(proof(&w).grpc_headers_only());
    let call = Call::message(&says("hi")).header("content-type", "application/grpc+json");
    let call = call.signed_with(&w.alice, |s| s.omit("content-digest"));
    w.turns_away(&app, call, ProofInvalid, "content-digest").await;
}

#[tokio::test]
async fn a_proxys_own_signature_is_nobodys_proof() {
    let w = World::new();
    let proxied = |call: Call| {
        call.header("signature-input", r#"proxy=("@method");created=1;keyid="p""#)
            .header("signature", "proxy=:AAAA:")
    };
    let id = AckIdLayer::new(&w.server, Trust::any()).a2a("/a2a");
    let app = w.app(echo).layer(id.clone());
    w.greet(&app, &w.alice).await;
    w.serves(&app, proxied(Call::message(&w.alice.seal(&says("hi"), &json!({}))))).await;
    w.turns_away(&app, proxied(Call::get("/x")), ProofMissing, "Signature-Agent").await;
    let anonymous = async |peer: Option<VerifiedPeer>| assert!(peer.is_none());
    w.serves(&w.app(anonymous).layer(id.optional()), proxied(Call::get("/x"))).await;
}

#[tokio::test]
async fn an_inner_identity_layer_signs_responses_under_an_outer_one() {
    let w = World::new();
    let signing = w.app(whoami).layer(w.id().sign_responses());
    let app = signing.route("/plain", w.counted(whoami)).layer(w.id());
    let signed = w.serves(&app, Call::get("/x").signed(&w.alice)).await;
    assert!(signed.header("signature-input").contains("content-digest"));
    assert_eq!(w.serves(&app, Call::get("/plain").signed(&w.alice)).await.header("signature"), "");
}
