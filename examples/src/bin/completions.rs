//! Sells streamed chat completions by the token.
//!
//! `cargo run --bin completions -- RECEIPT_ISSUER` serves at `http://localhost:3000`, with its key
//! and its callers' balances in the folder `./agent`.

use ack_axum::{AckIdLayer, AgentBuilder, BoxError, Trust};
use ack_examples::completions;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let issuer = std::env::args().nth(1).ok_or("name the DID whose receipts count")?;
    let agent = AgentBuilder::from_folder("./agent").origin("http://localhost:3000");
    let agent = agent.allow_loopback().build()?;
    let app = completions::routes(&agent, issuer)?
        .layer(AckIdLayer::new(&agent, Trust::any()))
        .merge(ack_axum::well_known(&agent));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    Ok(axum::serve(listener, app).await?)
}
