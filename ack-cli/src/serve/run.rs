//! Runs the services until it is time to stop.

use std::net::SocketAddr;

use ack_axum::Agent;
use ack_services::policy::PolicyService;
use ack_services::{Database, Services};
use axum::Router;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::time::timeout;

use crate::daemon;
use crate::failure::Failure;
use crate::output::Output;

pub(super) struct Server {
    pub(super) listener: (TcpListener, SocketAddr),
    pub(super) agent: Agent,
    pub(super) database: Database,
    pub(super) services: Services,
    pub(super) extra: Router,
}

impl Server {
    pub(super) async fn run(self, out: Output) -> Result<(), Failure> {
        let Self { listener: (listener, address), agent, database, services, extra } = self;
        let health = crate::health::routes(&agent, move || {
            let database = database.clone();
            async move { Ok(database.ping().await?) }
        });
        let app = services.router().merge(extra).merge(ack_axum::well_known(&agent)).merge(health);
        let stop = daemon::signals(|| reload(&agent, &services))?;
        let json = json!({"did": agent.did(), "origin": agent.origin(), "address": address});
        out.result(&json, [format!("serving {} on {address}", agent.did())])?;

        daemon::serve_until(stop, |stopping| {
            ack_axum::serve(listener, app).with_graceful_shutdown(stopping.begun()).into_future()
        })
        .await;
        if timeout(daemon::GRACE, services.shut_down()).await.is_err() {
            tracing::warn!("some payments are left for the next start");
        }
        Ok(())
    }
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
