//! What the layers cost, each figure beside its baseline. Every proof is fresh, and replay
//! protection is on. An argument runs only the groups whose name holds it.

mod requests;
mod scaling;
mod stores;

use std::fmt::Display;

use ack_benches::{Req, call, cpu_time};
use axum::Router;
use http::StatusCode;

/// Requests in one round of a comparison.
const BATCH: usize = 200;

/// Prints a row of the table.
fn report(measure: &str, figure: impl Display, target: &str, is_met: bool) {
    println!("| {measure} | {figure} | {target} | {} |", if is_met { "yes" } else { "NO" });
}

/// Microseconds of this thread's CPU for each request, all of which must get `status`.
async fn cost(app: &Router, requests: Vec<Req>, status: StatusCode) -> f64 {
    let (mut app, count, started) = (app.clone(), requests.len(), cpu_time());
    for request in requests {
        let (got, body) = call(&mut app, request).await;
        assert_eq!(got, status, "{body:?}");
    }
    (cpu_time() - started).as_secs_f64() * 1e6 / count as f64
}

async fn batch<T>(count: usize, mut make: impl AsyncFnMut() -> T) -> Vec<T> {
    let mut made = Vec::with_capacity(count);
    for _ in 0..count {
        made.push(make().await);
    }
    made
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let runs = |group: &str| filter.as_deref().is_none_or(|filter| group.contains(filter));
    println!("| Measure | Ours / baseline | Target | Met |\n|---|---|---|---|");
    // First, while the allocator has nothing to reuse.
    if runs("memory") {
        stores::memory_per_record().await;
    }
    if runs("signatures") {
        requests::against_signatures().await;
    }
    if runs("jsonwebtoken") {
        requests::against_jsonwebtoken().await;
    }
    if runs("credential") {
        requests::with_credential().await;
    }
    if runs("refusals") {
        requests::refusals().await;
    }
    if runs("threads") {
        scaling::threads().await;
    }
    if runs("records") {
        scaling::records().await;
    }
    if runs("peers") {
        scaling::peers().await;
    }
    if runs("body") {
        scaling::body().await;
    }
    if runs("file") {
        stores::file_against_memory().await;
    }
    if runs("redis") {
        stores::redis_round_trips().await;
    }
}
