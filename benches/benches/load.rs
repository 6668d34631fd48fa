//! Ten minutes of signed, paid and metered requests over loopback, at a server in a process of its
//! own with the file store. An argument sets the seconds. The figures of each tenth of that time go
//! to standard error.

use std::net::SocketAddr;
use std::process::{ExitCode, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ack_axum::proto::Algorithm;
use ack_axum::store::FileStore;
use ack_axum::{BoxError, Trust};
use ack_benches::{Caller, Connection, Server, resident_bytes, table};
use http::StatusCode;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::task::JoinSet;

const CONNECTIONS: usize = 64;
/// A connection makes this many signed and metered calls, then buys with a key, and starts over.
const SIGNED: u32 = 14;
const METERED: u32 = 5;
const REPORTS: u32 = 10;
const MOST_MIB: f64 = 128.0;
/// Memory is level if it grows by no more than this many percent over the last three reports.
const MOST_GROWTH: f64 = 5.0;

async fn serve(folder: &str, receipt_issuer: &str) -> Result<(), BoxError> {
    let store = FileStore::open(folder)?;
    let server = Server::with(Algorithm::EdDsa, receipt_issuer, Trust::any(), |a| a.store(store));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("{}", listener.local_addr()?);
    Ok(axum::serve(listener, server.app.into_make_service()).await?)
}

async fn keep_calling(address: SocketAddr, receipts: Caller, latencies: Arc<Mutex<Vec<Duration>>>) {
    let (caller, mut connection) = (Caller::new(Algorithm::EdDsa), Connection::open(address).await);
    let mut send = async |request, expected| {
        let started = Instant::now();
        let (status, body) = connection.send(request).await;
        assert_eq!(status, expected, "{body:?}");
        latencies.lock().expect("no panic").push(started.elapsed());
        body
    };
    let offer = send(caller.get("/complete", None).await, StatusCode::PAYMENT_REQUIRED).await;
    let top_up = receipts.receipt(&offer, caller.agent.did()).await;
    send(caller.get("/complete", Some(&top_up)).await, StatusCode::OK).await;
    loop {
        for (path, count) in [("/whoami", SIGNED), ("/complete", METERED)] {
            for _ in 0..count {
                send(caller.get(path, None).await, StatusCode::OK).await;
            }
        }
        let offer = send(caller.get("/report", None).await, StatusCode::PAYMENT_REQUIRED).await;
        let receipt = receipts.receipt(&offer, caller.agent.did()).await;
        send(caller.redeem(&receipt).await, StatusCode::OK).await;
    }
}

#[tokio::main]
async fn main() -> Result<ExitCode, BoxError> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|a| !a.starts_with('-')).collect();
    let seconds = match arguments.as_slice() {
        [folder, receipt_issuer] => {
            return serve(folder, receipt_issuer).await.map(|()| ExitCode::SUCCESS);
        }
        [seconds] => seconds.parse()?,
        _ => 600,
    };
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let receipts = Caller::new(Algorithm::EdDsa);
    let mut server = tokio::process::Command::new(std::env::current_exe()?);
    server.arg(folder.path()).arg(receipts.agent.did().as_str());
    let mut server = server.stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let pid = server.id().ok_or("the server has ended")?;
    let mut lines = BufReader::new(server.stdout.take().ok_or("no output")?).lines();
    let address = lines.next_line().await?.ok_or("the server did not start")?.parse()?;

    let latencies = Arc::new(Mutex::new(Vec::new()));
    let calling =
        (0..CONNECTIONS).map(|_| keep_calling(address, receipts.clone(), latencies.clone()));
    let mut callers: JoinSet<_> = calling.collect();
    let span = Duration::from_secs(seconds) / REPORTS;
    let mut resident = Vec::new();
    eprintln!("| After (s) | Requests/s | p50 (ms) | p99 (ms) | Resident (MiB) | File (MiB) |");
    eprintln!("|---|---|---|---|---|---|");
    for report in 1..=REPORTS {
        if let Ok(ended) = tokio::time::timeout(span, callers.join_next()).await {
            return Err(format!("a request failed: {ended:?}").into());
        }
        let mut seen = std::mem::take(&mut *latencies.lock().expect("no panic"));
        seen.sort_unstable();
        let percentile = |percent: usize| seen[seen.len() * percent / 100].as_secs_f64() * 1e3;
        let mebibytes = resident_bytes(pid) as f64 / f64::from(1 << 20);
        resident.push(mebibytes);
        eprintln!(
            "| {} | {:.0} | {:.1} | {:.1} | {mebibytes:.0} | {} |",
            (span * report).as_secs(),
            seen.len() as f64 / span.as_secs_f64(),
            percentile(50),
            percentile(99),
            folder.path().join("store.redb").metadata()?.len() >> 20,
        );
    }
    callers.shutdown().await;
    judge(seconds, &resident);
    Ok(table::exit_code())
}

fn judge(seconds: u64, resident: &[f64]) {
    let highest = |of: &[f64]| of.iter().copied().fold(0.0, f64::max);
    let (most, earlier) = (highest(resident), highest(&resident[..resident.len() - 3]));
    let growth = (most / earlier - 1.0) * 100.0;
    table::row(
        &format!("Resident memory in {seconds} s of mixed load"),
        "",
        format_args!("{most:.0} MiB; {growth:.1}% more in the last three tenths"),
        format_args!("< {MOST_MIB} MiB; ≤ {MOST_GROWTH}%"),
        most < MOST_MIB && growth <= MOST_GROWTH,
    );
}
