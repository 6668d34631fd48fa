//! Sells `/report` for a cent. The arguments are its address, the facilitator's URL and the payee.

use axum::{Json, Router, routing::get};
use serde_json::json;
use x402_axum::X402Middleware;
use x402_chain_eip155::chain::ChecksummedAddress;
use x402_chain_eip155::{KnownNetworkEip155, V2Eip155Exact};
use x402_types::networks::USDC;

#[tokio::main]
async fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [address, facilitator, payee] = &arguments[..] else { panic!("three arguments") };
    let payee: ChecksummedAddress = payee.parse().expect("an address");
    let cent = USDC::base_sepolia().parse("0.01").expect("an amount");
    let sale = X402Middleware::new(facilitator)
        .with_base_url(format!("http://{address}").parse().expect("a URL"))
        .with_price_tag(V2Eip155Exact::price_tag(payee, cent));
    let report = async || Json(json!({"report": "sunny"}));
    let app = Router::new().route("/report", get(report).route_layer(sale));
    let listener = tokio::net::TcpListener::bind(address).await.expect("a free port");
    axum::serve(listener, app).await.expect("a server");
}
