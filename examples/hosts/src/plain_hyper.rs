//! A hyper server with `ack-tower` alone.

use ack_tower::{AckIdLayer, AckPayLayer, Agent, Body, BoxError, PaidReceipt, Price, Refusal};
use ack_tower::{Trust, VerifiedPeer};
use http::header::CONTENT_TYPE;
use http::{Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tower::{ServiceBuilder, ServiceExt};

fn report(request: &Request<Body>) -> Result<Response<Body>, Refusal> {
    let peer = VerifiedPeer::from_extensions(request.extensions())?;
    let paid = PaidReceipt::from_extensions(request.extensions())?;
    Ok(Response::new(format!("{} paid {}", peer.did(), paid.amount()).into()))
}

/// Sells `GET /report`, and serves the agent's DID document.
pub async fn serve(
    listener: TcpListener,
    agent: Agent,
    trust: Trust,
    price: Price,
) -> Result<(), BoxError> {
    let guarded = ServiceBuilder::new()
        .layer(AckIdLayer::new(&agent, trust))
        .layer(AckPayLayer::new(&agent, price))
        .service_fn(async |request| Ok(report(&request).unwrap_or_else(Response::from)));
    let routes = hyper::service::service_fn(move |request: Request<Incoming>| {
        let (agent, guarded) = (agent.clone(), guarded.clone());
        async move {
            match (request.method(), request.uri().path()) {
                (&Method::GET, "/report") => guarded.oneshot(request).await,
                (&Method::GET, "/.well-known/did.json") => Response::builder()
                    .header(CONTENT_TYPE, "application/json")
                    .body(agent.document().to_json().to_string().into()),
                _ => Response::builder().status(StatusCode::NOT_FOUND).body(Body::default()),
            }
        }
    });
    loop {
        let (socket, _) = listener.accept().await?;
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), routes.clone()));
    }
}
