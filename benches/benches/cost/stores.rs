//! What the durable stores add.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use ack_axum::store::{FileStore, MemoryStore, RedisStore, Store};
use ack_benches::table::Target::{AtLeast, AtMost};
use ack_benches::{Caller, Comparison, Connection, Process, Req, Server, free_address, table};
use futures_util::future::join_all;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

use crate::{ALGORITHM, BATCH, OK, batch, cost, folder, seller};

const CONNECTIONS: usize = 64;

#[derive(Clone, Copy)]
enum Job {
    Signed,
    Paid,
    /// Paid, with a key.
    Kept,
    Metered,
    /// Metered, with a key.
    MeteredKept,
}

impl Job {
    fn name(self) -> &'static str {
        match self {
            Self::Signed => "Signed request",
            Self::Paid => "Paid request without a key",
            Self::Kept => "Paid request, answer kept",
            Self::Metered => "Metered call without a key",
            Self::MeteredKept => "Metered call, answer kept",
        }
    }

    async fn requests(
        self,
        count: usize,
        caller: &Caller,
        server: &Server,
        receipts: &Caller,
    ) -> Vec<Req> {
        let request = async || match self {
            Self::Signed => caller.get("/whoami", None).await,
            Self::Paid => caller.paid_get(server, receipts).await,
            Self::Kept => caller.keyed_get(server, receipts).await,
            Self::Metered => caller.get("/complete", None).await,
            Self::MeteredKept => caller.keyed_call().await,
        };
        batch(count, request).await
    }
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
            assert_eq!(connection.send(request).await.0, OK);
        }
    });
    sending.collect::<JoinSet<_>>().join_all().await;
    count as f64 / started.elapsed().as_secs_f64()
}

/// Each connection is a caller with a balance of its own. The servers run on `runtime`.
async fn against_memory(name: &str, store: impl Store, runtime: &Runtime) {
    let receipts = Caller::new(ALGORITHM);
    let callers: Vec<_> = (0..CONNECTIONS).map(|_| Caller::new(ALGORITHM)).collect();
    let mut servers = Vec::new();
    for store in [Arc::new(store) as Arc<dyn Store>, Arc::new(MemoryStore::new())] {
        let server = seller(ALGORITHM, &receipts, |agent| agent.store(store));
        join_all(callers.iter().map(|caller| caller.top_up(&server, &receipts))).await;
        let (listener, address) = runtime.spawn(listen()).await.expect("a listener");
        runtime.spawn(axum::serve(listener, server.app.clone().into_make_service()).into_future());
        servers.push((server, address));
    }
    for (job, count) in [(Job::Signed, 80), (Job::Kept, 25), (Job::Metered, 40)] {
        let each = async |(server, address): &(Server, SocketAddr)| {
            let shares =
                callers.iter().map(|caller| job.requests(count, caller, server, &receipts));
            rate(*address, join_all(shares).await).await
        };
        let round = async || (each(&servers[0]).await, each(&servers[1]).await);
        let comparison = Comparison::of_rounds(5, round).await;
        let job = format!("{}, {name}, 64 connections (a second)", job.name());
        table::compare(&job, "The memory store", comparison, AtLeast(0.7));
    }
}

pub(crate) async fn file() {
    let (folder, runtime) = (folder(), Runtime::new().expect("a runtime"));
    against_memory("file store", FileStore::open(&folder).expect("a store"), &runtime).await;
    runtime.shutdown_background();
}

/// A Redis that has each write on disk before it answers.
async fn start_redis() -> (Process, SocketAddr, TempDir) {
    let (address, folder, mut command) = (free_address(), folder(), Command::new("redis-server"));
    command.args(["--bind", "127.0.0.1", "--port", &address.port().to_string(), "--save", ""]);
    command.args(["--appendonly", "yes", "--appendfsync", "always", "--dir"]).arg(folder.path());
    (Process::serve(&mut command, address).await, address, folder)
}

pub(crate) async fn redis() {
    let (redis, runtime) = (start_redis().await, Runtime::new().expect("a runtime"));
    let store = runtime.spawn(RedisStore::connect(format!("redis://{}", redis.1))).await;
    against_memory("Redis", store.expect("no panic").expect("a connection"), &runtime).await;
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

pub(crate) async fn round_trips() {
    let redis = start_redis().await;
    let ((listener, proxy), trips) = (listen().await, Arc::new(AtomicUsize::new(0)));
    tokio::spawn(count_round_trips(listener, redis.1, trips.clone()));
    let store = RedisStore::connect(format!("redis://{proxy}")).await.expect("a connection");
    let caller = Caller::new(ALGORITHM);
    let server = seller(ALGORITHM, &caller, |agent| agent.store(store));
    caller.top_up(&server, &caller).await;
    let each = async |job: Job| {
        let requests = job.requests(BATCH, &caller, &server, &caller).await;
        trips.store(0, Relaxed);
        cost(&server.app, requests, OK).await;
        trips.load(Relaxed) as f64 / BATCH as f64
    };
    for (job, most) in
        [(Job::Signed, 1.0), (Job::Paid, 2.0), (Job::Metered, 2.0), (Job::MeteredKept, 2.0)]
    {
        let name = format!("{} (Redis round trips)", job.name());
        table::bound(&name, "", each(job).await, AtMost(most));
    }
}
