//! One HTTP/1.1 connection over loopback.

use std::net::SocketAddr;

use bytes::Bytes;
use http::StatusCode;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::Req;

/// A connection that is kept alive.
#[derive(Debug)]
pub struct Connection(http1::SendRequest<Full<Bytes>>);

impl Connection {
    /// Connects.
    pub async fn open(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).await.expect("the server listens");
        let (sender, driver) = http1::handshake(TokioIo::new(stream)).await.expect("HTTP/1.1");
        tokio::spawn(driver);
        Self(sender)
    }

    /// Sends a request, and reads the answer.
    pub async fn send(&mut self, request: Req) -> (StatusCode, Bytes) {
        self.0.ready().await.expect("the connection is open");
        let response = self.0.send_request(request.map(Full::new)).await.expect("an answer");
        (response.status(), response.collect().await.expect("a whole body").to_bytes())
    }
}
