//! How the cost grows with threads, records, peers and the body.

use std::iter::Cycle;
use std::slice::Iter;
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use ack_axum::proto::{Clock, SystemClock, Timestamp};
use ack_axum::store::{Key, Lifetime, MemoryStore, Store};
use ack_benches::table;
use ack_benches::table::Target::{AtLeast, AtMost};
use ack_benches::{Caller, Comparison, ORIGIN, Server, cpu_time, resident_bytes};
use axum::Router;

use crate::{ALGORITHM, BATCH, OK, batch, cost, seller};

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
    let job = "Signed requests on two threads (a second)";
    table::compare(job, "One thread", comparison.await, AtLeast(1.8));
}

fn record(number: u64) -> Key {
    Key::new(&[&number.to_string()])
}

/// Tables double, so the figure is the worst that is seen on the way from one size to the other.
pub(crate) async fn memory_per_record() {
    let (store, before) = (MemoryStore::new(), resident_bytes(std::process::id()));
    let (life, mut worst) = (Lifetime::new(Timestamp::from_unix(0), Timestamp::MAX), 0);
    for count in 1..=2_000_000 {
        store.mark(record(count), life).await.expect("room");
        if count >= 500_000 && count % 20_000 == 0 {
            worst = worst.max((resident_bytes(std::process::id()) - before).div_ceil(count));
        }
    }
    table::bound("Resident bytes for each replay record, at worst", "", worst as f64, AtMost(64.0));
}

pub(crate) async fn records() {
    let caller = Caller::new(ALGORITHM);
    let filled = async |count: u64| {
        let (store, now) = (Arc::new(MemoryStore::new()), SystemClock::default().now());
        for number in 0..count {
            store.mark(record(number), Lifetime::new(now, Timestamp::MAX)).await.expect("room");
        }
        seller(ALGORITHM, &caller, |agent| agent.store(store))
    };
    let (many, few) = (filled(1_000_000).await, filled(100_000).await);
    let signed = async || batch(BATCH, async || caller.get("/whoami", None).await).await;
    let comparison = Comparison::of(async || {
        (cost(&many.app, signed().await, OK).await, cost(&few.app, signed().await, OK).await)
    });
    let job = "Signed request among 1,000,000 replay records (µs)";
    table::compare(job, "100,000", comparison.await, AtMost(1.2));

    // A million records are live all along, while three million come and two million expire.
    let (store, mut longest) = (MemoryStore::new(), Duration::ZERO);
    for number in 0..3_000_000 {
        let now = Timestamp::from_unix(number / 2500);
        let (key, life) = (record(number), Lifetime::new(now, now + Duration::from_secs(400)));
        let started = cpu_time();
        assert!(store.mark(key, life).await.expect("room"));
        longest = longest.max(cpu_time() - started);
    }
    let job = "Longest step of the memory store while 1,000,000 records turn over (ms)";
    table::bound(job, "", longest.as_secs_f64() * 1e3, AtMost(2.0));
}

/// Callers who take turns at a server.
pub(crate) struct Crowd<'a> {
    pub(crate) server: Server,
    turns: Cycle<Iter<'a, Caller>>,
}

impl<'a> Crowd<'a> {
    pub(crate) fn new(server: Server, callers: &'a [Caller]) -> Self {
        Self { server, turns: callers.iter().cycle() }
    }

    /// The cost of each of the next `count` calls.
    pub(crate) async fn call(&mut self, path: &str, count: usize) -> f64 {
        let next = async || self.turns.next().expect("a cycle").get(path, None).await;
        let requests = batch(count, next).await;
        cost(&self.server.app, requests, OK).await
    }
}

pub(crate) async fn peers() {
    let callers: Vec<_> = (0..10_000).map(|_| Caller::new(ALGORITHM)).collect();
    let [many, few] = [(); 2].map(|()| Server::new(ALGORITHM, &callers[0]));
    // Every peer calls once before the rounds, which parses its key.
    let [mut many, mut few] = [Crowd::new(many, &callers), Crowd::new(few, &callers[..1000])];
    many.call("/whoami", 10_000).await;
    few.call("/whoami", 1000).await;
    let round = async || (many.call("/whoami", BATCH).await, few.call("/whoami", BATCH).await);
    let job = "Signed request among 10,000 peers (µs)";
    table::compare(job, "1,000", Comparison::of(round).await, AtMost(1.2));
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
        table::compare(&format!("Signed {what} of 1 MB (µs)"), "100 kB", comparison, AtMost(10.0));
    }
}
