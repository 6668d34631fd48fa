//! Requiring that responses are signed.

use std::convert::Infallible;
use std::sync::Mutex;

use ack_axum::client::{Client, ClientError, ClientErrorKind, Response};
use ack_axum::{Code, Trust};
use axum::Router;
use axum::body::Body;
use http::StatusCode;

use super::kit::{Shop, get, status, url};
use crate::server::kit::{OWNER, SERVER, did};

fn signing(s: &Shop) -> Router {
    s.app(async || "the report").layer(s.id().sign_responses())
}

fn strict(s: &Shop, app: Router) -> Client {
    s.builder(app).require_signed_responses(s.by_issuer()).build().unwrap()
}

#[track_caller]
fn code(outcome: Result<Response, ClientError>) -> Code {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ClientErrorKind::Unverified, "{error}");
    error.code().unwrap()
}

#[tokio::test]
async fn a_signed_response_names_the_server_and_its_owner() {
    let s = Shop::new();
    let client = strict(&s, signing(&s));
    let response = get(&client, "/a").await.unwrap();
    let peer = response.peer().unwrap();
    assert_eq!((peer.did(), peer.controller()), (&did(SERVER), Some(&did(OWNER))));
    assert_eq!(response.text().await.unwrap(), "the report");
    assert_eq!(client.request(http::Method::HEAD, url("/a")).send().await.unwrap().status(), 200);
    let missing = s.app(async || StatusCode::NOT_FOUND).layer(s.id().sign_responses());
    assert_eq!(status(&strict(&s, missing), "/a").await, 404);
}

#[tokio::test]
async fn an_unsigned_response_is_refused_and_an_unsigned_refusal_keeps_its_reason() {
    let s = Shop::new();
    let unsigned = get(&strict(&s, s.app(async || "hi").layer(s.id())), "/a").await;
    assert_eq!(code(unsigned), Code::ProofMissing);
    let closed = s.id_for(Trust::dids([SERVER]).unwrap()).sign_responses();
    assert_eq!(
        code(get(&strict(&s, s.app(async || "hi").layer(closed)), "/a").await),
        Code::NotTrusted
    );
}

#[tokio::test]
async fn a_changed_body_or_status_is_refused() {
    let s = Shop::new();
    let client = strict(&s, signing(&s));
    for body in ["the rapport", ""] {
        s.wire.rewrite(move |_, _| body.into());
        code(get(&client, "/a").await);
    }
    s.wire.rewrite(|head, text| {
        head.status = StatusCode::ACCEPTED;
        text
    });
    assert_eq!(code(get(&client, "/a").await), Code::SignatureInvalid);
}

#[tokio::test]
async fn the_response_to_an_earlier_request_is_refused() {
    let s = Shop::new();
    let (client, first) = (strict(&s, signing(&s)), Mutex::new(None));
    s.wire.rewrite(move |head, text| {
        head.headers = first.lock().unwrap().get_or_insert(head.headers.clone()).clone();
        text
    });
    assert_eq!(status(&client, "/a").await, 200);
    assert_eq!(code(get(&client, "/a").await), Code::SignatureInvalid);
}

#[tokio::test]
async fn a_signature_that_leaves_out_the_requests_is_refused() {
    let s = Shop::new();
    let seller = s.seller.clone();
    s.wire.rewrite(move |head, _| {
        let call = crate::server::kit::Call::get("/a").signed_with(&seller, |signing| {
            signing.components.retain(|(name, _)| name.contains("signature-agent"));
            signing.cover("@status", "200");
            signing.components.push(("\"@method\";req".into(), "GET".into()));
            signing.components.push(("\"@target-uri\";req".into(), url("/a")));
        });
        head.headers = call.headers;
        String::new()
    });
    let client = s.builder(signing(&s)).require_signed_responses(Trust::any()).build().unwrap();
    let error = get(&client, "/a").await.unwrap_err();
    assert!(error.to_string().contains("not bound to this request"), "{error}");
}

#[tokio::test]
async fn the_signer_must_be_trusted_and_be_the_server_that_was_meant() {
    let s = Shop::new();
    let other = Trust::issuers([&s.receipts.did]).unwrap();
    let picky = s.builder(signing(&s)).require_signed_responses(other).build().unwrap();
    assert_eq!(code(get(&picky, "/a").await), Code::NotTrusted);
    let request = strict(&s, signing(&s)).get(url("/a")).server(did("did:web:shop.example"));
    assert_eq!(code(request.send().await), Code::NotTrusted);
}

#[tokio::test]
async fn a_body_outside_the_signature_needs_a_switch() {
    let s = Shop::new();
    let stream =
        async || Body::from_stream(futures_util::stream::iter([Ok::<_, Infallible>("drip")]));
    let app = s.app(stream).layer(s.id().sign_responses());
    assert_eq!(code(get(&strict(&s, app.clone()), "/a").await), Code::ProofInvalid);
    let lenient =
        |app| s.builder(app).require_signed_responses(Trust::any()).allow_uncovered_bodies();
    let response = get(&lenient(app).build().unwrap(), "/a").await.unwrap();
    assert_eq!(response.text().await.unwrap(), "drip");
    s.wire.rewrite(|_, _| "changed".into());
    code(get(&lenient(signing(&s)).build().unwrap(), "/a").await);
}
