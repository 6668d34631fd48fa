//! Limits on connections, reloading, and the way out.

use std::sync::Arc;

use http_body::Frame;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use crate::kit::{OPEN, PRICED, Shop, Upstream, eventually, read_until, reply, stream};

/// A shop whose upstream answers once for each permit.
async fn held(settings: &str) -> (Shop, Arc<Semaphore>) {
    let permits = Arc::new(Semaphore::new(0));
    let gate = permits.clone();
    let upstream = Upstream::new(move |_| {
        let gate = gate.clone();
        async move {
            gate.acquire().await.unwrap().forget();
            reply(200, &[], "done")
        }
    });
    (Shop::before(upstream.await, settings).await, permits)
}

async fn started(shop: &Shop) -> TcpStream {
    let mut socket = TcpStream::connect(shop.address).await.unwrap();
    socket.write_all(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n").await.unwrap();
    eventually(async || (shop.upstream.runs() == 1).then_some(())).await;
    socket
}

async fn is_closed(mut socket: TcpStream) -> bool {
    !matches!(socket.read(&mut [0]).await, Ok(1))
}

#[tokio::test]
async fn a_reload_lets_a_request_end_as_it_began() {
    let (shop, permits) = held(OPEN).await;
    let mut socket = started(&shop).await;
    shop.reload(PRICED).unwrap();
    permits.add_permits(1);
    assert!(read_until(&mut socket, "done").await.starts_with("HTTP/1.1 200"));
    socket.write_all(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n").await.unwrap();
    assert!(read_until(&mut socket, "\r\n").await.starts_with("HTTP/1.1 401"));

    let error = shop.reload(&format!("listen = '0.0.0.0:1'\n{OPEN}")).unwrap_err();
    assert_eq!(error.to_string(), "a change of `listen` needs a restart");
    for (line, key) in
        [("share_folder = true", "`share_folder`"), ("limits.stranger_records = 9", "`limits`")]
    {
        assert!(shop.reload(&format!("{line}\n{OPEN}")).unwrap_err().to_string().contains(key));
    }
    assert_eq!(shop.raw("GET /", &[], "").await.status(), 401);
}

#[tokio::test]
async fn a_stop_waits_for_requests_and_not_for_idle_connections() {
    let (mut shop, permits) = held(OPEN).await;
    let idle = TcpStream::connect(shop.address).await.unwrap();
    let mut socket = started(&shop).await;
    shop.stop.take();
    assert!(is_closed(idle).await);
    assert!(!shop.serving.is_finished());
    permits.add_permits(1);
    assert!(read_until(&mut socket, "done").await.starts_with("HTTP/1.1 200"));
    shop.serving.await.unwrap();
}

#[tokio::test]
async fn a_connection_over_the_limit_is_closed() {
    let (shop, permits) = held(&format!("limits.connections = 1\n{OPEN}")).await;
    let first = started(&shop).await;
    assert_eq!(shop.raw("GET /.well-known/did.json", &[], "").await.status(), 0);
    permits.add_permits(2);
    drop(first);
    eventually(async || (shop.raw("GET /", &[], "").await.status() == 200).then_some(())).await;
}

#[tokio::test]
async fn a_caller_that_never_ends_its_head_is_dropped_and_one_that_waits_is_not() {
    let (shop, permits) = held(&format!("limits.idle_seconds = 2\n{OPEN}")).await;
    let mut waiting = started(&shop).await;
    let mut slow = Vec::new();
    for start in ["", "PRI * HT", "GET / HTTP/1.1\r\nHost"] {
        slow.push(TcpStream::connect(shop.address).await.unwrap());
        slow.last_mut().unwrap().write_all(start.as_bytes()).await.unwrap();
    }
    for socket in slow {
        assert!(is_closed(socket).await);
    }
    permits.add_permits(1);
    assert!(read_until(&mut waiting, "done").await.starts_with("HTTP/1.1 200"));
}

#[tokio::test]
async fn a_caller_that_does_not_read_holds_the_upstream_back_until_it_is_dropped() {
    let (written, mut total) = tokio::sync::mpsc::channel(1);
    let upstream = Upstream::new(move |_| {
        let ((chunks, body), written) = (stream(), written.clone());
        tokio::spawn(async move {
            let (chunk, mut mebibytes) = (bytes::Bytes::from(vec![0; 1 << 20]), 0);
            while mebibytes < 512 && chunks.send(Ok(Frame::data(chunk.clone()))).await.is_ok() {
                mebibytes += 1;
            }
            written.send(mebibytes).await
        });
        std::future::ready(reply(200, &[], body))
    });
    let shop = Shop::before(upstream.await, &format!("limits.idle_seconds = 2\n{OPEN}")).await;
    let _unread = started(&shop).await;
    // What the sockets' buffers hold.
    assert!(total.recv().await.unwrap() < 128);
}

#[tokio::test]
async fn an_answer_that_falls_silent_is_broken_off() {
    let upstream = Upstream::new(async |_| {
        let (chunks, body) = stream();
        chunks.send(Ok(Frame::data("part".into()))).await.unwrap();
        tokio::spawn(async move { chunks.closed().await });
        reply(200, &[], body)
    });
    let table = "upstream = { url = 'UPSTREAM', timeout_seconds = 2 }";
    let shop = Shop::before(upstream.await, &format!("{OPEN}{table}")).await;
    assert!(shop.raw("GET /", &[], "").await.0.ends_with("4\r\npart\r\n"));
}

#[tokio::test]
async fn a_head_or_a_checked_body_over_its_limit_is_refused() {
    let shop = Shop::new(&format!("limits.body_mebibytes = 1\n{PRICED}anonymous = true")).await;
    let header = |bytes| format!("X-Long: {}", "a".repeat(bytes));
    assert_eq!(shop.raw("GET /", &[&header(60_000)], "").await.status(), 402);
    // The rest of the head is never read, so the refusal can be lost in a reset.
    assert!([431, 0].contains(&shop.raw("GET /", &[&header(200_000)], "").await.status()));
    assert_eq!(shop.raw("POST /", &["Content-Length: 1048577"], "").await.status(), 413);
}
