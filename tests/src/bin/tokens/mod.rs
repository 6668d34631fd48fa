//! The conformance agent's routes that x402 and MPP pay for, on the chain of `tests/interop/chain`.

use std::time::Duration;

use ack_axum::evm::{Chain, McpForm};
use ack_axum::pay::{Listing, catalog};
use ack_axum::{AckIdLayer, AckPayLayer, Agent, BoxError, PaidReceipt, Price, Trust};
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::Runs;

#[derive(Debug, clap::Args)]
pub(crate) struct TokenFlags {
    /// Sells `/any` over x402 and MPP too, through this facilitator.
    #[arg(long, requires = "pay_to")]
    facilitator: Option<String>,
    /// A node of the chain.
    #[arg(long, requires = "facilitator")]
    rpc: Option<String>,
    /// The address that is paid.
    #[arg(long, requires = "facilitator")]
    pay_to: Option<String>,
}

async fn any(
    State(runs): State<Runs>,
    paid: PaidReceipt,
    headers: HeaderMap,
) -> Result<Json<Value>, StatusCode> {
    runs.enter();
    if let Some(time) = headers.get("x-sleep-ms").and_then(|it| it.to_str().ok()?.parse().ok()) {
        tokio::time::sleep(Duration::from_millis(time)).await;
    }
    if headers.contains_key("x-fail") {
        return Err(StatusCode::INTERNAL_SERVER_ERROR);
    }
    Ok(Json(json!({
        "payer": paid.payer(), "protocol": paid.protocol(), "paymentRequestId": paid.request_id(),
    })))
}

/// An MCP server with one tool.
async fn mcp(Json(call): Json<Value>) -> Result<Json<Value>, StatusCode> {
    let params = &call["params"];
    let result = match call["method"].as_str() {
        Some("initialize") => json!({
            "protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}},
            "serverInfo": {"name": "conformance-agent", "version": "1"},
        }),
        Some("tools/list") => {
            json!({"tools": [{"name": "report", "inputSchema": {"type": "object"}}]})
        }
        Some("tools/call") => json!({
            "content": [{"type": "text", "text": "sunny"}],
        }),
        _ => return Err(StatusCode::ACCEPTED),
    };
    Ok(Json(json!({"jsonrpc": "2.0", "id": call["id"], "result": result})))
}

pub(crate) fn routes(
    agent: &Agent,
    flags: &TokenFlags,
    receipt_issuer: &str,
) -> Result<Router<Runs>, BoxError> {
    let (Some(facilitator), Some(pay_to)) = (&flags.facilitator, &flags.pay_to) else {
        return Ok(Router::new());
    };
    let usdc = Chain::base_sepolia().usdc().pay_to(pay_to)?.facilitator(facilitator)?;
    let usdc = flags.rpc.iter().try_fold(usdc, |usdc, url| usdc.node(url))?;
    let price = |terms| Price::new("0.01 USD", receipt_issuer)?.or_x402(&terms)?.or_mpp(&terms);
    let pay = |price| AckPayLayer::new(agent, price).bearer();
    let tools = |price: Price| {
        let pricing = AckPayLayer::dynamic(agent, move |request| {
            let tool = request.mcp_tool();
            std::future::ready(tool.map(|tool| tool.map_or_else(Price::free, |_| price.clone())))
        });
        post(mcp).route_layer(pricing.bearer())
    };

    let listing = Listing::new(Method::GET, "/signed").output(json!({"protocol": "x402"}));
    let signed = price(usdc.clone().signed_receipts())?.listed(listing)?;
    let listed = Json(catalog(agent, [&signed])?);
    Ok(Router::new()
        .route("/signed", get(any).route_layer(pay(signed)))
        .layer(AckIdLayer::new(agent, Trust::any()).optional())
        .route("/any", get(any).post(any).route_layer(pay(price(usdc.clone())?)))
        .route("/mcp", tools(price(usdc.clone().mcp(McpForm::ToolResult))?))
        .route("/mcp-error", tools(price(usdc.mcp(McpForm::Error))?))
        .route("/discovery/resources", get(listed)))
}
