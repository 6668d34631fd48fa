//! `axum::serve`, with limits on what a connection can take.

use std::fmt;
use std::io;
use std::num::NonZeroU16;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use ack_tower::Body;
use axum::Router;
use axum::http::{Request, Response};
use tokio::net::TcpListener;
use tower::ServiceExt;

use crate::server::{self, ConnectionLimits, Site};

type Boxed<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// Serves `app` over HTTP/1.1 and HTTP/2 as `axum::serve` does, but so that idle or stalling
/// callers cannot use up the process's files or memory. It needs the feature `serve`.
///
/// A request's head has 64 KiB at most, and 60 s to arrive. There are 4096 connections at most, and
/// fewer if the process may not open that many files. A caller past that takes the place of the
/// connection that has been idle longest. Handlers can take `ConnectInfo<SocketAddr>`.
///
/// ```no_run
/// # async fn run(app: axum::Router) -> std::io::Result<()> {
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
/// ack_axum::serve(listener, app).await
/// # }
/// ```
pub fn serve(listener: TcpListener, app: Router) -> Serve {
    let (limits, stop) = (ConnectionLimits::new(None, None), Box::pin(std::future::pending()));
    Serve { listener, app, limits, stop }
}

/// A server that runs when it is awaited. [`serve`] makes it.
///
/// Needs the feature `serve`.
#[must_use = "a server does nothing until it is awaited"]
pub struct Serve {
    listener: TcpListener,
    app: Router,
    limits: ConnectionLimits,
    stop: Boxed<()>,
}

impl Serve {
    /// How many connections may be open at once.
    pub fn connections(mut self, most: NonZeroU16) -> Self {
        self.limits.connections = most.get().into();
        self
    }

    /// How long a caller may take to send a request's head, or to take a piece of a response.
    pub fn idle_time(mut self, most: Duration) -> Self {
        // A timer far in the future would overflow.
        self.limits.idle = most.min(Duration::from_secs(u32::MAX.into()));
        self
    }

    /// Takes no more connections once `signal` ends, and returns when the requests under way have
    /// been answered.
    pub fn with_graceful_shutdown(self, signal: impl Future<Output = ()> + Send + 'static) -> Self {
        Self { stop: Box::pin(signal), ..self }
    }
}

impl IntoFuture for Serve {
    type Output = io::Result<()>;
    type IntoFuture = Boxed<Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        // Without its state, a router builds its routes anew for each request.
        let site = Arc::new(App(self.app.with_state(())));
        Box::pin(async move {
            server::serve(self.listener, self.limits, site, self.stop).await;
            Ok(())
        })
    }
}

impl fmt::Debug for Serve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Serve").field("limits", &self.limits).finish_non_exhaustive()
    }
}

struct App(Router);

impl Site for App {
    async fn answer(&self, request: Request<Body>) -> Response<Body> {
        let Ok(response) = self.0.clone().oneshot(request).await;
        response.map(Body::new)
    }
}
