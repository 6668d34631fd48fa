//! Ten minutes of signed and paid requests over loopback, at a server in a process of its own with
//! the file store. An argument sets the seconds.

use std::net::SocketAddr;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ack_axum::proto::Algorithm;
use ack_axum::store::FileStore;
use ack_axum::{BoxError, Trust};
use ack_benches::{Caller, Connection, Server, resident_bytes};
use http::StatusCode;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::task::JoinSet;

const CONNECTIONS: usize = 64;
/// Of this many turns of a connection, one buys: it gets a quote and then redeems it.
const BUYS_EVERY: u32 = 20;
const REPORTS: u32 = 10;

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
    loop {
        for _ in 1..BUYS_EVERY {
            send(caller.get("/whoami", None).await, StatusCode::OK).await;
        }
        let offer = send(caller.get("/report", None).await, StatusCode::PAYMENT_REQUIRED).await;
        let receipt = receipts.receipt(&offer, caller.agent.did()).await;
        send(caller.get("/report", Some(&receipt)).await, StatusCode::OK).await;
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|a| !a.starts_with('-')).collect();
    let seconds = match arguments.as_slice() {
        [folder, receipt_issuer] => return serve(folder, receipt_issuer).await,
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
    println!("| After (s) | Requests/s | p50 (ms) | p99 (ms) | Resident (MiB) | File (MiB) |");
    println!("|---|---|---|---|---|---|");
    for report in 1..=REPORTS {
        if let Ok(ended) = tokio::time::timeout(span, callers.join_next()).await {
            return Err(format!("a request failed: {ended:?}").into());
        }
        let mut seen = std::mem::take(&mut *latencies.lock().expect("no panic"));
        seen.sort_unstable();
        let percentile = |percent: usize| seen[seen.len() * percent / 100].as_secs_f64() * 1e3;
        println!(
            "| {} | {:.0} | {:.1} | {:.1} | {} | {} |",
            (span * report).as_secs(),
            seen.len() as f64 / span.as_secs_f64(),
            percentile(50),
            percentile(99),
            resident_bytes(pid) >> 20,
            folder.path().join("store.redb").metadata()?.len() >> 20,
        );
    }
    callers.shutdown().await;
    Ok(())
}
