//! `ack proxy` beside nginx, before an upstream that does next to nothing.

use std::iter::repeat_n;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ack_axum::proto::{Algorithm, Signer};
use ack_benches::table::{Target, bound, compare};
use ack_benches::{Caller, Comparison, ORIGIN, cpu_time, resident_bytes};
use bytes::Bytes;

use crate::servers::{ack_proxy, nginx, upstream};
use crate::wire::{END_OF_HEAD, REPORT, Wire, load, written};

const CONNECTIONS: usize = 64;
const ROUNDS: usize = 7;
/// Requests in one round, enough for a clock that counts hundredths of a second.
const OPEN: usize = 50_000;
const SIGNED: usize = 5000;
/// About the size of what a request's signature covers.
const SIGNED_BYTES: usize = 350;

/// How many requests have reached the upstream with the proxy's word on their caller.
static VOUCHED_FOR: AtomicUsize = AtomicUsize::new(0);

async fn answer(mut wire: Wire) {
    let head = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length:";
    let response = format!("{head} {}\r\n\r\n{REPORT}", REPORT.len());
    while let Some(request) = wire.until(END_OF_HEAD).await {
        if request.starts_with("GET /signed ") && request.contains("\r\nack-assertion: ") {
            VOUCHED_FOR.fetch_add(1, Relaxed);
        }
        wire.send(response.as_bytes()).await;
    }
}

pub(crate) fn open_request() -> Vec<u8> {
    written(&http::Request::get(format!("{ORIGIN}/open")).body(Bytes::new()).expect("a request"))
}

pub(crate) async fn beside_nginx() {
    let (folder, upstream) = (tempfile::tempdir().expect("a folder"), upstream(answer).await);
    let ours = ack_proxy(folder.path(), upstream).await;
    let theirs = nginx(folder.path(), upstream).await;

    // By the clock, a caller that cannot keep the faster proxy busy would hide its lead.
    let request = open_request();
    let thousands =
        async |server| 1e3 / load(server, CONNECTIONS, repeat_n(&request, OPEN), |_| ()).await;
    let round = async || (thousands(&ours).await, thousands(&theirs).await);
    compare(
        "`ack proxy`, open route (thousand requests a second of CPU)",
        "nginx with one worker",
        Comparison::of_rounds(ROUNDS, round).await,
        Target::AtLeast(0.8),
    );

    let caller = Caller::new(Algorithm::EdDsa);
    let round = async || {
        let (mut requests, before) = (Vec::new(), VOUCHED_FOR.load(Relaxed));
        for _ in 0..SIGNED {
            requests.push(written(&caller.get("/signed", None).await));
        }
        let cost = load(&ours, CONNECTIONS, requests.iter(), |_| ()).await;
        assert_eq!(VOUCHED_FOR.load(Relaxed) - before, SIGNED);
        // nginx checks nothing, so it can take the same requests again.
        let again = (0..OPEN).map(|count| &requests[count % SIGNED]);
        let passing = load(&theirs, CONNECTIONS, again, |_| ()).await;
        (cost, passing + 1.3 * verification(&caller).await)
    };
    compare(
        "`ack proxy`, signed route (µs of CPU)",
        "nginx with one worker, plus 1.3 Ed25519 verifications",
        Comparison::of_rounds(ROUNDS, round).await,
        Target::AtMost(1.0),
    );
    let mebibytes = (resident_bytes(ours.0.id()) >> 20) as f64;
    bound("`ack proxy`, resident after both (MiB)", "", mebibytes, Target::AtMost(128.0));
}

/// Microseconds of CPU for one. Each message differs, as each request does.
async fn verification(caller: &Caller) -> f64 {
    let (mut signed, key) = (Vec::new(), caller.key.public_key());
    for count in 0..1000_u32 {
        let mut message = count.to_be_bytes().to_vec();
        message.resize(SIGNED_BYTES, b'a');
        signed.push((caller.key.sign(&message).await.expect("a signature"), message));
    }
    let started = cpu_time();
    assert!(signed.iter().all(|(signature, message)| key.verifies(message, signature)));
    (cpu_time() - started).as_secs_f64() * 1e6 / signed.len() as f64
}
