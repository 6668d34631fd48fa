//! The layers among other layers, in nested routers and behind proxies.

use ack_axum::Code::*;
use ack_axum::proto::headers;
use ack_axum::{Agent, Body, PaidReceipt, VerifiedPeer};
use axum::Router;
use axum::routing::get;
use futures_util::future::join_all;
use http::{Request, Response};
use serde_json::json;
use tower::limit::ConcurrencyLimitLayer;
use tower::{ServiceBuilder, ServiceExt};
use tower_http::cors::{Any, CorsLayer};

use super::kit::{Call, Seen, World};
use super::{echo, report, says};

/// `ConcurrencyLimit` panics if a clone is called that was not the one polled.
#[tokio::test]
async fn any_tower_service_and_body_work_under_a_concurrency_limit() {
    let w = World::new();
    let limit = || ConcurrencyLimitLayer::new(2);
    let service = (ServiceBuilder::new().layer((limit(), w.id(), limit(), w.pay(), limit())))
        .service_fn(async |request: Request<Body>| {
            let peer = VerifiedPeer::from_extensions(request.extensions())?;
            let paid = PaidReceipt::from_extensions(request.extensions())?;
            Ok::<_, ack_axum::Refusal>(Response::new(format!("{} {}", peer.did(), paid.amount())))
        });
    let send = async |call: Call| {
        let request = call.signed(&w.alice).request().map(|_| call.body);
        Seen::read(service.clone().oneshot(request).await.unwrap()).await
    };
    let purchase = async |n: u8| {
        let offer = send(Call::post("/x", n)).await.json();
        let receipt = w.receipt(offer["paymentRequestToken"].as_str().unwrap());
        send(Call::post("/x", n).header("ack-receipt", receipt)).await.text
    };
    assert_eq!(join_all((0..8).map(purchase)).await, vec![format!("{} 0.05 USD", w.alice.did); 8]);
}

#[tokio::test]
async fn in_a_nested_router_the_path_counts_as_it_was_sent() {
    let w = World::new();
    let inner = Router::new().route("/x", w.counted(report).layer(w.pay()));
    let inner = inner.route("/a2a", w.counted(echo)).layer(w.id());
    let app = Router::new().nest("/a", Router::new().nest("/b", inner.clone())).nest("/c", inner);
    let paid = w.buy(&app, Call::get("/a/b/x?q")).await;
    let at = |path: &str, call: &Call| Call { path: path.into(), ..call.clone() };
    w.refuses(&app, at("/c/x?q", &paid).signed(&w.alice), ReceiptMismatch, "").await;
    let for_the_short_path = at("/x?q", &paid).signed(&w.alice);
    w.refuses(&app, at("/a/b/x?q", &for_the_short_path), SignatureInvalid, "").await;
    w.serves(&app, paid.signed(&w.alice)).await;
    at("/c/a2a", &Call::handshake(&w.alice.jwt(w.alice.greeting()))).send(&app).await;
    w.serves(&app, at("/c/a2a", &Call::message(&w.alice.seal(&says("hi"), &json!({}))))).await;
}

#[tokio::test]
async fn a_404_or_405_is_not_for_sale() {
    let w = World::new();
    let app = Router::new().route("/x", get(report).route_layer(w.pay().bearer()));
    for (call, status) in
        [(Call::get("/x"), 402), (Call::post("/x", ""), 405), (Call::get("/y"), 404)]
    {
        assert_eq!(call.send(&app).await.status, status);
    }
}

