//! Calls each example over loopback.

mod a2a_agent;
mod did_web_resolver;
mod grpc;
mod mcp;
mod plain_hyper;

use ack_tower::client::{Budget, Client};
use ack_tower::proto::{Algorithm, PrivateKey};
use ack_tower::testing::TestKit;
use ack_tower::{Agent, AgentBuilder, Price, Trust};
use tokio::net::TcpListener;

fn builder(algorithm: Algorithm) -> AgentBuilder {
    Agent::builder(PrivateKey::generate(algorithm).unwrap()).allow_loopback()
}

fn agent() -> Agent {
    builder(Algorithm::EdDsa).build().unwrap()
}

/// A free port, and its origin.
async fn port() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    (listener, origin)
}

fn serve(listener: TcpListener, app: axum::Router) {
    tokio::spawn(axum::serve(listener, app).into_future());
}

/// A server, and a caller whom it trusts and who can pay its price.
struct Scene {
    origin: String,
    server: Agent,
    trust: Trust,
    price: Price,
    alice: Agent,
    paying: Client,
}

async fn scene() -> (TcpListener, Scene) {
    let ((listener, origin), alice) = (port().await, agent());
    let kit = TestKit::new().await.unwrap();
    let server = builder(Algorithm::EdDsa).origin(&origin).build().unwrap();
    let trust = Trust::dids([alice.did()]).unwrap();
    let price = kit.price("0.05 USD").unwrap();
    let budget = Budget::per_day("1.00 USD").unwrap();
    let paying = Client::builder(&alice).custom_wallet(kit.wallet(), budget).build().unwrap();
    (listener, Scene { origin, server, trust, price, alice, paying })
}
