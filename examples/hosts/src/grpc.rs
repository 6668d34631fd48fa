//! A tonic server and client. The service is gRPC's health check, whose code comes ready-made.

use ack_tower::client::{Sign, SignLayer};
use ack_tower::{AckIdLayer, Agent, Body, BoxError, Trust, VerifiedPeer};
use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::net::TcpListener;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};
use tonic::{Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_health::pb::health_server::{Health, HealthServer};
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};
use tower::ServiceBuilder;
use tower::util::MapRequest;

struct Probe;

#[tonic::async_trait]
impl Health for Probe {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn check(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>, Status> {
        let peer = VerifiedPeer::from_extensions(request.extensions())
            .map_err(|refusal| Status::internal(refusal.to_string()))?;
        let caller = peer.did().as_str().parse().map_err(|_| Status::internal("not ASCII"))?;
        let mut response =
            Response::new(HealthCheckResponse { status: ServingStatus::Serving.into() });
        response.metadata_mut().insert("caller", caller);
        Ok(response)
    }

    async fn watch(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        let now = self.check(request).await?;
        Ok(now.map(|status| stream::iter([Ok(status)]).chain(stream::pending()).boxed()))
    }
}

/// Serves the callers that `trust` allows. Signatures do not cover messages, so use TLS in public.
pub async fn serve(listener: TcpListener, agent: Agent, trust: Trust) -> Result<(), BoxError> {
    Ok(Server::builder()
        .layer(AckIdLayer::new(&agent, trust).grpc_headers_only())
        .add_service(HealthServer::new(Probe))
        .serve_with_incoming(TcpIncoming::from(listener))
        .await?)
}

type ToTonic = fn(http::Request<Body>) -> http::Request<tonic::body::Body>;
type FromTonic = fn(http::Request<tonic::body::Body>) -> http::Request<Body>;

/// A channel that signs each call.
pub type SignedChannel = MapRequest<Sign<MapRequest<Channel, ToTonic>>, FromTonic>;

/// A client that calls as `agent`.
pub async fn connect(
    agent: &Agent,
    url: http::Uri,
) -> Result<HealthClient<SignedChannel>, BoxError> {
    let channel = ServiceBuilder::new()
        .map_request::<FromTonic, _, _>(|request| request.map(Body::new))
        .layer(SignLayer::new(agent))
        .map_request::<ToTonic, _, _>(|request| request.map(tonic::body::Body::new))
        .service(Channel::builder(url.clone()).connect().await?);
    // A signature covers the whole URL, which the channel would add too late.
    Ok(HealthClient::with_origin(channel, url))
}
