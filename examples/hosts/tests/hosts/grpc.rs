use ack_hosts::grpc::{connect, serve};
use tonic::Code;
use tonic::transport::Channel;
use tonic_health::pb::HealthCheckRequest as Check;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::{Scene, agent, scene};

#[tokio::test]
async fn signed_calls_are_served_and_refusals_are_statuses() {
    let (listener, Scene { origin, server, trust, alice, .. }) = scene().await;
    tokio::spawn(serve(listener, server, trust));
    let url: http::Uri = origin.parse().unwrap();

    let mut client = connect(&alice, url.clone()).await.unwrap();
    let response = client.check(Check::default()).await.unwrap();
    assert_eq!(response.metadata().get("caller").unwrap(), alice.did().as_str());
    // This stream never ends, so its first message shows that nothing holds it back.
    let mut updates = client.watch(Check::default()).await.unwrap().into_inner();
    assert_eq!(updates.message().await.unwrap().unwrap().status(), ServingStatus::Serving);

    let mut stranger = connect(&agent(), url.clone()).await.unwrap();
    assert_eq!(stranger.check(Check::default()).await.unwrap_err().code(), Code::PermissionDenied);

    let mut unsigned = HealthClient::new(Channel::builder(url).connect().await.unwrap());
    let status = unsigned.check(Check::default()).await.unwrap_err();
    assert_eq!(status.code(), Code::Unauthenticated);
    assert!(status.message().contains("no RFC 9421 `Signature`"), "{status}");
}
