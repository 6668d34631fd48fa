//! The services in a process of their own, for tests that kill it.
//!
//! Reads one line of JSON: `origin`, `key`, `now`, `database`, `settings`, and optionally
//! `freezeAt`. Prints its address. After the SQL statement with the number `freezeAt`, counted from
//! then on, it prints `frozen` and does nothing more. It ends with its standard input.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Instant;

use ack_axum::proto::{Clock, PrivateKey, Timestamp};
use ack_axum::{Agent, BoxError};
use ack_services::{Database, Services};
use ack_tests::Port;
use serde_json::Value;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

/// Statements that depend on timing and change nothing.
const IDLE: [&str; 3] = ["SELECT id FROM payments WHERE due_at", "PRAGMA", "SET default_"];

static STATEMENTS_LEFT: AtomicU64 = AtomicU64::new(u64::MAX);

struct Freezer;

impl<S: tracing::Subscriber> Layer<S> for Freezer {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        let mut text = String::new();
        event.record(&mut |_: &_, value: &dyn std::fmt::Debug| text += &format!("{value:?}"));
        let is_counted = !IDLE.iter().any(|idle| text.contains(idle));
        if is_counted && STATEMENTS_LEFT.fetch_update(SeqCst, SeqCst, |n| n.checked_sub(1)).is_err()
        {
            println!("frozen");
            loop {
                std::thread::park();
            }
        }
    }
}

struct RunningFrom(Timestamp, Instant);

impl Clock for RunningFrom {
    fn now(&self) -> Timestamp {
        self.0 + self.1.elapsed()
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let statements = Targets::new().with_target("sqlx::query", tracing::Level::TRACE);
    tracing_subscriber::registry().with(Freezer.with_filter(statements)).init();
    let input: Value = serde_json::from_str(&std::io::stdin().lines().next().ok_or("no input")??)?;
    let text = |name: &str| input[name].as_str().ok_or(format!("no {name}"));
    let now = Timestamp::from_unix(input["now"].as_u64().ok_or("no now")?);
    let agent = Agent::builder(PrivateKey::from_jwk(text("key")?)?)
        .origin(text("origin")?)
        .clock(RunningFrom(now, Instant::now()))
        .allow_loopback()
        .build()?;
    let database = Database::open(text("database")?).await?;
    let settings = serde_json::from_value(input["settings"].clone())?;
    let services = Services::open(&agent, &database, settings).await?;

    STATEMENTS_LEFT.store(input["freezeAt"].as_u64().unwrap_or(u64::MAX), SeqCst);
    let port = Port::bind().await;
    println!("{}", port.origin());
    port.serve(services.router());
    std::io::stdin().lines().next();
    std::process::exit(0)
}
