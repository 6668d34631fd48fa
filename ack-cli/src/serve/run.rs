//! Serving: health, signals and the way out.

use std::io;
use std::time::Duration;

use ack_axum::Agent;
use ack_axum::store::Key;
use ack_services::policy::PolicyService;
use ack_services::{Database, Services};
use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::time::timeout;

use crate::failure::{Exit, Failure};
use crate::output::Output;

/// For requests, and then again for payments' steps. Together they stay under the 30 s that
/// supervisors commonly wait.
const GRACE: Duration = Duration::from_secs(12);
const PROBE: Duration = Duration::from_secs(2);

pub(super) struct Server {
    pub(super) listener: TcpListener,
    pub(super) agent: Agent,
    pub(super) database: Database,
    pub(super) services: Services,
    pub(super) extra: Router,
}

impl Server {
    pub(super) async fn run(self, out: Output) -> Result<(), Failure> {
        let Self { listener, agent, database, services, extra } = self;
        let failed = |cause: io::Error| Failure::new(Exit::Unavailable, cause);
        let probed = agent.clone();
        let app = (services.router().merge(extra).merge(ack_axum::well_known(&agent)))
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(async move || readiness(&probed, &database).await));
        let stop = signals(|| reload(&agent, &services)).map_err(failed)?;
        let (did, address) = (agent.did(), listener.local_addr().map_err(failed)?);
        let json = json!({"did": did, "origin": agent.origin(), "address": address});
        out.result(&json, [format!("serving {did} on {address}")])?;

        let (stopping, stopped) = tokio::sync::oneshot::channel::<()>();
        let serving = axum::serve(listener, app).with_graceful_shutdown(async {
            stopped.await.ok();
        });
        let serving = tokio::spawn(serving.into_future());
        stop.await;
        tracing::info!("stopping");
        drop(stopping);
        if timeout(GRACE, serving).await.is_err() {
            tracing::warn!("some requests did not finish in time");
        }
        if timeout(GRACE, services.shut_down()).await.is_err() {
            tracing::warn!("some payments are left for the next start");
        }
        Ok(())
    }
}

/// The cause goes to the log alone, since anybody may ask.
async fn readiness(agent: &Agent, database: &Database) -> (StatusCode, &'static str) {
    let probe = async {
        database.ping().await?;
        Ok::<_, Failure>(agent.store().get(Key::new(&["ready?"]), agent.now()).await?)
    };
    let cause = match timeout(PROBE, probe).await {
        Ok(Ok(_)) => return (StatusCode::OK, "ready\n"),
        Ok(Err(failure)) => failure.message,
        Err(_) => "the database or the store does not answer".into(),
    };
    tracing::warn!(cause, "not ready");
    (StatusCode::SERVICE_UNAVAILABLE, "not ready\n")
}

fn reload(agent: &Agent, services: &Services) {
    match agent.reload() {
        Ok(()) => tracing::info!("read the keys again"),
        Err(error) => tracing::error!(%error, "the keys stay as they were"),
    }
    if let Some(Err(error)) = services.policy().map(PolicyService::reload) {
        tracing::error!(%error, "a policy stays as it was");
    }
}

/// Listens from now on. The future ends when it is time to stop.
#[cfg(unix)]
fn signals(reload: impl Fn()) -> io::Result<impl Future<Output = ()>> {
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
fn signals(_: impl Fn()) -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
