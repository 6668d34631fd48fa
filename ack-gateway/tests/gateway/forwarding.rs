//! What passes between caller and upstream, and what does not.

use std::sync::{Arc, Mutex};

use ack_axum::Body;
use ack_axum::proto::NewReceipt;
use bytes::Bytes;
use http::{HeaderMap, Request, Version};
use http_body::Frame;
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::kit::{OPEN, PRICED, Seen, Shop, Upstream, read_until, reply, stream};

#[tokio::test]
async fn hop_by_hop_headers_end_at_the_proxy() {
    let headers =
        [("connection", "x-inner"), ("x-inner", "1"), ("keep-alive", "5"), ("x-kept", "1")];
    let shop =
        Shop::before(Upstream::new(move |_| async move { reply(200, &headers, "") }).await, OPEN)
            .await;
    let hops =
        ["Connection: X-Hop", "X-Hop: 1", "Keep-Alive: 5", "Proxy-Authorization: a", "Proxy: b"];
    let answer =
        shop.raw("GET /", &[&hops[..], &["Via: 1.1 edge", "X-Kept: 1"]].concat(), "").await;
    let seen = shop.upstream.last();
    for name in ["x-hop", "keep-alive", "proxy-authorization", "proxy"] {
        assert!(seen.header(name).is_empty(), "{name}");
    }
    assert_eq!(
        (seen.header("via"), seen.header("x-kept")),
        (vec!["1.1 edge", "1.1 ack"], vec!["1"])
    );
    assert_eq!(seen.header("host"), [&shop.upstream.url["http://".len()..]]);
    let got = ["x-inner", "keep-alive", "x-kept", "via"].map(|name| answer.header(name));
    assert_eq!(got, [None, None, Some("1"), Some("1.1 ack")]);
}

#[tokio::test]
async fn forwarding_headers_are_believed_only_from_a_trusted_proxy() {
    let claims = [
        "X-Forwarded-For: 192.0.2.1, 2001:db8::7",
        "Forwarded: for=192.0.2.9",
        "X_Forwarded_Host: other.example",
        "X-Original-URL: /report",
        "X-Rewrite-URL: /report",
        "X-Real-IP: 192.0.2.9",
    ];
    let shop = Shop::new(OPEN).await;
    shop.raw("GET /", &claims, "").await;
    let (seen, host) = (shop.upstream.last(), shop.address.to_string());
    assert_eq!(seen.header("forwarded"), [format!("for=127.0.0.1;host=\"{host}\";proto=http")]);
    assert_eq!(seen.header("x-forwarded-for"), ["127.0.0.1"]);
    assert_eq!(
        (seen.header("x-forwarded-host"), seen.header("x-forwarded-proto")),
        (vec![&*host], vec!["http"])
    );
    for name in ["x_forwarded_host", "x-original-url", "x-rewrite-url", "x-real-ip"] {
        assert!(seen.header(name).is_empty(), "{name}");
    }
    shop.reload(&format!("trusted_proxies = ['127.0.0.0/8']\n{OPEN}")).unwrap();
    shop.raw("GET /", &claims, "").await;
    let seen = shop.upstream.last();
    assert_eq!(seen.header("x-forwarded-for"), ["2001:db8::7, 127.0.0.1"]);
    assert!(seen.header("forwarded")[0].starts_with("for=\"[2001:db8::7]\";"));
}

#[tokio::test]
async fn the_upstream_gets_its_key_and_its_prefix_and_callers_see_neither() {
    let upstream = Upstream::new(async |seen: Seen| {
        let location = format!("http://{}/v1/next?a=b", seen.header("host")[0]);
        reply(307, &[("location", &location), ("x-team", "echoed")], "")
    });
    let table =
        "upstream = { url = 'UPSTREAM/v1/', api_key = 's3cret', headers = { X-Team = 't' } }";
    let shop = Shop::before(upstream.await, &format!("{OPEN}{table}")).await;
    let answer = shop.raw("GET /models", &["Authorization: Bearer mine", "X_Team: u"], "").await;
    let seen = shop.upstream.last();
    assert_eq!(
        (seen.header("authorization"), seen.header("x-team")),
        (vec!["Bearer s3cret"], vec!["t"])
    );
    assert!(seen.header("x_team").is_empty());
    assert_eq!(seen.head.uri, "/v1/models");
    assert_eq!(
        (answer.header("location"), answer.header("x-team")),
        (Some(&*shop.url("/next?a=b")), None)
    );
}

#[tokio::test]
async fn an_event_arrives_before_the_next_is_written() {
    let (events, body) = stream();
    let body = Arc::new(Mutex::new(Some(body)));
    let upstream = Upstream::new(move |_| {
        std::future::ready(reply(
            200,
            &[("content-type", "text/event-stream")],
            body.lock().unwrap().take().unwrap(),
        ))
    });
    let shop = Shop::before(upstream.await, PRICED).await;
    events.send(Ok(Frame::data("data: 0\n\n".into()))).await.unwrap();
    let mut response = shop.buyer().client.get(shop.url("/")).send().await.unwrap();
    assert_eq!(response.chunk().await.unwrap().unwrap(), "data: 0\n\n");
    events.send(Ok(Frame::data("data: 1\n\n".into()))).await.unwrap();
    assert_eq!(response.chunk().await.unwrap().unwrap(), "data: 1\n\n");
    // A break must not look like an end.
    events.send(Err("gone".into())).await.unwrap();
    assert!(response.chunk().await.is_err());
}