#[tokio::test]
async fn behind_a_proxy_the_configured_origin_counts_and_no_header_does() {
    for (keeps_prefix, arrives, document) in
        [(false, "/x", "/did.json"), (true, "/v1/x", "/v1/did.json")]
    {
        let w = World::with(|server| {
            let server = server.origin("https://api.example/v1/");
            if keeps_prefix { server.keep_prefix() } else { server }
        });
        let app = w.app(report).layer(w.pay()).layer(w.id()).merge(ack_axum::well_known(&w.server));
        assert_eq!(Call::get(document).send(&app).await.json()["id"], "did:web:api.example:v1");
        let proxied = |call: &Call, target: &str| {
            let call = call.signed_with(&w.alice, |s| s.cover("@target-uri", target));
            let call = Call { path: format!("http://backend{arrives}"), ..call };
            (call.header("host", "backend").header("x-forwarded-host", "evil.example"))
                .header("forwarded", "host=evil.example;proto=https")
        };
        let (call, public) = (Call::get("/"), "https://api.example/v1/x");
        for target in ["http://backend/x", "https://evil.example/v1/x", "https://api.example/x"] {
            w.turns_away(&app, proxied(&call, target), SignatureInvalid, "").await;
        }
        let receipt = w.receipt(&w.quote(&app, proxied(&call, public)).await);
        w.serves(&app, proxied(&call.header("ack-receipt", receipt), public)).await;
    }
}

#[test]
fn an_origin_is_a_plain_https_url() {
    let key = World::new().key;
    for origin in
        ["api.example", "http://api.example", "https://u@api.example", "https://api.example?a"]
    {
        let agent =
            Agent::builder(key.clone()).did(super::kit::did(super::kit::SERVER)).origin(origin);
        assert!(agent.build().unwrap_err().to_string().contains("the origin must"), "{origin}");
    }
}

#[tokio::test]
async fn behind_cors_a_browser_can_ask_and_read() {
    let w = World::new();
    let cors = CorsLayer::new().allow_origin(Any).allow_methods(Any);
    let cors = cors.allow_headers(headers::allowed()).expose_headers(headers::exposed());
    let guarded = w.app(report).layer(w.pay()).layer(w.id().sign_responses());
    let preflight = Call::new("OPTIONS", "/x", "").header("origin", "https://app.example");
    let preflight = preflight.header("access-control-request-method", "POST");
    w.turns_away(&guarded, preflight.clone(), ProofMissing, "").await;

    let app = guarded.layer(cors);
    let seen = preflight.send(&app).await;
    assert_eq!((seen.status, w.runs()), (200, 0));
    let lists =
        |seen: &Seen, header, name: &str| seen.header(header).split(',').any(|n| n.trim() == name);
    let call = Call::post("/x", "hi");
    for name in w.buy(&app, call.clone()).await.signed(&w.alice).headers.keys() {
        assert!(lists(&seen, "access-control-allow-headers", name.as_str()), "{name}");
    }
    for (call, status) in [(call.signed(&w.alice), 402), (call, 401)] {
        let seen = call.header("origin", "https://app.example").send(&app).await;
        assert_eq!(
            (seen.status, seen.header("access-control-allow-origin").as_str()),
            (status, "*")
        );
        let always = ["access-control-", "vary", "cache-control", "content-type", "content-length"];
        for name in seen.headers.keys().map(|name| name.as_str()) {
            let is_safe = always.iter().any(|start| name.starts_with(start));
            assert!(is_safe || lists(&seen, "access-control-expose-headers", name), "{name}");
        }
    }
}

#[tokio::test]
async fn an_answer_to_a_verified_caller_is_private_unless_the_handler_shares_it() {
    let w = World::new();
    for (wish, expected) in [
        (None, "private"),
        (Some("max-age=60"), "private, max-age=60"),
        (Some("public, max-age=60"), "public, max-age=60"),
    ] {
        let app =
            w.app(async move || (wish.map(|wish| [("cache-control", wish)]), "")).layer(w.id());
        let seen = w.serves(&app, Call::get("/x").signed(&w.alice)).await;
        assert_eq!(seen.header("cache-control"), expected);
    }
}

#[tokio::test]
async fn a_path_that_a_proxy_has_decoded_is_refused_with_the_likely_cause() {
    let w = World::new();
    let app = w.app(async || "served").layer(w.id());
    let signed = Call::get("/users/a%40b?key=secret").signed(&w.alice);
    let decoded = Call { path: "/users/a@b?key=secret".into(), ..signed.clone() };
    let seen = w.refuses(&app, decoded, SignatureInvalid, "api.example/users/a@b. If").await;
    assert!(seen.text.contains("proxy_pass") && !seen.text.contains("secret"));
    w.serves(&app, signed).await;
}
