//! Request bodies that never arrive.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::Request;
use tower::ServiceExt;

use crate::support::world::World;

#[tokio::test]
async fn a_body_that_stalls_is_given_up() {
    let (_world, services) = World::running().await;
    services.shut_down().await;
    tokio::time::pause();
    for path in ["/receipts", "/webhooks/ledger", "/operator/login"] {
        let body = Body::from_stream(futures_util::stream::pending::<std::io::Result<Bytes>>());
        let request =
            Request::post(path).header("content-type", "application/x-www-form-urlencoded");
        let answer = services.router().oneshot(request.body(body).unwrap());
        let answer = tokio::time::timeout(Duration::from_secs(31), answer).await;
        assert_eq!(answer.unwrap().unwrap().status(), 408, "{path}");
    }
}
