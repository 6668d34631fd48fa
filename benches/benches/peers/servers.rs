//! `ack proxy` and nginx, each with one thread for requests and no line of log for one.

use std::net::SocketAddr;
use std::path::Path;

use ack_benches::{ORIGIN, Process, free_address, installed};
use tokio::net::TcpListener;
use tokio::process::Command;

use crate::wire::Wire;

/// Serves each connection with `talk`, on this runtime.
pub(crate) async fn upstream<F>(talk: impl Fn(Wire) -> F + Send + 'static) -> SocketAddr
where
    F: Future<Output = ()> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port on loopback");
    let address = listener.local_addr().expect("an address");
    tokio::spawn(async move {
        loop {
            let (stream, _) = listener.accept().await.expect("a caller");
            tokio::spawn(talk(Wire::new(stream)));
        }
    });
    address
}

/// `/open` is for anybody, and `/signed` for any signed caller. The key and the file store are the
/// ones that it makes by itself.
pub(crate) async fn ack_proxy(folder: &Path, upstream: SocketAddr) -> (Process, SocketAddr) {
    let (address, file) = (free_address(), folder.join("proxy.toml"));
    let settings = format!(
        "origin = '{ORIGIN}'
         listen = '{address}'
         upstream = 'http://{upstream}'
         [[route]]
         path = '/open'
         open = true
         [[route]]
         path = '/signed'
         price = 'free'
         trust = 'any'"
    );
    std::fs::write(&file, settings).expect("a file");
    let mut command = Command::new(installed("ACK_BIN"));
    command.args(["proxy", "--config"]).arg(file).env("ACK_HOME", folder);
    command.env("RUST_LOG", "warn").env("TOKIO_WORKER_THREADS", "1");
    (Process::serve(&mut command, address).await, address)
}

/// The worker runs without a master, so that the process which is measured is the one that works.
/// Like ours, it keeps its connections to the upstream, and tells it where a request came from.
pub(crate) async fn nginx(folder: &Path, upstream: SocketAddr) -> (Process, SocketAddr) {
    let (address, file) = (free_address(), folder.join("nginx.conf"));
    let kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let scratch = kinds.map(|kind| format!("{kind}_temp_path {kind};")).join(" ");
    let settings = format!(
        "daemon off; master_process off; pid nginx.pid; error_log stderr warn;
         events {{}}
         http {{
           access_log off; keepalive_requests 100000000; {scratch}
           upstream shop {{ server {upstream}; keepalive 128; keepalive_requests 100000000; }}
           server {{
             listen {address};
             location / {{
               proxy_pass http://shop;
               proxy_http_version 1.1;
               proxy_set_header Connection '';
               proxy_set_header X-Forwarded-For $remote_addr;
               proxy_set_header X-Forwarded-Host $host;
               proxy_set_header X-Forwarded-Proto $scheme;
             }}
           }}
         }}"
    );
    std::fs::write(&file, settings).expect("a file");
    let mut command = Command::new("nginx");
    command.args(["-e", "stderr", "-p"]).arg(folder).arg("-c").arg(file);
    (Process::serve(&mut command, address).await, address)
}
