//! Requests that were recorded from the official A2A clients, and gRPC.

use axum::Router;
use axum::body::Body;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::{HeaderMap, Request};
use http_body_util::BodyExt;
use tower::ServiceExt;

use super::*;

macro_rules! captures {
    ($($name:literal),*) => {
        [$(Capture::read(include_str!(concat!("captures/", $name, ".json")))),*]
    };
}

#[derive(Clone)]
struct Capture {
    path: String,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Capture {
    fn read(text: &str) -> Self {
        let capture: Value = serde_json::from_str(text).unwrap();
        let headers =
            capture["headers"].as_object().unwrap().iter().map(|(name, value)| {
                (name.parse().unwrap(), value.as_str().unwrap().parse().unwrap())
            });
        let body = capture["body"].as_str().unwrap();
        let body = BASE64_STANDARD.decode(body).unwrap_or_else(|_| body.into());
        Self { path: capture["path"].as_str().unwrap().into(), headers: headers.collect(), body }
    }

    /// The response's headers and body.
    async fn send(&self, app: &Router) -> (HeaderMap, Bytes) {
        let mut request = Request::post(&self.path).body(Body::from(self.body.clone())).unwrap();
        *request.headers_mut() = self.headers.clone();
        let (head, body) = app.clone().oneshot(request).await.unwrap().into_parts();
        (head.headers, body.collect().await.unwrap().to_bytes())
    }
}

fn echoing() -> (World, Router, Arc<Book>) {
    let world = World::new();
    let (layer, book) = iron_book(&world);
    let layer = layer.bearer().a2a("/rpc").a2a_rest("/rest").a2a_grpc();
    let app = world.app(async |body: Bytes| body).layer(layer);
    (world, app, book)
}

fn find(bytes: &[u8], part: &[u8]) -> Option<usize> {
    bytes.windows(part.len()).position(|window| window == part)
}

#[tokio::test]
async fn what_the_official_clients_send_is_understood() {
    for capture in captures![
        "py03_jsonrpc_send",
        "py03_rest_send",
        "py03_grpc_send",
        "py1_jsonrpc_send",
        "py1_rest_send",
        "py1_grpc_send",
        "js03_jsonrpc_send",
        "js1_jsonrpc_stream",
        "js1_grpc_send"
    ] {
        let (_, app, book) = echoing();
        let (headers, body) = capture.send(&app).await;
        let context = json!({"cents": 15, "pii": false});
        let question = json!({"agentDid": TRIAGE, "policyId": "guard", "context": context});
        assert_eq!(book.asked(), [("tok".to_owned(), question)], "{headers:?} {body:?}");
        assert!(find(&body, b"auth-token").is_none() && find(&body, b"agent-did").is_some());
        for name in ["a2a-extensions", "x-a2a-extensions"] {
            assert_eq!(headers.contains_key(name), capture.headers.contains_key(name));
        }
    }
}

/// A length-delimited protobuf field.
fn field(number: u8, payload: impl AsRef<[u8]>) -> Vec<u8> {
    let payload = payload.as_ref();
    let length = match payload.len() {
        short @ ..128 => vec![short as u8],
        long @ ..16_384 => vec![long as u8 | 0x80, (long >> 7) as u8],
        long => vec![long as u8 | 0x80, (long >> 7) as u8 | 0x80, (long >> 14) as u8],
    };
    [&[number << 3 | 2], &length[..], payload].concat()
}

fn entry(name: &str, value: Vec<u8>) -> Vec<u8> {
    field(1, [field(1, format!("{SHORT}/{name}")), field(2, value)].concat())
}

fn framed(request: &[u8]) -> Vec<u8> {
    [&[0][..], &(request.len() as u32).to_be_bytes(), request].concat()
}

#[tokio::test]
async fn over_grpc_only_the_token_is_taken_out() {
    let [old, new] = captures!["py03_grpc_send", "py1_grpc_send"];
    for (capture, in_message, beside) in [(old, 1, 3), (new, 2, 4)] {
        let others =
            [entry("agent-did", field(3, TRIAGE)), entry("context", field(5, ""))].concat();
        let request = |token: &[u8]| {
            let message = [field(1, "m-1"), field(6, token), field(15, "unknown")].concat();
            framed(&[field(in_message, message), field(beside, [token, &others].concat())].concat())
        };
        let call = Capture { body: request(&entry("auth-token", field(3, "tok"))), ..capture };
        let (world, app, book) = echoing();
        assert_eq!(call.send(&app).await.1, request(&[]));

        // A local policy further out leaves the token for the layer that needs it.
        let first = PolicyLayer::new(&world.server, mirror).a2a_grpc().without_identity();
        assert_eq!(call.send(&app.layer(first)).await.1, request(&[]));
        assert_eq!(book.asked().len(), 2);
    }
}

#[tokio::test]
async fn over_grpc_a_refusal_is_a_status() {
    let [good] = captures!["py1_grpc_send"];
    let (world, app, book) = echoing();
    let with = |body: Vec<u8>| Capture { body, ..good.clone() };
    let at = |name: &str| Capture { path: format!("/lf.a2a.v1.A2AService/{name}"), ..good.clone() };
    let message = &good.body[5..];
    // Protobuf merges a field that stands twice.
    let second = field(2, field(6, entry("auth-token", field(3, "other"))));
    for (call, status, cause) in [
        (Capture { headers: HeaderMap::new(), ..good.clone() }, "9", "A2A-Extensions"),
        (with(framed(&[])), "3", "lacks"),
        (with(framed(&[message, &second].concat())), "3", "the same in all"),
        (with(framed(&message[..100])), "3", "breaks off"),
        (with(good.body.repeat(2)), "3", "one gRPC message"),
        (with([&[1], &good.body[1..]].concat()), "3", "compressed"),
        (with(framed(&field(4, entry("context", vec![0; 65_537])))), "8", "bytes of protobuf"),
        (at("GetTask"), "7", "messages_only"),
        (at("message/send"), "3", "not an A2A method"),
    ] {
        let (headers, _) = call.send(&app).await;
        assert_eq!(headers["grpc-status"], status, "{headers:?}");
        assert!(headers["grpc-message"].to_str().unwrap().contains(cause), "{headers:?}");
    }
    assert_eq!((world.runs(), book.asked()), (0, vec![]));
}