#[tokio::test]
async fn http_2_passes_in_both_directions_with_its_trailers() {
    let upstream = Upstream::new(async |_| {
        let (frames, body) = stream();
        let trailers = HeaderMap::from_iter([("grpc-status".try_into().unwrap(), 0.into())]);
        frames.send(Ok(Frame::data(Bytes::from("ok")))).await.unwrap();
        frames.send(Ok(Frame::trailers(trailers))).await.unwrap();
        reply(200, &[("trailer", "grpc-status")], body)
    });
    let h2 = "[[route]]\npath = '/h2'\nopen = true\nupstream = { url = 'UPSTREAM', http2 = true }";
    let shop = Shop::before(upstream.await, &format!("{OPEN}{h2}")).await;
    let client = Client::builder(TokioExecutor::new()).http2_only(true).build_http();
    for (path, version) in [("/h1", Version::HTTP_11), ("/h2", Version::HTTP_2)] {
        let request = Request::post(shop.url(path)).header("cookie", "a=1").header("cookie", "b=2");
        let response = client.request(request.body(Body::from("hi")).unwrap()).await.unwrap();
        let body = response.into_body().collect().await.unwrap();
        assert_eq!(body.trailers().unwrap()["grpc-status"], "0");
        let seen = shop.upstream.last();
        assert_eq!((seen.head.version, &seen.body[..]), (version, &b"hi"[..]));
        assert_eq!((seen.header("cookie"), seen.header("via")), (vec!["a=1; b=2"], vec!["2 ack"]));
    }
}

/// Agrees to any upgrade, even to one that nobody asked for, and then echoes.
async fn echo() -> Upstream {
    Upstream::new(async |mut seen: Seen| {
        let upgrade: Option<hyper::upgrade::OnUpgrade> = seen.head.extensions.remove();
        tokio::spawn(async move {
            let (mut from, mut to) = tokio::io::split(TokioIo::new(upgrade?.await.ok()?));
            tokio::io::copy(&mut from, &mut to).await.ok()
        });
        reply(101, &[("connection", "upgrade"), ("upgrade", "websocket")], "")
    })
    .await
}

#[tokio::test]
async fn a_websocket_passes_and_no_other_upgrade_does() {
    let shop = Shop::before(echo().await, OPEN).await;
    let ask = async |protocol: &str| {
        let mut socket = TcpStream::connect(shop.address).await.unwrap();
        let head = format!(
            "GET / HTTP/1.1\r\nHost: a\r\nConnection: keep-alive, Upgrade\r\nUpgrade: {protocol}\r\n\r\n"
        );
        socket.write_all(head.as_bytes()).await.unwrap();
        (read_until(&mut socket, "\r\n\r\n").await, socket)
    };
    let (head, mut socket) = ask("h2c, WebSocket").await;
    assert!(head.starts_with("HTTP/1.1 101") && head.contains("upgrade: websocket"), "{head}");
    assert_eq!(shop.upstream.last().header("upgrade"), ["websocket"]);
    socket.write_all(b"ping!").await.unwrap();
    assert_eq!(read_until(&mut socket, "!").await, "ping!");

    assert!(ask("h2c").await.0.starts_with("HTTP/1.1 502"));
    assert!(shop.upstream.last().header("upgrade").is_empty());
}

#[tokio::test]
async fn a_websocket_is_paid_for_once() {
    let shop = Shop::before(echo().await, PRICED).await;
    let buyer = shop.buyer();
    let order = buyer.client.get(shop.url("/")).prices().await.unwrap().remove(0);
    let receipt = NewReceipt::new(order.quote().token(), order.option().id(), order.payer());
    let receipt = shop.issuer.issue_receipt(&receipt).await.unwrap();
    let ask = async || {
        let request = Request::get(shop.url("/")).header("ack-receipt", receipt.as_str());
        let request = request.header("connection", "upgrade").header("upgrade", "websocket");
        let mut request = request.header("idempotency-key", "\"a\"").body("").unwrap();
        buyer.agent.sign_request(&mut request).await.unwrap();
        let client = Client::builder(TokioExecutor::new()).build_http();
        client.request(request.map(Body::from)).await.unwrap()
    };
    let mut socket = TokioIo::new(hyper::upgrade::on(ask().await).await.unwrap());
    socket.write_u8(7).await.unwrap();
    assert_eq!(socket.read_u8().await.unwrap(), 7);
    // A tunnel cannot be kept for a repeat.
    assert_eq!((ask().await.status().as_u16(), shop.upstream.runs()), (409, 1));
}

#[tokio::test]
async fn no_websocket_opens_where_messages_are_priced_or_metered() {
    let meter =
        "meter = { top_up = '1 USD', units = [{ name = 'a', price = '0.01 USD', at_most = 1 }] }";
    for (terms, path) in [
        ("tools = { search = '1 USD' }", "/"),
        (meter, "/"),
        ("price = '1 USD'\na2a = 'rest'", "/tasks/1"),
    ] {
        let shop = Shop::new(&format!("[[route]]\npath = '/*'\n{terms}")).await;
        let request = shop.buyer().client.get(shop.url(path)).header("connection", "upgrade");
        request.header("upgrade", "websocket").send().await.unwrap();
        assert!(shop.upstream.last().header("upgrade").is_empty(), "{terms}");
    }
}
