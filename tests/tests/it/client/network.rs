//! The client and its layers over real connections.

use std::time::Duration;

use ack_axum::client::{Client, ClientErrorKind, PayLayer, Purchase, SignLayer};
use ack_axum::proto::Algorithm;
use ack_axum::{AckIdLayer, AckPayLayer, Agent, Body};
use ack_tests::Port;
use axum::Router;
use axum::response::Redirect;
use axum::routing::{get, post};
use http_body_util::BodyExt;
use hyper_util::rt::TokioExecutor;
use tower::{ServiceBuilder, ServiceExt};

use super::kit::{Shop, alice, per_day};
use crate::server::kit::key;

/// Serves a paid echo on loopback, and yields its URL.
async fn serve(s: &Shop) -> String {
    let port = Port::bind().await;
    let server: Agent = s.agent(key(Algorithm::Es256k)).origin(port.origin()).build().unwrap();
    s.documents.publish(server.document().to_json());
    let echo = post(async |body: String| body).route_layer(AckPayLayer::new(&server, s.price()));
    let id = AckIdLayer::new(&server, s.by_issuer()).sign_responses();
    let url = format!("{}/echo", port.origin());
    port.serve(Router::new().route("/echo", echo).layer(id));
    url
}

#[tokio::test]
async fn the_layers_sign_and_pay_on_a_bare_hyper_client() {
    let s = Shop::new();
    let hyper = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
    let client = ServiceBuilder::new()
        .layer(PayLayer::new(&s.buyer, s.purse.clone(), per_day("1.00 USD")))
        .layer(SignLayer::new(&s.buyer).require_signed_responses(ack_axum::Trust::any()))
        .service(hyper.build_http::<Body>());
    let request = http::Request::post(serve(&s).await).body("hello").unwrap();
    let response = client.oneshot(request).await.unwrap();
    assert!(response.extensions().get::<Purchase>().is_some());
    assert_eq!(response.into_body().collect().await.unwrap().to_bytes(), "hello");
}

#[tokio::test]
async fn the_client_pays_over_its_own_transport() {
    let s = Shop::new();
    let client = Client::builder(&s.buyer).custom_wallet(s.purse.clone(), per_day("1.00 USD"));
    let request = client.build().unwrap().post(serve(&s).await).query("q", "ä ?").body("hello");
    assert_eq!(request.send().await.unwrap().text().await.unwrap(), "hello");
}

#[tokio::test]
async fn a_redirect_reaches_loopback_only_if_the_agent_allows_that() {
    let s = Shop::new();
    let (first, second) = (Port::bind().await, Port::bind().await);
    let (url, away) = (first.origin(), Redirect::to(&format!("{}/file", second.origin())));
    first.serve(Router::new().route("/", get(async move || away)));
    second.serve(s.app(async || "the file"));
    let error = Client::new(&s.buyer).get(&url).send().await.unwrap_err();
    assert_eq!((error.kind(), s.runs()), (ClientErrorKind::Request, 0));
    let client = Client::new(&alice(&s).allow_loopback().build().unwrap());
    assert_eq!(client.get(&url).send().await.unwrap().text().await.unwrap(), "the file");
}

#[tokio::test]
async fn a_silent_server_is_an_error_that_does_not_show_the_url() {
    let (s, silent) = (Shop::new(), Port::bind().await);
    let client = Client::builder(&s.buyer).timeout(Duration::from_millis(20)).build().unwrap();
    let error = client.get(format!("{}/?key=secret", silent.origin())).send().await.unwrap_err();
    assert_eq!(error.kind(), ClientErrorKind::Transport);
    assert!(!format!("{error} {error:?}").contains("secret"));
}

#[tokio::test]
async fn a_url_that_others_chose_reaches_only_the_origins_that_are_listed() {
    let s = Shop::new();
    let (first, second) = (Port::bind().await, Port::bind().await);
    let origins = [first.origin(), second.origin()];
    let away = Redirect::to(&format!("{}/file", origins[1]));
    first.serve(Router::new().route("/", get(async move || away)));
    second.serve(s.app(async || "the file"));
    let client = Client::new(&alice(&s).allow_loopback().build().unwrap());
    for (listed, runs) in [(0, 0), (1, 0), (2, 1)] {
        let sent = client.get(&origins[0]).public_only(&origins[..listed]).send().await;
        assert_eq!((sent.is_ok(), s.runs()), (runs == 1, runs));
    }
}

#[tokio::test]
async fn a_host_that_the_agent_may_fetch_from_stays_closed_to_a_url_that_others_chose() {
    let s = Shop::new();
    let (first, second) = (Port::bind().await, Port::bind().await);
    let (url, listed) = (first.origin(), second.origin());
    let away = Redirect::to(&format!("{listed}/file"));
    first.serve(Router::new().route("/", get(async move || away)));
    second.serve(s.app(async || "the file"));
    let network = ack_axum::resolve::Network::new().allow(&listed).unwrap();
    let client = Client::new(&alice(&s).network(network).build().unwrap());
    assert!(client.get(&url).public_only([&url]).send().await.is_err());
    assert_eq!(client.get(&url).send().await.unwrap().text().await.unwrap(), "the file");
    assert_eq!(s.runs(), 1);
}

#[tokio::test]
async fn the_client_names_itself_unless_the_caller_does() {
    let (s, port) = (Shop::new(), Port::bind().await);
    let (client, url) = (Client::new(&s.buyer), format!("{}/x", port.origin()));
    port.serve(s.app(async |headers: http::HeaderMap| headers["user-agent"].as_bytes().to_vec()));
    let ours = client.get(&url).send().await.unwrap().text().await.unwrap();
    assert_eq!(ours, concat!("ack-tower/", env!("CARGO_PKG_VERSION")));
    let named = client.get(&url).header("user-agent", "shopper/2").send().await.unwrap();
    assert_eq!(named.text().await.unwrap(), "shopper/2");
}
