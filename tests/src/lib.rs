//! What the workspace's integration tests share.

#[cfg(doctest)]
mod manual {
    include!(concat!(env!("OUT_DIR"), "/manual.rs"));
}

use std::net::SocketAddr;

use axum::Router;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

/// A port on loopback. An agent needs its origin before its routes can be made, so binding and
/// serving are two steps.
#[derive(Debug)]
pub struct Port(TcpListener);

impl Port {
    /// Takes any free port.
    pub async fn bind() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").await.expect("a free port on loopback"))
    }

    /// Where the port is.
    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().expect("a bound socket has an address")
    }

    /// Its URL, without a slash at the end.
    pub fn origin(&self) -> String {
        format!("http://{}", self.address())
    }

    /// Serves until the test's runtime ends.
    pub fn serve(self, app: Router) -> JoinHandle<()> {
        tokio::spawn(async { axum::serve(self.0, app).await.expect("serving does not end") })
    }
}
