//! How much later the first event of a stream arrives through `ack proxy`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ack_axum::proto::Algorithm;
use ack_benches::table::row;
use ack_benches::{Caller, median};
use tokio::sync::Notify;

use crate::proxy::open_request;
use crate::servers::{ack_proxy, upstream};
use crate::wire::{END_OF_HEAD, Wire, written};

const STREAMS: usize = 1001;
const HEAD: &str =
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";

/// The stream goes on only once its first event has arrived, so a proxy that holds it back fails.
async fn tell(mut wire: Wire, arrived: Arc<Notify>) {
    while wire.until(END_OF_HEAD).await.is_some() {
        wire.send(HEAD.as_bytes()).await;
        wire.send(b"9\r\ndata: 0\n\n\r\n").await;
        arrived.notified().await;
        wire.send(b"9\r\ndata: 1\n\n\r\n0\r\n\r\n").await;
    }
}

/// Milliseconds from sending the request to having the first event.
async fn wait(wire: &mut Wire, request: &[u8], arrived: &Notify) -> f64 {
    let listen = async {
        let started = Instant::now();
        wire.send(request).await;
        wire.head().await;
        wire.until("data: 0\n\n").await.expect("the first event");
        let waited = started.elapsed();
        arrived.notify_one();
        assert!(wire.until("\r\n0\r\n\r\n").await.expect("an end").contains("data: 1\n\n"));
        waited.as_secs_f64() * 1e3
    };
    tokio::time::timeout(Duration::from_secs(10), listen).await.expect("events are passed on")
}

pub(crate) async fn first_event() {
    let (folder, arrived) = (tempfile::tempdir().expect("a folder"), Arc::new(Notify::new()));
    let signal = arrived.clone();
    let upstream = upstream(move |wire| tell(wire, signal.clone())).await;
    let (_proxy, address) = ack_proxy(folder.path(), upstream).await;
    let (mut direct, mut proxied) = (Wire::open(upstream).await, Wire::open(address).await);
    let caller = Caller::new(Algorithm::EdDsa);
    for route in ["open", "signed"] {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..STREAMS {
            let request = match route {
                "open" => open_request(),
                _ => written(&caller.get("/signed", None).await),
            };
            ours.push(wait(&mut proxied, &request, &arrived).await);
            theirs.push(wait(&mut direct, &request, &arrived).await);
        }
        let (ours, theirs) = (median(ours), median(theirs));
        let job = format!("First event of a stream through `ack proxy`, {route} route (ms)");
        let figure = format!("{ours:.2} − {theirs:.2} = {:.2}", ours - theirs);
        row(&job, "Direct", figure, "< 1", ours - theirs < 1.0);
    }
}
