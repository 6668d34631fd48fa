//! Request bodies that never arrive, or never end.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::Request;
use futures_util::StreamExt;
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

#[tokio::test]
async fn no_more_than_64_kib_of_a_body_is_read() {
    let (_world, services) = World::running().await;
    for path in ["/payments", "/payments/preview", "/credentials", "/receipts"] {
        let pieces = futures_util::stream::iter(0..).map(|n: u32| {
            assert!(n <= 64, "it was read on");
            std::io::Result::Ok(Bytes::from_static(&[b' '; 1024]))
        });
        let request = Request::post(path).body(Body::from_stream(pieces)).unwrap();
        assert_eq!(services.router().oneshot(request).await.unwrap().status(), 413, "{path}");
    }
}
