//! Sells streamed chat completions by the token.
//!
//! `cargo run --bin completions -- RECEIPT_ISSUER` serves at `http://localhost:3000`, with its key,
//! its books and its callers' balances in the folder `./agent`. `docs/metering.md` buys from it.

use ack_axum::books::SqlBooks;
use ack_axum::{AckIdLayer, AgentBuilder, BoxError, Trust};
use ack_examples::completions;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let usage = "name the DID whose receipts count: did:web:localhost%3A4000 for `ack serve --dev`";
    let issuer = std::env::args().nth(1).ok_or(usage)?;
    // The folder is shared, so that `ack sales refund --balance-of` works while this runs.
    let agent = AgentBuilder::from_folder("./agent").share_folder().origin("http://localhost:3000");
    let agent = agent.books(SqlBooks::open("./agent/books.db").await?).allow_loopback().build()?;
    let app = completions::routes(&agent, issuer)?
        .layer(AckIdLayer::new(&agent, Trust::any()))
        .merge(ack_axum::well_known(&agent));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    println!("Selling POST http://localhost:3000/v1/chat/completions");
    Ok(axum::serve(listener, app).await?)
}
