//! A route that knows its caller and has been paid for.

use ack_axum::{AckIdLayer, AckPayLayer, AgentBuilder, PaidReceipt, Price, Trust, VerifiedPeer};
use axum::{Router, routing::get};

async fn report(peer: VerifiedPeer, paid: PaidReceipt) -> String {
    format!("{} paid {}\n", peer.did(), paid.amount())
}

#[tokio::main]
async fn main() -> Result<(), ack_axum::BoxError> {
    let agent = AgentBuilder::from_folder("./agent") // its key and store live there
        .origin("http://localhost:3000")
        .allow_loopback() // for development: believe services on this machine
        .build()?;
    let price = Price::new("0.05 USD", "did:web:localhost%3A4000")?; // whose receipts count
    let app = Router::new()
        .route("/report", get(report).route_layer(AckPayLayer::new(&agent, price)))
        .layer(AckIdLayer::new(&agent, Trust::any()))
        .merge(ack_axum::well_known(&agent));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    println!("selling http://localhost:3000/report");
    Ok(axum::serve(listener, app).await?)
}
