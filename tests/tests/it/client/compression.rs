//! Answers that are compressed although nobody asked for that.

use std::io::Write;

use ack_axum::client::Client;
use ack_axum::proto::a2a::Message;
use ack_axum::{AckPayLayer, Code, VerifiedMessage};
use ack_tests::Port;
use axum::Router;
use axum::middleware::map_response;
use axum::response::Response;
use flate2::write::GzEncoder;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use http_body_util::BodyExt;

use super::kit::{Shop, alice, get, status, url};
use crate::server::kit::SERVER;

fn gzipping(app: Router) -> Router {
    app.layer(map_response(async |response: Response| {
        let (mut head, body) = response.into_parts();
        let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(&body.collect().await.unwrap().to_bytes()).unwrap();
        head.headers.remove(CONTENT_LENGTH);
        head.headers.insert(CONTENT_ENCODING, "gzip".parse().unwrap());
        Response::from_parts(head, axum::body::Body::from(gzip.finish().unwrap()))
    }))
}

#[tokio::test]
async fn a_compressed_quote_is_paid() {
    let s = Shop::new();
    assert_eq!(status(&s.client(gzipping(s.stall())), "/report").await, 200);
    assert_eq!((s.purse.orders().len(), s.runs()), (1, 1));
}

#[tokio::test]
async fn a_compressed_refusal_keeps_its_code() {
    let s = Shop::new();
    let nobody = ack_axum::Trust::dids(["did:web:nobody.example"]).unwrap();
    let app = s.app(async || "never").layer(ack_axum::AckIdLayer::new(&s.server, nobody));
    let client = s.builder(gzipping(app)).build().unwrap();
    let error = get(&client, "/report").await.unwrap().error_for_status().await.unwrap_err();
    assert_eq!(error.code(), Some(Code::NotTrusted));
}

#[tokio::test]
async fn compressed_answers_of_a2a_are_read() {
    let s = Shop::new();
    let app = s.app(async |message: VerifiedMessage| message.reply_text("paid"));
    let app = gzipping(app.layer(AckPayLayer::new(&s.server, s.price())).layer(s.id()));
    let connect = s.client(app).a2a(SERVER, s.by_issuer()).endpoint(url("/a2a"));
    let answer = connect.connect().await.unwrap().send(Message::user().with_text("hi")).await;
    assert_eq!(answer.unwrap().text(), "paid");
}

#[tokio::test]
async fn a_compressed_document_is_read_up_to_its_limit() {
    let (s, port) = (Shop::new(), Port::bind().await);
    let (origin, agent) = (port.origin(), alice(&s).allow_loopback().build().unwrap());
    let spaces = async |uri: http::Uri| " ".repeat(uri.path()[1..].parse().unwrap());
    port.serve(gzipping(Router::new().fallback(spaces)));
    let fetch = async |size: usize| agent.fetcher().get(&format!("{origin}/{size}")).await;
    assert_eq!(fetch(3).await.unwrap(), "   ");
    assert!(fetch((256 << 10) + 1).await.unwrap_err().to_string().contains("size limit"));
    // An answer that is for the caller is handed on as it came.
    let response = Client::new(&agent).get(format!("{origin}/3")).send().await.unwrap();
    assert_eq!(response.headers()[CONTENT_ENCODING], "gzip");
}
