//! The routes at which peers find an agent's keys.

use ack_tower::Agent;
use axum::http::Uri;
use axum::http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::Value;

/// Serves the agent's DID document, which lists its public keys. A seller needs it, since buyers pay
/// only a quote whose signature they can check.
///
/// Merge it after adding the identity layer, since peers fetch it without a proof.
///
/// The path is `/.well-known/did.json`. If the agent's origin has a path, did:web looks for
/// `did.json` under that instead, which is served both with and without the path in front.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// let agent = ack_axum::Agent::open("https://api.example.com", &folder)?;
/// let app: axum::Router = axum::Router::new().merge(ack_axum::well_known(&agent));
/// # Ok::<(), ack_axum::BoxError>(())
/// ```
pub fn well_known<S: Clone + Send + Sync + 'static>(agent: &Agent) -> Router<S> {
    let path = if prefix(agent).is_some() { "/did.json" } else { "/.well-known/did.json" };
    let owner = agent.clone();
    public_json(agent, &[path], move || owner.document().to_json())
}

/// Serves the agent's keys to verifiers of Web Bot Auth, for an agent that
/// [signs as a bot](ack_tower::AgentBuilder::sign_as_bot). Merge it like [`well_known`].
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// let agent = ack_axum::AgentBuilder::from_folder(&folder).origin("https://bot.example.com");
/// let agent = agent.sign_as_bot().build()?;
/// let app: axum::Router = ack_axum::well_known(&agent).merge(ack_axum::key_directory(&agent));
/// # Ok::<(), ack_axum::BoxError>(())
/// ```
pub fn key_directory<S: Clone + Send + Sync + 'static>(agent: &Agent) -> Router<S> {
    let agent = agent.clone();
    Router::new().route(Agent::KEY_DIRECTORY_PATH, get(async move || agent.key_directory().await))
}

/// The path of the agent's origin, if it has one.
fn prefix(agent: &Agent) -> Option<String> {
    let origin: Uri = agent.origin()?.parse().ok()?;
    Some(origin.path().to_owned()).filter(|path| path != "/")
}

/// Serves JSON to anybody at `paths` under the agent's origin.
pub(crate) fn public_json<S: Clone + Send + Sync + 'static>(
    agent: &Agent,
    paths: &[&str],
    json: impl Fn() -> Value + Clone + Send + Sync + 'static,
) -> Router<S> {
    // A cache on the way would add to the time that a retired key stays good.
    let headers = [(ACCESS_CONTROL_ALLOW_ORIGIN, "*"), (CACHE_CONTROL, "no-cache")];
    let handler = get(async move || (headers, Json(json())));
    // The origin's path is text, not a pattern.
    let mut router = Router::new().without_v07_checks();
    for prefix in prefix(agent).into_iter().chain([String::new()]) {
        for path in paths {
            router = router.route(&format!("{prefix}{path}"), handler.clone());
        }
    }
    router
}
