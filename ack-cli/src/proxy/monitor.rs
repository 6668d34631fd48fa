//! Health and metrics, on an address of their own: callers do not see them, and they hide no path
//! of the upstream.

use std::net::SocketAddr;
use std::time::Duration;

use ack_gateway::Proxy;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use metrics_exporter_prometheus::PrometheusBuilder;

use crate::daemon;
use crate::failure::Failure;

const SECONDS: [f64; 12] =
    [0.0001, 0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0];

/// Serves until the process ends. Yields the address that it got.
pub(super) async fn start(address: SocketAddr, proxy: &Proxy) -> Result<SocketAddr, Failure> {
    let (listener, address) = daemon::bind(address).await?;
    let recorder = PrometheusBuilder::new().set_buckets(&SECONDS);
    let metrics = recorder.and_then(PrometheusBuilder::install_recorder).map_err(Failure::usage)?;
    let unscraped = metrics.clone();
    // Samples pile up until they are counted.
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            unscraped.run_upkeep();
        }
    });
    let probed = proxy.clone();
    let app = crate::health::routes(proxy.agent(), move || ping_books(probed.clone())).route(
        "/metrics",
        get(async move || ([(CONTENT_TYPE, "text/plain; version=0.0.4")], metrics.render())),
    );
    tokio::spawn(ack_axum::serve(listener, app).into_future());
    Ok(address)
}

async fn ping_books(proxy: Proxy) -> Result<(), Failure> {
    Ok(proxy.ping_books().await?)
}
