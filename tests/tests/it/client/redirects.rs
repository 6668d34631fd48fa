//! Proofs and money stay with the origin that was called.

use ack_axum::client::ClientErrorKind;
use ack_axum::{AckPayLayer, Trust};
use axum::Router;
use axum::response::Redirect;
use axum::routing::any;
use http::{Method, StatusCode};

use super::kit::{Shop, get, payment_id, status, url};
use crate::server::kit::{Call, ORIGIN};

fn moved(from: &str, code: u16, to: &str) -> Router {
    let answer = (StatusCode::from_u16(code).unwrap(), [("location", to.to_owned())]);
    Router::new().route(from, any(async move || answer))
}

#[tokio::test]
async fn within_the_origin_a_request_is_signed_anew_and_paid() {
    let s = Shop::new();
    let client = s.client(s.stall().merge(moved("/old", 301, "/new")));
    assert_eq!((status(&client, "/old").await, s.purse.payments()), (200, 1));
}

#[tokio::test]
async fn another_origin_is_not_paid() {
    let s = Shop::new();
    let open = s.app(payment_id).layer(AckPayLayer::new(&s.server, s.price()).bearer());
    let client = s.client(open.merge(moved("/start", 307, &url("/report"))));
    let response = client.get("https://first.example/start").send().await.unwrap();
    assert_eq!(response.status(), 402);
    assert!(s.purse.orders().is_empty());
}

#[tokio::test]
async fn another_origin_sees_no_proof_and_no_secret() {
    for to in ["https://cdn.example", "https://api.example:8443", "http://api.example"] {
        let s = Shop::new();
        let away = Redirect::temporary(&format!("{to}/hop"));
        let app = s.selling(s.price(), async move || away).merge(moved(
            "/hop",
            307,
            &format!("{ORIGIN}/file"),
        ));
        let client = s.client(app.route("/file", any(async || "the file")));
        let request = client.get(url("/report")).header("accept", "text/plain");
        let request = request.header("authorization", "Bearer own").header("x-api-key", "own");
        let response = request.send().await.unwrap();
        assert!(response.purchase().is_some());
        assert_eq!(response.text().await.unwrap(), "the file");
        // Not even on coming back, since the other origin chose that URL.
        for sent in &s.wire.sent()[2..4] {
            assert_eq!(sent.headers().keys().collect::<Vec<_>>(), ["accept"]);
        }
    }
}

#[tokio::test]
async fn a_call_that_has_paid_does_not_pay_again_after_a_redirect() {
    let s = Shop::new();
    let client = s.client(s.selling(s.price(), async || Redirect::to("/more")));
    let error = get(&client, "/report").await.unwrap().error_for_status().await.unwrap_err();
    assert_eq!(error.status(), Some(StatusCode::PAYMENT_REQUIRED));
    assert_eq!(error.kind(), ClientErrorKind::Incomplete);
    assert_eq!((error.receipt().is_some(), s.purse.payments()), (true, 1));
}

#[tokio::test]
async fn a_paid_redirect_that_leads_to_a_failure_is_followed_again_for_nothing() {
    let s = Shop::new();
    let file = |code| any(async move || StatusCode::from_u16(code).unwrap());
    let app =
        |code| s.selling(s.price(), async || Redirect::to("/file")).route("/file", file(code));
    for (code, payments) in [(503, 1), (200, 1), (200, 2)] {
        assert_eq!(
            (status(&s.client(app(code)), "/a").await, s.purse.payments()),
            (code, payments)
        );
    }
}

#[tokio::test]
async fn endless_redirects_end_with_the_receipt() {
    let s = Shop::new();
    let app =
        s.selling(s.price(), async || Redirect::to("/loop")).merge(moved("/loop", 302, "/loop"));
    let error = get(&s.client(app), "/report").await.unwrap_err();
    assert_eq!((error.kind(), error.receipt().is_some()), (ClientErrorKind::Incomplete, true));
}

#[tokio::test]
async fn method_and_body_change_as_in_a_browser() {
    let s = Shop::new();
    let echo = s.app(async |method: Method, body: String| format!("{method} {body}")).layer(s.id());
    for (method, code, expected) in [
        (Method::POST, 302, "GET "),
        (Method::PUT, 302, "PUT hi"),
        (Method::PUT, 303, "GET "),
        (Method::POST, 307, "POST hi"),
        (Method::POST, 308, "POST hi"),
    ] {
        let client = s.client(echo.clone().merge(moved("/old", code, "new")));
        let response = client.request(method, url("/old")).body("hi").send().await.unwrap();
        assert_eq!(response.text().await.unwrap(), expected);
    }
    s.refuses(&echo, Call::get("/new"), ack_axum::Code::ProofMissing, "").await;
}

#[tokio::test]
async fn a_client_that_requires_signatures_follows_no_redirect() {
    for to in ["https://cdn.example/new", "/new"] {
        let s = Shop::new();
        let app = moved("/old", 302, to).layer(s.id().sign_responses());
        let client = s.builder(app).require_signed_responses(Trust::any()).build().unwrap();
        assert_eq!((status(&client, "/old").await, s.wire.sent().len()), (302, 1));
    }
}
