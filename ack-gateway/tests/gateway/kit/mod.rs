//! A seller behind the proxy, and its buyers.

mod buyer;
mod upstream;

use std::net::SocketAddr;

use ack_axum::Agent;
use ack_axum::proto::{Algorithm, PrivateKey};
use ack_gateway::{Proxy, ProxySettings};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

pub(crate) use self::buyer::Buyer;
pub(crate) use self::upstream::{Seen, Upstream, reply, stream};

pub(crate) const OPEN: &str = "[[route]]\npath = '/*'\nopen = true\n";
pub(crate) const PRICED: &str = "[[route]]\npath = '/*'\nprice = '0.05 USD'\n";

pub(crate) fn agent() -> Agent {
    Agent::builder(PrivateKey::generate(Algorithm::EdDsa).unwrap())
        .allow_loopback()
        .build()
        .unwrap()
}

pub(crate) async fn bind() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

pub(crate) struct Shop {
    pub(crate) address: SocketAddr,
    pub(crate) upstream: Upstream,
    /// Issues receipts and credentials.
    pub(crate) issuer: Agent,
    pub(crate) proxy: Proxy,
    pub(crate) stop: Option<oneshot::Sender<()>>,
    pub(crate) serving: JoinHandle<()>,
    pub(crate) folder: TempDir,
}

/// `UPSTREAM`, `ISSUER` and `FOLDER` in `rest` are filled in.
fn settings(
    address: SocketAddr,
    parts: (&Upstream, &Agent, &TempDir),
    rest: &str,
) -> ProxySettings {
    let text = format!(
        "origin = 'http://{address}'\nagent = 'FOLDER/agent'\nupstream = 'UPSTREAM'\n\
         trust = 'any'\nreceipt_issuer = 'ISSUER'\n{rest}"
    );
    let text = text.replace("UPSTREAM", &parts.0.url).replace("ISSUER", parts.1.did().as_str());
    ProxySettings::parse(&text.replace("FOLDER", parts.2.path().to_str().unwrap())).unwrap()
}

impl Shop {
    /// In front of an upstream that answers `ok`.
    pub(crate) async fn new(rest: &str) -> Self {
        Self::before(Upstream::new(async |_| reply(200, &[], "ok")).await, rest).await
    }

    pub(crate) async fn before(upstream: Upstream, rest: &str) -> Self {
        let ((listener, address), issuer, folder) =
            (bind().await, agent(), TempDir::new().unwrap());
        let settings = settings(address, (&upstream, &issuer, &folder), rest);
        let proxy = Proxy::open(&settings).await.unwrap();
        let (stop, stopped) = oneshot::channel();
        let serving = tokio::spawn(proxy.clone().serve(listener, async { drop(stopped.await) }));
        Self { address, upstream, issuer, proxy, stop: Some(stop), serving, folder }
    }

    pub(crate) fn reload(&self, rest: &str) -> Result<(), ack_axum::Error> {
        self.proxy.reload(&settings(
            self.address,
            (&self.upstream, &self.issuer, &self.folder),
            rest,
        ))
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub(crate) fn buyer(&self) -> Buyer {
        Buyer::new(&self.issuer)
    }

    /// Sends a request just as it is written. `start` is its method and target.
    pub(crate) async fn raw(&self, start: &str, headers: &[&str], body: &str) -> Raw {
        raw(self.address, start, &[&["Host: localhost"], headers].concat(), body).await
    }
}

pub(crate) async fn raw(address: SocketAddr, start: &str, headers: &[&str], body: &str) -> Raw {
    let mut lines: String = headers.iter().map(|line| format!("{line}\r\n")).collect();
    if !body.is_empty() && !lines.contains("chunked") {
        lines += &format!("Content-Length: {}\r\n", body.len());
    }
    let request = format!("{start} HTTP/1.1\r\nConnection: close\r\n{lines}\r\n{body}");
    let mut stream = TcpStream::connect(address).await.unwrap();
    // A refusal may close the connection early.
    stream.write_all(request.as_bytes()).await.ok();
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).await.ok();
    Raw(String::from_utf8(answer).unwrap())
}

/// A response as it was on the wire.
#[derive(Debug)]
pub(crate) struct Raw(pub(crate) String);

impl Raw {
    pub(crate) fn status(&self) -> u16 {
        self.0.get(9..12).map_or(0, |status| status.parse().unwrap())
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub(crate) fn json(&self) -> serde_json::Value {
        serde_json::from_str(self.0.split_once("\r\n\r\n").unwrap().1).unwrap()
    }
}

/// Reads up to and including `end`.
pub(crate) async fn read_until(stream: &mut TcpStream, end: &str) -> String {
    let mut read = Vec::new();
    while !read.ends_with(end.as_bytes()) {
        read.push(stream.read_u8().await.unwrap());
    }
    String::from_utf8(read).unwrap()
}

/// Waits for something that happens in the background.
pub(crate) async fn eventually<T>(mut look: impl AsyncFnMut() -> Option<T>) -> T {
    for _ in 0..6000 {
        if let Some(found) = look().await {
            return found;
        }
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    panic!("it never happened")
}
