//! HTTP/1.1 as plain bytes, so that the caller costs less than the server that it measures.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::time::Duration;

use ack_benches::{Process, Req};
use memchr::memmem;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub(crate) const END_OF_HEAD: &str = "\r\n\r\n";
/// What every server here answers.
pub(crate) const REPORT: &str = r#"{"report":"sunny"}"#;

/// A request without a body, as it is sent.
pub(crate) fn written(request: &Req) -> Vec<u8> {
    let (uri, mut text) = (request.uri(), String::new());
    text += &format!("{} {} HTTP/1.1\r\n", request.method(), uri.path());
    text += &format!("host: {}\r\n", uri.authority().expect("a whole URL"));
    text += "user-agent: ack-benches\r\naccept: */*\r\n";
    for (name, value) in request.headers() {
        text += &format!("{name}: {}\r\n", value.to_str().expect("text"));
    }
    (text + "\r\n").into()
}

/// The value of a header, in any letter case.
pub(crate) fn header<'a>(message: &'a str, name: &str) -> Option<&'a str> {
    let mut lines = message.lines().filter_map(|line| line.split_once(": "));
    lines.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

/// One end of a connection that is kept alive.
pub(crate) struct Wire {
    stream: TcpStream,
    received: Vec<u8>,
    /// How much of that has been handed out.
    taken: usize,
}

impl Wire {
    pub(crate) fn new(stream: TcpStream) -> Self {
        stream.set_nodelay(true).expect("TCP");
        Self { stream, received: Vec::with_capacity(8192), taken: 0 }
    }

    pub(crate) async fn open(address: SocketAddr) -> Self {
        Self::new(TcpStream::connect(address).await.expect("the server listens"))
    }

    pub(crate) async fn send(&mut self, bytes: &[u8]) {
        self.stream.write_all(bytes).await.expect("the connection is open");
    }

    /// All up to the next `end`, and with it. `None` if the connection closes first.
    pub(crate) async fn until(&mut self, end: &str) -> Option<&str> {
        self.received.drain(..std::mem::take(&mut self.taken));
        loop {
            if let Some(place) = memmem::find(&self.received, end.as_bytes()) {
                self.taken = place + end.len();
                return Some(str::from_utf8(&self.received[..self.taken]).expect("text"));
            }
            self.stream.read_buf(&mut self.received).await.ok().filter(|count| *count > 0)?;
        }
    }

    /// The head of a response, which must be a 200.
    pub(crate) async fn head(&mut self) -> &str {
        let head = self.until(END_OF_HEAD).await.expect("an answer");
        assert!(head.starts_with("HTTP/1.1 200 "), "{head}");
        head
    }
}

/// Sends the requests over this many connections. Each answer must be a 200 that holds [`REPORT`],
/// and `check` gets its head. Yields the microseconds of the server's CPU for each.
pub(crate) async fn load(
    (server, address): &(Process, SocketAddr),
    connections: usize,
    requests: impl ExactSizeIterator<Item = impl AsRef<[u8]>>,
    check: impl Fn(&str),
) -> f64 {
    let mut wires = Vec::new();
    for _ in 0..connections {
        wires.push(Wire::open(*address).await);
    }
    let (count, requests) = (requests.len() as f64, RefCell::new(requests));
    let next = || requests.borrow_mut().next();
    let call = async |mut wire: Wire| {
        while let Some(request) = next() {
            wire.send(request.as_ref()).await;
            check(wire.head().await);
            assert_eq!(wire.until("}").await, Some(REPORT));
        }
    };
    let cpu = server.cpu_time();
    let calls = futures_util::future::join_all(wires.into_iter().map(call));
    tokio::time::timeout(Duration::from_secs(120), calls).await.expect("the server answers");
    (server.cpu_time() - cpu).as_secs_f64() * 1e6 / count
}
