//! The routes at which peers find an agent's keys.

use ack_tower::Agent;
use axum::http::Uri;
use axum::http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL};
use axum::routing::get;
use axum::{Json, Router};

/// Serves the agent's DID document. Merge it after adding the identity layer, since peers fetch it
/// without a proof.
///
/// The path is `/.well-known/did.json`. If the agent's origin has a path, did:web looks for
/// `did.json` under that instead, which is served both with and without the path in front.
pub fn well_known<S: Clone + Send + Sync + 'static>(agent: &Agent) -> Router<S> {
    let origin: Uri = agent.origin().and_then(|origin| origin.parse().ok()).unwrap_or_default();
    let agent = agent.clone();
    // A cache on the way would add to the time that a retired key stays good.
    let headers = [(ACCESS_CONTROL_ALLOW_ORIGIN, "*"), (CACHE_CONTROL, "no-cache")];
    let document = get(async move || (headers, Json(agent.document().to_json())));
    // The origin's path is text, not a pattern.
    let router = Router::new().without_v07_checks();
    match origin.path() {
        "/" => router.route("/.well-known/did.json", document),
        path => {
            router.route("/did.json", document.clone()).route(&format!("{path}/did.json"), document)
        }
    }
}
