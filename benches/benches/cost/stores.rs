//! What each store adds.

use std::net::SocketAddr;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use ack_axum::Trust;
use ack_axum::proto::{Algorithm, Timestamp};
use ack_axum::store::{FileStore, Lifetime, MemoryStore, RedisStore, Store};
use ack_benches::{Caller, Comparison, Connection, Req, Server, resident_bytes};
use http::StatusCode;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::scaling::record;
use crate::{BATCH, batch, cost, report};

const ALGORITHM: Algorithm = Algorithm::EdDsa;
const CONNECTIONS: usize = 64;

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
    report("Resident bytes per replay record, at worst", worst, "≤ 64", worst <= 64);
}

async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port on loopback");
    let address = listener.local_addr().expect("an address");
    (listener, address)
}

/// Requests a second, with each share on a connection of its own.
async fn rate(address: SocketAddr, shares: Vec<Vec<Req>>) -> f64 {
    let connections = batch(shares.len(), async || Connection::open(address).await).await;
    let (count, started) = (shares.iter().map(Vec::len).sum::<usize>(), Instant::now());
    let sending = connections.into_iter().zip(shares).map(async |(mut connection, share)| {
        for request in share {
            assert_eq!(connection.send(request).await.0, StatusCode::OK);
        }
    });
    sending.collect::<JoinSet<_>>().join_all().await;
    count as f64 / started.elapsed().as_secs_f64()
}

pub(crate) async fn file_against_memory() {
    // The build's folder is on a real disk, and the system's may be in memory.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a folder");
    let (caller, store) = (Caller::new(ALGORITHM), FileStore::open(&folder).expect("a store"));
    let file =
        Server::with(ALGORITHM, caller.agent.did().as_str(), Trust::any(), |a| a.store(store));
    let runtime = tokio::runtime::Runtime::new().expect("a runtime");
    let mut servers = Vec::new();
    for server in [file, Server::new(ALGORITHM, &caller)] {
        let (listener, address) = runtime.spawn(listen()).await.expect("a listener");
        runtime.spawn(axum::serve(listener, server.app.clone().into_make_service()).into_future());
        servers.push((server, address));
    }
    for (what, is_paid) in [("signed", false), ("paid", true)] {
        let each = async |(server, address): &(Server, SocketAddr)| {
            let request = async || match is_paid {
                true => caller.paid_get(server, &caller).await,
                false => caller.get("/whoami", None).await,
            };
            let share = async || batch(if is_paid { 30 } else { 150 }, &request).await;
            rate(*address, batch(CONNECTIONS, share).await).await
        };
        let round = async || (each(&servers[0]).await, each(&servers[1]).await);
        let comparison = Comparison::of_rounds(5, round).await;
        let measure = format!("File store against memory, {what}, 64 connections (requests/s)");
        report(&measure, comparison, "≥ 0.5", comparison.ratio >= 0.5);
    }
    runtime.shutdown_background();
}

/// Passes bytes on to `redis`, and counts each time that the client speaks.
async fn count_round_trips(listener: TcpListener, redis: SocketAddr, trips: Arc<AtomicUsize>) {
    while let Ok((client, _)) = listener.accept().await {
        let redis = TcpStream::connect(redis).await.expect("Redis listens");
        let ((mut from_client, mut to_client), (mut from_redis, mut to_redis)) =
            (client.into_split(), redis.into_split());
        tokio::spawn(async move { tokio::io::copy(&mut from_redis, &mut to_client).await });
        let trips = trips.clone();
        tokio::spawn(async move {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(size @ 1..) = from_client.read(&mut buffer).await {
                trips.fetch_add(1, Relaxed);
                to_redis.write_all(&buffer[..size]).await.expect("Redis reads");
            }
        });
    }
}

pub(crate) async fn redis_round_trips() {
    let redis = listen().await.1;
    let started = tokio::process::Command::new("redis-server")
        .args(["--bind", "127.0.0.1", "--save", "", "--port", &redis.port().to_string()])
        .stdout(Stdio::null())
        .kill_on_drop(true)
        .spawn();
    let Ok(_redis) = started else {
        return report("Redis round trips", "not measured: install redis-server", "", false);
    };
    for _ in 0..100 {
        if TcpStream::connect(redis).await.is_ok() {
            break;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let ((listener, proxy), trips) = (listen().await, Arc::new(AtomicUsize::new(0)));
    tokio::spawn(count_round_trips(listener, redis, trips.clone()));
    let store = RedisStore::connect(format!("redis://{proxy}")).await.expect("a connection");
    let caller = Caller::new(ALGORITHM);
    let server =
        Server::with(ALGORITHM, caller.agent.did().as_str(), Trust::any(), |a| a.store(store));
    let signed = batch(BATCH, async || caller.get("/whoami", None).await).await;
    let paid = batch(BATCH, async || caller.paid_get(&server, &caller).await).await;
    for (what, requests, most) in [("signed", signed, 1.0), ("paid", paid, 2.0)] {
        trips.store(0, Relaxed);
        cost(&server.app, requests, StatusCode::OK).await;
        let each = trips.load(Relaxed) as f64 / BATCH as f64;
        report(
            &format!("Redis round trips per {what} request"),
            each,
            &format!("≤ {most}"),
            each <= most,
        );
    }
}
