//! A route that knows its caller and has been paid for.

use ack_axum::{AckIdLayer, AckPayLayer, Agent, BoxError, PaidReceipt, Price, Trust, VerifiedPeer};
use axum::{Router, routing::get};

async fn report(peer: VerifiedPeer, paid: PaidReceipt) -> String {
    format!("{} paid {}\n", peer.did(), paid.amount())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let agent = Agent::open("http://localhost:3000", "./agent")?; // its key and store live there
    let price = Price::new("0.05 USD", "did:web:localhost%3A4000")?; // whose receipts count
    let app = Router::new()
        .route("/report", get(report).route_layer(AckPayLayer::new(&agent, price)))
        .layer(AckIdLayer::new(&agent, Trust::any()))
        .merge(ack_axum::well_known(&agent));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    Ok(axum::serve(listener, app).await?)
}
