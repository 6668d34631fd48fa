//! Whole purchases on the ledger, from the first request to the answer, through today's `ack serve`
//! and through the released one. Arguments choose among the groups `sqlite` and `postgres`.

mod market;
mod service;

use std::process::ExitCode;

use ack_benches::Comparison;
use ack_benches::table::Target::{AtLeast, AtMost};
use ack_benches::table::{self, compare, is_chosen};

use self::market::{BUYERS, Market, Round};
use self::service::Engine;

/// The buyers and sellers share the machine with either service, and should leave it what they can.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUNDS: usize = 5;
const RELEASE: &str = "Release `0d18dee`";

/// Rounds of purchases in both markets by turns, after one that warms up.
async fn by_turns(markets: &mut [Market; 2], buyers: usize, count: usize) -> Vec<[Round; 2]> {
    let mut rounds = Vec::new();
    for _ in 0..=ROUNDS {
        let [today, released] = markets;
        rounds.push([today.buy(buyers, 1, count).await, released.buy(buyers, 1, count).await]);
    }
    rounds.split_off(1)
}

fn side_by_side(rounds: &[[Round; 2]], figure: fn(Round) -> f64) -> Comparison {
    let figures = rounds.iter().map(|[today, released]| (figure(*today), figure(*released)));
    Comparison::of_figures(&figures.collect::<Vec<_>>())
}

async fn open_both(engine: Engine) -> [Market; 2] {
    [Market::open("ACK_BIN", engine).await, Market::open("ACK_RELEASED_BIN", engine).await]
}

async fn one_account(market: &mut Market, engine: &str) {
    let comparison = Comparison::of_rounds(ROUNDS, async || {
        let one = market.buy(BUYERS, 1, 10).await.per_second;
        (one, market.buy(BUYERS, BUYERS, 10).await.per_second)
    });
    let job = format!("One account paid by 64 buyers, {engine} (purchases/s)");
    compare(&job, "64 separate sellers", comparison.await, AtLeast(0.7));
    market.checked_purchases().await;
}

async fn on_sqlite() {
    let mut markets = open_both(Engine::Sqlite).await;
    let empty = [markets[0].service.bytes().await, markets[1].service.bytes().await];
    let job = |what: &str| format!("Whole purchase, SQLite: {what}");

    let rounds = by_turns(&mut markets, BUYERS, 10).await;
    let rate = side_by_side(&rounds, |round| round.per_second);
    compare(&job("64 buyers (purchases/s)"), RELEASE, rate, AtLeast(5.0));
    let cpu = side_by_side(&rounds, |round| round.cpu_micros);
    compare(&job("the service's CPU (µs)"), RELEASE, cpu, AtMost(0.2));

    let latency = side_by_side(&by_turns(&mut markets, 1, 50).await, |round| round.median_millis);
    compare(&job("latency with one buyer (ms)"), RELEASE, latency, AtMost(0.5));

    let each = async |n: usize| {
        (markets[n].service.bytes().await - empty[n]) / markets[n].checked_purchases().await
    };
    let (ours, baseline) = (each(0).await, each(1).await);
    let disk = Comparison { ours, baseline, ratio: ours / baseline };
    compare(&job("disk (bytes)"), RELEASE, disk, AtMost(0.33));
    one_account(&mut markets[0], "SQLite").await;
}

async fn on_postgres() {
    let mut markets = open_both(Engine::Postgres).await;
    let rate = side_by_side(&by_turns(&mut markets, BUYERS, 10).await, |round| round.per_second);
    compare("Whole purchase, PostgreSQL: 64 buyers (purchases/s)", RELEASE, rate, AtLeast(3.0));
    one_account(&mut markets[0], "PostgreSQL").await;
}

#[tokio::main]
async fn main() -> ExitCode {
    if is_chosen("sqlite") {
        on_sqlite().await;
    }
    if is_chosen("postgres") {
        on_postgres().await;
    }
    table::exit_code()
}
