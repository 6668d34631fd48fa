//! `IronBookClientLayer`.

use ack_axum::policy::{IronBookClientLayer, Registration};
use ack_tests::Port;
use bytes::Bytes;
use http::Request;
use http_body_util::Full;
use hyper_util::client::legacy;
use hyper_util::rt::TokioExecutor;
use tower::{Layer, ServiceExt, service_fn};

use super::*;

fn wish(action: &str) -> TokenRequest {
    TokenRequest::new(&Registration::new(did(TRIAGE), Token::new("vc_s3cret")), action, "llm://a")
}

fn layer(server: &str) -> IronBookClientLayer {
    let layer = IronBookClientLayer::new(server, Book::default(), wish("delegate"));
    layer.unwrap().context("region", "EU").context("cents", 1)
}

fn request(origin: &str, call: &Call) -> Request<Bytes> {
    let request = Request::builder().method(call.method).uri(format!("{origin}{}", call.path));
    let mut request = request.body(Bytes::from(call.body.clone())).unwrap();
    *request.headers_mut() = call.headers.clone();
    request.headers_mut().insert("content-length", call.body.len().into());
    request
}

/// What leaves the layer.
async fn sent(layer: &IronBookClientLayer, request: Request<Bytes>) -> Request<Bytes> {
    let out = service_fn(async |request| Ok::<_, BoxError>(request));
    layer.layer(out).oneshot(request).await.unwrap()
}

#[tokio::test]
async fn on_a_bare_hyper_client_each_message_gets_a_fresh_token() {
    let (world, port) = (World::new(), Port::bind().await);
    let (server, book) = iron_book(&world);
    let origin = port.origin();
    port.serve(world.app(tell).layer(server.bearer().a2a("/a2a").a2a_rest("/rest")));
    let hyper = legacy::Client::builder(TokioExecutor::new()).build_http();
    let client = layer(&origin).layer(hyper.map_request(|r: Request<Bytes>| r.map(Full::new)));

    let params = json!({"message": message(json!({IronBookClientLayer::CONTEXT: {"cents": 15}}))});
    let calls = [
        Call::rpc("message/send", params.clone()),
        Call::rpc("SendStreamingMessage", params.clone()),
        Call::post("/rest/message:send", &params),
        Call::post("/rest/v1/message:stream", json!({"request": params["message"]})),
        // The fields of an earlier attempt give way.
        send(fields(URI, TRIAGE, "deny"), fields(URI, TRIAGE, "deny")),
    ];
    for call in &calls {
        let seen = Seen::read(client.clone().oneshot(request(&origin, call)).await.unwrap()).await;
        assert_eq!(told(&seen)["context"], json!({"region": "EU", "cents": 15}), "{}", seen.text);
    }
    let tokens: std::collections::HashSet<_> = book.asked().into_iter().map(|(t, _)| t).collect();
    assert_eq!(tokens.len(), calls.len());
}

#[tokio::test]
async fn the_fields_go_where_the_page_and_where_the_vendors_code_look() {
    let call = send(json!({"mine": 1}), Value::Null).header("a2a-extensions", "urn:a");
    let request = sent(&layer(ORIGIN).context("cents", 15), request(ORIGIN, &call)).await;
    assert_eq!(request.headers()["a2a-extensions"], format!("urn:a,{URI}"));
    assert_eq!(request.headers()["x-a2a-extensions"], URI);
    let params = serde_json::from_slice::<Value>(request.body()).unwrap()["params"].take();
    let token = params["metadata"][format!("{SHORT}/auth-token")].as_str().unwrap();
    assert_eq!(params["metadata"], fields(SHORT, TRIAGE, token));
    let inside = patched(fields(URI, TRIAGE, token), &json!({"mine": 1}));
    assert_eq!(params["message"]["metadata"], inside);
}

#[tokio::test]
async fn a_message_that_is_signed_already_is_left_as_it_is() {
    let signed = message(json!({"sig": "h.p.s"}));
    let request = sent(&layer(ORIGIN), request(ORIGIN, &Call::message(&signed))).await;
    let params = serde_json::from_slice::<Value>(request.body()).unwrap()["params"].take();
    assert_eq!(params["message"], signed);
    assert_eq!(params["metadata"][format!("{SHORT}/agent-did")], TRIAGE);
}

#[tokio::test]
async fn tokens_go_only_with_messages_and_only_to_the_one_server() {
    let (world, layer) = (World::new(), layer("https://API.example:443/a2a"));
    let hello = Call::message(&message(Value::Null));
    assert_ne!(sent(&layer, request(ORIGIN, &hello)).await.body(), &hello.body);
    for origin in ["https://other.example", "http://api.example", "https://api.example:8443", ""] {
        let request = sent(&layer, request(origin, &hello)).await;
        assert!(request.body() == &hello.body && !request.headers().contains_key("a2a-extensions"));
    }
    for call in [
        Call::handshake(&world.alice.jwt(world.alice.greeting())),
        Call::rpc("tasks/get", json!({"id": "t", "message": {}})),
        Call::post("/report", json!({"message": message(Value::Null)})),
        Call::post("/a2a", "[1]"),
        Call::get("/report"),
    ] {
        assert_eq!(sent(&layer, request(ORIGIN, &call)).await.body(), &call.body);
    }
    assert!(IronBookClientLayer::new("http://api.example", Book::default(), wish("a")).is_err());
    assert!(!format!("{layer:?}").contains("s3cret"));
}

#[tokio::test]
async fn without_a_token_nothing_is_sent() {
    let layer = IronBookClientLayer::new(ORIGIN, Book::default(), wish("fail")).unwrap();
    let client = layer.layer(service_fn(async |_| Err::<(), BoxError>("it was sent".into())));
    let error = client.oneshot(request(ORIGIN, &with_token("t"))).await.unwrap_err();
    assert_eq!(error.to_string(), "no Iron Book token could be had: the agent is inactive");
}
