//! An rmcp server with a free tool and a priced one.

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;

use ack_axum::{AckIdLayer, AckPayLayer, Agent, PaidReceipt, Price, Refusal, Trust, VerifiedPeer};
use axum::Router;
use http::request::Parts;
use rmcp::handler::server::tool::Extension;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, tool, tool_router};
use serde_json::Value;

struct Tools;

#[tool_router(server_handler)]
impl Tools {
    #[tool(description = "Says who is calling. Free.")]
    fn whoami(&self, Extension(head): Extension<Parts>) -> Result<String, ErrorData> {
        Ok(VerifiedPeer::from_extensions(&head.extensions).map_err(error)?.did().to_string())
    }

    #[tool(description = "Tomorrow's weather. It has a price.")]
    fn forecast(&self, Extension(head): Extension<Parts>) -> Result<String, ErrorData> {
        // With this, a call that the pricer did not recognise is refused rather than free.
        let paid = PaidReceipt::from_extensions(&head.extensions).map_err(error)?;
        Ok(format!("Sunny, for {}", paid.amount()))
    }
}

fn error(refusal: Refusal) -> ErrorData {
    ErrorData::internal_error(refusal.to_string(), None)
}

/// Serves MCP at `/mcp`, and asks `price` for each call of `forecast`.
pub fn app(agent: &Agent, trust: Trust, price: Price) -> Router {
    let pay = AckPayLayer::dynamic(agent, move |request| {
        let call: Value = serde_json::from_slice(request.body()).unwrap_or_default();
        let is_priced = call["method"] == "tools/call" && call["params"]["name"] == "forecast";
        ready(Ok::<_, Infallible>(if is_priced { price.clone() } else { Price::free() }))
    });
    // Without sessions, no caller can join another's. Name your host in `with_allowed_hosts`.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true);
    let mcp =
        StreamableHttpService::new(|| Ok(Tools), Arc::<NeverSessionManager>::default(), config);
    Router::new()
        .route("/mcp", axum::routing::post_service(mcp).route_layer(pay))
        .layer(AckIdLayer::new(agent, trust))
        .merge(ack_axum::well_known(agent))
}
