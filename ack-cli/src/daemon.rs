//! What the commands that keep running share: logs, listening and signals.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::time::timeout;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::failure::{Exit, Failure};
use crate::output::Output;

/// How long a stop waits for one kind of work. Twice this stays under the 30 s that supervisors
/// commonly wait.
pub(crate) const GRACE: Duration = Duration::from_secs(12);

pub(crate) fn start_logging(out: Output) -> Result<(), Failure> {
    let filter = std::env::var("RUST_LOG").ok().filter(|filter| !filter.is_empty());
    let filter: Targets = (filter.as_deref().unwrap_or("warn,ack=info").parse())
        .map_err(|cause| Failure::usage(format_args!("RUST_LOG: {cause}")))?;
    let layer = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_ansi(false);
    // It would report a log that cannot be written with `eprintln!`, which then panics.
    let layer = layer.log_internal_errors(false);
    let layer = if out.json { layer.json().boxed() } else { layer.boxed() };
    tracing_subscriber::registry().with(layer).with(filter).init();
    Ok(())
}

/// The listener, and the address that it got.
pub(crate) async fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr), Failure> {
    #[cfg(unix)]
    allow_all_files();
    let bound = TcpListener::bind(address).await;
    bound.and_then(|listener| listener.local_addr().map(|got| (listener, got))).map_err(|cause| {
        Failure::new(Exit::Unavailable, format_args!("cannot listen on {address}: {cause}"))
    })
}

/// The usual limit of 1,024 open files is one that a process may lift. If it stays, the server
/// takes fewer connections.
#[cfg(unix)]
fn allow_all_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).ok();
}

/// Ends when a server is to take no more requests.
pub(crate) struct Stopping(oneshot::Receiver<()>);

impl Stopping {
    pub(crate) async fn begun(self) {
        self.0.await.ok();
    }
}

/// Runs a server until `stop` ends, and then gives its requests some time to finish.
pub(crate) async fn serve_until<F>(stop: impl Future, serve: impl FnOnce(Stopping) -> F)
where
    F: Future<Output: Send> + Send + 'static,
{
    let (stopping, stopped) = oneshot::channel();
    let serving = tokio::spawn(serve(Stopping(stopped)));
    stop.await;
    tracing::info!("stopping");
    drop(stopping);
    if timeout(GRACE, serving).await.is_err() {
        tracing::warn!("some requests did not finish in time");
    }
}

/// Listens from now on. The future ends when it is time to stop.
pub(crate) fn signals(reload: impl Fn()) -> Result<impl Future<Output = ()>, Failure> {
    listen(reload).map_err(|cause| Failure::new(Exit::Unavailable, cause))
}

#[cfg(unix)]
fn listen(reload: impl Fn()) -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => return,
                _ = terminate.recv() => return,
                _ = hangup.recv() => reload(),
            }
        }
    })
}

#[cfg(windows)]
fn listen(_: impl Fn()) -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
