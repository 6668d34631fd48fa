//! Runs the services until it is time to stop.

use std::net::SocketAddr;
use std::time::Duration;

use ack_axum::Agent;
use ack_services::{Database, Services};
use axum::Router;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::time::timeout;

use super::reload::{self, Source};
use super::state::Places;
use crate::daemon;
use crate::failure::Failure;
use crate::output::Output;

/// How long a stop waits to note its time in the database.
const LAST_WRITE: Duration = Duration::from_secs(3);

pub(super) struct Server {
    pub(super) listener: (TcpListener, SocketAddr),
    pub(super) agent: Agent,
    pub(super) database: Database,
    pub(super) services: Services,
    pub(super) extra: Router,
    pub(super) source: Option<Source>,
    pub(super) places: Option<Places>,
}

impl Server {
    pub(super) async fn run(self, out: Output) -> Result<(), Failure> {
        let Self {
            listener: (listener, address),
            agent,
            database,
            services,
            extra,
            source,
            places,
        } = self;
        let state = places.map(|places| (places, database.clone()));
        let health = crate::health::routes(&agent, move || {
            let database = database.clone();
            async move { Ok(database.ping().await?) }
        });
        let app = services.router().merge(extra).merge(ack_axum::well_known(&agent)).merge(health);
        let stop = daemon::signals(|| {
            reload::all(&agent, &services, source.as_ref());
            if let Some((places, database)) = state.clone() {
                tokio::spawn(async move { warn_of(places.stamp(&database).await) });
            }
        })?;
        let json = json!({"did": agent.did(), "origin": agent.origin(), "address": address});
        out.result(&json, [format!("serving {} on {address}", agent.did())])?;

        daemon::serve_until(stop, |stopping| {
            ack_axum::serve(listener, app).with_graceful_shutdown(stopping.begun()).into_future()
        })
        .await;
        if timeout(daemon::GRACE, services.shut_down()).await.is_err() {
            tracing::warn!("some payments are left for the next start");
        }
        if let Some((places, database)) = &state {
            warn_of(timeout(LAST_WRITE, places.stamp_again(database)).await.unwrap_or(Ok(())));
        }
        Ok(())
    }
}

fn warn_of(outcome: Result<(), Failure>) {
    if let Err(failure) = outcome {
        tracing::warn!(cause = failure.message, "the database was not stamped");
    }
}
