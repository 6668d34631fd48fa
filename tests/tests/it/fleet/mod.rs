//! Exactly once and within bounds: properties, full stores, and the edge of each limit.

mod flood;
mod full_store;
mod interleaving;
mod limits;
mod tampering;

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

/// The same cases on every run.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Runs one case of a property, on timers that take no real time.
fn run<T>(case: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(case)
}

async fn hello() -> &'static str {
    "hello"
}

async fn reply(message: ack_axum::VerifiedMessage) -> ack_axum::Reply {
    message.reply_text("hello")
}

fn message() -> Value {
    json!({"messageId": "m", "role": "user", "parts": [{"text": "hello"}]})
}
