//! How the cost grows with threads, records, peers and the body.

use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use ack_axum::Trust;
use ack_axum::proto::{Algorithm, Clock, SystemClock, Timestamp};
use ack_axum::store::{Key, Lifetime, MemoryStore, Store};
use ack_benches::{Caller, Comparison, ORIGIN, Server, cpu_time};
use axum::Router;
use http::StatusCode;

use crate::{BATCH, batch, cost, report};

const OK: StatusCode = StatusCode::OK;
const ALGORITHM: Algorithm = Algorithm::EdDsa;

/// Requests a second, by the wall clock, with this many threads. Each makes its own requests, as a
/// server's threads read theirs: freeing another thread's memory would measure the allocator's lock.
fn rate(app: &Router, caller: &Caller, threads: usize) -> f64 {
    const SHARE: usize = 10 * BATCH;
    let ready = Barrier::new(threads);
    let work = async || {
        let share = batch(SHARE, async || caller.get("/whoami", None).await).await;
        ready.wait();
        let started = Instant::now();
        cost(app, share, OK).await;
        started.elapsed()
    };
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build();
    let longest = std::thread::scope(|scope| {
        let spawn = |_| scope.spawn(|| runtime().expect("a runtime").block_on(work()));
        let running: Vec<_> = (0..threads).map(spawn).collect();
        running.into_iter().map(|thread| thread.join().expect("no panic")).max()
    });
    (threads * SHARE) as f64 / longest.expect("a thread").as_secs_f64()
}

pub(crate) async fn threads() {
    let caller = Caller::new(ALGORITHM);
    let server = Server::new(ALGORITHM, &caller);
    let comparison =
        Comparison::of(async || (rate(&server.app, &caller, 2), rate(&server.app, &caller, 1)));
    let comparison = comparison.await;
    report("Two threads against one (requests/s)", comparison, "≥ 1.8", comparison.ratio >= 1.8);
}

pub(crate) fn record(number: u64) -> Key {
    Key::new(&[&number.to_string()])
}

pub(crate) async fn records() {
    let caller = Caller::new(ALGORITHM);
    let filled = async |count: u64| {
        let (store, now) = (Arc::new(MemoryStore::new()), SystemClock::default().now());
        for number in 0..count {
            store.mark(record(number), Lifetime::new(now, Timestamp::MAX)).await.expect("room");
        }
        Server::with(ALGORITHM, caller.agent.did().as_str(), Trust::any(), |agent| {
            agent.store(store)
        })
    };
    let (many, few) = (filled(1_000_000).await, filled(100_000).await);
    let signed = async || batch(BATCH, async || caller.get("/whoami", None).await).await;
    let comparison = Comparison::of(async || {
        (cost(&many.app, signed().await, OK).await, cost(&few.app, signed().await, OK).await)
    });
    let comparison = comparison.await;
    report(
        "1,000,000 live records against 100,000 (µs)",
        comparison,
        "≤ 1.2",
        comparison.ratio <= 1.2,
    );

    // A million records are live all along, while three million come and two million expire.
    let (store, mut longest) = (MemoryStore::new(), Duration::ZERO);
    for number in 0..3_000_000 {
        let now = Timestamp::from_unix(number / 2500);
        let (key, life) = (record(number), Lifetime::new(now, now + Duration::from_secs(400)));
        let started = cpu_time();
        assert!(store.mark(key, life).await.expect("room"));
        longest = longest.max(cpu_time() - started);
    }
    let measure = "Longest store step while 1,000,000 records turn over (µs)";
    report(measure, longest.as_micros(), "no stall: ≤ 2000", longest.as_micros() <= 2000);
}

pub(crate) async fn peers() {
    let callers: Vec<_> = (0..10_000).map(|_| Caller::new(ALGORITHM)).collect();
    let [many, few] = [(); 2].map(|()| Server::new(ALGORITHM, &callers[0]));
    // Every peer calls in every round, so the first round is the one that parses their keys.
    let signed = async |callers: &[Caller]| {
        let mut turns = callers.iter().cycle();
        batch(10_000, async || turns.next().expect("a cycle").get("/whoami", None).await).await
    };
    let comparison = Comparison::of_rounds(5, async || {
        let (of_many, of_few) = (signed(&callers).await, signed(&callers[..1000]).await);
        (cost(&many.app, of_many, OK).await, cost(&few.app, of_few, OK).await)
    });
    let comparison = comparison.await;
    report("10,000 peers against 1,000 (µs)", comparison, "≤ 1.2", comparison.ratio <= 1.2);
}

pub(crate) async fn body() {
    let caller = Caller::new(ALGORITHM);
    let server = Server::new(ALGORITHM, &caller);
    caller.greet(&server).await;
    for is_message in [false, true] {
        let each = async |bytes: usize| {
            let requests = batch(10, async || match is_message {
                true => caller.message(server.agent.did(), &"a".repeat(bytes)).await.0,
                false => {
                    let request = http::Request::post(format!("{ORIGIN}/whoami"));
                    caller.sign(request.body(vec![b'a'; bytes].into()).expect("a request")).await
                }
            });
            cost(&server.app, requests.await, OK).await
        };
        let comparison =
            Comparison::of(async || (each(1_000_000).await, each(100_000).await)).await;
        let what = if is_message { "message" } else { "request" };
        let measure = format!("A signed {what} of 1 MB against 100 kB (µs)");
        report(&measure, comparison, "≤ 10", comparison.ratio <= 10.0);
    }
}
