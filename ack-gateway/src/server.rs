//! Accepts connections, within limits, until it is time to stop.

use std::convert::Infallible;
use std::net::IpAddr;
use std::num::{NonZeroU16, NonZeroU32};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use ack_axum::{Body, BoxError};
use http::{Request, Response};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio_rustls::TlsAcceptor;

use crate::activity::Activity;

/// The size of a request's head. It has room for a signature, a credential and a receipt.
const HEAD_BYTES: u32 = 64 << 10;
const STREAMS_PER_CONNECTION: u32 = 100;

/// What answers the requests.
pub(crate) trait Site: Send + Sync + 'static {
    fn answer(&self, request: Request<Body>) -> impl Future<Output = Response<Body>> + Send;

    /// How a new connection is encrypted.
    fn tls(&self) -> Option<TlsAcceptor> {
        None
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ConnectionLimits {
    pub(crate) connections: u32,
    /// How long a caller may take to send a request's head, or to take a piece of a response.
    pub(crate) idle: Duration,
}

impl ConnectionLimits {
    pub(crate) fn new(connections: Option<NonZeroU16>, idle_seconds: Option<NonZeroU32>) -> Self {
        Self {
            connections: connections.map_or(4096, NonZeroU16::get).into(),
            idle: Duration::from_secs(idle_seconds.map_or(60, NonZeroU32::get).into()),
        }
    }
}

/// In a request's extensions: its connection, which counts as open while a clone of this exists.
#[derive(Clone)]
pub(crate) struct Connection {
    pub(crate) peer: IpAddr,
    _slot: Arc<OwnedSemaphorePermit>,
}

/// Serves until `stop` ends, and then until the requests under way have been answered.
pub(crate) async fn serve(
    listener: TcpListener,
    limits: ConnectionLimits,
    site: Arc<impl Site>,
    stop: impl Future<Output = ()>,
) {
    let slots = Arc::new(Semaphore::new(limits.connections as usize));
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
        let Ok(slot) = slots.clone().try_acquire_owned() else {
            metrics::counter!("ack_connections_refused_total").increment(1);
            continue;
        };
        let connection = Connection { peer: peer.ip().to_canonical(), _slot: Arc::new(slot) };
        let (site, stopped, activity) = (site.clone(), stopped.clone(), Activity::new());
        let visit = Visit { site, connection, stopped, activity: activity.clone() };
        tokio::spawn(async move {
            let outcome = tokio::select! {
                outcome = visit.run(stream) => outcome,
                () = activity.idle_for(limits.idle) => Err("the caller was idle".into()),
            };
            if let Err(error) = outcome {
                tracing::debug!(%peer, %error, "a connection ended");
            }
        });
    }
    drop((listener, stopping));
    drop(slots.acquire_many(limits.connections).await);
}

struct Visit<S> {
    site: Arc<S>,
    connection: Connection,
    stopped: watch::Receiver<()>,
    activity: Activity,
}

impl<S: Site> Visit<S> {
    async fn run(self, stream: TcpStream) -> Result<(), BoxError> {
        // An event must not wait for the next one.
        stream.set_nodelay(true)?;
        match self.site.tls() {
            Some(tls) => self.speak(tls.accept(stream).await?).await,
            None => self.speak(stream).await,
        }
    }

    async fn speak(
        self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<(), BoxError> {
        let Self { site, connection, mut stopped, activity } = self;
        let service = service_fn(move |request: Request<hyper::body::Incoming>| {
            let mut request = request.map(Body::new);
            request.extensions_mut().insert(connection.clone());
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
