//! The rows that stand beside outside programs. `benches/run` installs those, and starts this.
//! Arguments name groups: `x402`, `proxy`, `stream`, `crates` and `build`.

mod facilitator;
mod proxy;
mod quick_start;
mod servers;
mod stream;
mod wire;
mod x402;

use std::process::ExitCode;

use ack_benches::table::{exit_code, is_chosen};

#[tokio::main(flavor = "current_thread")]
async fn run() {
    if is_chosen("x402") {
        x402::sales().await;
    }
    if is_chosen("proxy") {
        proxy::beside_nginx().await;
    }
    if is_chosen("stream") {
        stream::first_event().await;
    }
    if is_chosen("crates") {
        quick_start::crates();
    }
    if is_chosen("build") {
        quick_start::clean_build();
    }
}

fn main() -> ExitCode {
    match std::env::args().nth(1) {
        Some(word) if word == x402::SELL => x402::sell(),
        _ => run(),
    }
    exit_code()
}
