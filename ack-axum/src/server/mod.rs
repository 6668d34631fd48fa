//! Accepts connections, within limits, until it is time to stop.
//!
//! This module is no part of the stable API. [`serve`](crate::serve()) and the gateway stand on it.

mod activity;
mod slots;

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::num::{NonZeroU16, NonZeroU32};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use ack_tower::{Body, BoxError};
use axum::extract::ConnectInfo;
use axum::http::{Request, Response};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, watch};

use self::slots::Slots;

pub use activity::Activity;

/// The size of a request's head. It has room for a signature, a credential and a receipt.
const HEAD_BYTES: u32 = 64 << 10;
const STREAMS_PER_CONNECTION: u32 = 100;

/// A connection's bytes, encrypted or not.
pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// What answers the requests.
pub trait Site: Send + Sync + 'static {
    /// The response to one request.
    fn answer(&self, request: Request<Body>) -> impl Future<Output = Response<Body>> + Send;

    /// Encrypts a new connection, if the site does that.
    fn secure(
        &self,
        stream: TcpStream,
    ) -> impl Future<Output = io::Result<Box<dyn Stream>>> + Send {
        async { Ok(Box::new(stream) as Box<dyn Stream>) }
    }
}

/// How many connections there may be, and how slow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ConnectionLimits {
    pub(crate) connections: u32,
    /// How long a caller may take to send a request's head, or to take a piece of a response.
    pub(crate) idle: Duration,
}

impl ConnectionLimits {
    /// The defaults are 4096 and 60 s.
    pub fn new(connections: Option<NonZeroU16>, idle_seconds: Option<NonZeroU32>) -> Self {
        Self {
            connections: connections.map_or(4096, NonZeroU16::get).into(),
            idle: Duration::from_secs(idle_seconds.map_or(60, NonZeroU32::get).into()),
        }
    }
}

/// In a request's extensions: its connection, which counts as open while a clone of this exists.
#[derive(Debug, Clone)]
pub struct Connection {
    /// The address at its other end.
    pub peer: IpAddr,
    _slot: Arc<OwnedSemaphorePermit>,
}

/// Serves until `stop` ends, and then until the requests under way have been answered.
pub async fn serve(
    listener: TcpListener,
    limits: ConnectionLimits,
    site: Arc<impl Site>,
    stop: impl Future<Output = ()>,
) {
    let mut slots = Slots::new(limits.connections);
    let (stopping, stopped) = watch::channel(());
    let mut stop = pin!(stop);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => break,
        };
        let (stream, peer) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                // Such as no more file descriptors, which asking again at once would not mend.
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let activity = Activity::default();
        let Some((slot, mut entry)) = slots.take(&activity).await else {
            metrics::counter!("ack_connections_refused_total").increment(1);
            continue;
        };
        let connection = Connection { peer: peer.ip().to_canonical(), _slot: Arc::new(slot) };
        let (site, stopped) = (site.clone(), stopped.clone());
        let visit = Visit { site, peer, connection, stopped, activity: activity.clone() };
        tokio::spawn(async move {
            let outcome = tokio::select! {
                outcome = visit.run(stream) => outcome,
                () = activity.idle_for(limits.idle) => Err("the caller was idle".into()),
                () = entry.evicted() => Err("another caller needed its place".into()),
            };
            if let Err(error) = outcome {
                tracing::debug!(%peer, %error, "a connection ended");
            }
        });
    }
    drop((listener, stopping));
    slots.all_free().await;
}

struct Visit<S> {
    site: Arc<S>,
    peer: SocketAddr,
    connection: Connection,
    stopped: watch::Receiver<()>,
    activity: Activity,
}

impl<S: Site> Visit<S> {
    async fn run(self, stream: TcpStream) -> Result<(), BoxError> {
        // An event must not wait for the next one.
        stream.set_nodelay(true)?;
        let Self { site, peer, connection, mut stopped, activity } = self;
        let stream = site.secure(stream).await?;
        let service = service_fn(move |request: Request<hyper::body::Incoming>| {
            let mut request = request.map(Body::new);
            request.extensions_mut().insert(connection.clone());
            request.extensions_mut().insert(ConnectInfo(peer));
            let (site, activity, excused) = (site.clone(), activity.clone(), activity.excuse());
            async move {
                let response = site.answer(request).await;
                drop(excused);
                Ok::<_, Infallible>(response.map(|body| activity.watch(body)))
            }
        });
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http1().max_buf_size(HEAD_BYTES as usize);
        http.http2()
            .max_header_list_size(HEAD_BYTES)
            .max_concurrent_streams(STREAMS_PER_CONNECTION);
        let mut serving = pin!(http.serve_connection_with_upgrades(TokioIo::new(stream), service));
        tokio::select! {
            outcome = serving.as_mut() => return outcome,
            _ = stopped.changed() => serving.as_mut().graceful_shutdown(),
        }
        serving.await
    }
}
