//! What the seller's layers cost, each figure beside its baseline. Every proof is fresh, and replay
//! protection is on. Arguments name the groups to run.

mod growth;
mod identity;
mod requests;
mod scaling;
mod stores;

use std::process::ExitCode;

use ack_axum::proto::Algorithm;
use ack_axum::{AgentBuilder, Trust};
use ack_benches::{Caller, Req, Server, call, cpu_time, table};
use axum::Router;
use futures_util::future::{FutureExt, LocalBoxFuture};
use http::StatusCode;
use tempfile::TempDir;

/// Requests in one round of a comparison.
const BATCH: usize = 200;
/// For the rows that name none.
const ALGORITHM: Algorithm = Algorithm::EdDsa;
const OK: StatusCode = StatusCode::OK;

/// Microseconds of this thread's CPU for each request, all of which must get `status`. They run in
/// a task, as on a server, and the tasks that they start count too.
async fn cost(app: &Router, requests: Vec<Req>, status: StatusCode) -> f64 {
    let (mut app, count, started) = (app.clone(), requests.len(), cpu_time());
    let calling = tokio::spawn(async move {
        for request in requests {
            let (got, body) = call(&mut app, request).await;
            assert_eq!(got, status, "{body:?}");
        }
        tokio::task::yield_now().await;
    });
    calling.await.expect("every answer is right");
    (cpu_time() - started).as_secs_f64() * 1e6 / count as f64
}

async fn batch<T>(count: usize, mut make: impl AsyncFnMut() -> T) -> Vec<T> {
    let mut made = Vec::with_capacity(count);
    for _ in 0..count {
        made.push(make().await);
    }
    made
}

/// A server that serves any DID, and takes the receipts of `receipts`.
fn seller(
    algorithm: Algorithm,
    receipts: &Caller,
    set: impl FnOnce(AgentBuilder) -> AgentBuilder,
) -> Server {
    Server::with(algorithm, receipts.agent.did().as_str(), Trust::any(), set)
}

/// The build's folder is on a real disk, and the system's may be in memory.
fn folder() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a folder")
}

async fn other_algorithms() {
    for algorithm in [Algorithm::Es256k, Algorithm::Es256] {
        requests::signed(algorithm).await;
        requests::message(algorithm).await;
        requests::paid(algorithm).await;
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let groups: Vec<(&str, LocalBoxFuture<'_, ()>)> = vec![
        // First, while the allocator has nothing to reuse.
        ("memory", scaling::memory_per_record().boxed_local()),
        ("signed", requests::signed(ALGORITHM).boxed_local()),
        ("message", requests::message(ALGORITHM).boxed_local()),
        ("paid", requests::paid(ALGORITHM).boxed_local()),
        ("fleet", requests::quoted_elsewhere().boxed_local()),
        ("metered", requests::metered().boxed_local()),
        ("algorithms", other_algorithms().boxed_local()),
        ("jsonwebtoken", identity::against_jsonwebtoken().boxed_local()),
        ("credential", identity::with_credential().boxed_local()),
        ("refusals", identity::refusals().boxed_local()),
        ("threads", scaling::threads().boxed_local()),
        ("body", scaling::body().boxed_local()),
        ("trips", stores::round_trips().boxed_local()),
        ("file", stores::file().boxed_local()),
        ("redis", stores::redis().boxed_local()),
        ("records", scaling::records().boxed_local()),
        ("peers", scaling::peers().boxed_local()),
        ("sales", growth::sales().boxed_local()),
        ("balances", growth::balances().boxed_local()),
        ("books", growth::books().boxed_local()),
    ];
    for (_, group) in groups.into_iter().filter(|(name, _)| table::is_chosen(name)) {
        group.await;
    }
    table::exit_code()
}
