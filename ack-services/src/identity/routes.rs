//! The identity provider's HTTP API.

use ack_axum::proto::{Did, Token};
use ack_axum::{AckIdLayer, Trust, VerifiedPeer};
use axum::extract::{Path, State};
use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::IdentityProvider;
use super::consent::Consent;
use super::issuing::Ground;
use crate::ErrorKind;
use crate::problem::{Body, Problem};

pub(super) fn all(provider: &IdentityProvider) -> Router {
    let identity = AckIdLayer::new(&provider.register.agent, Trust::any()).sign_responses();
    Router::new()
        .route("/credentials", post(enrol).route_layer(identity.clone()))
        .route("/credentials/{id}/renew", post(renew).route_layer(identity.clone()))
        .route("/credentials/{id}/revoke", post(revoke).route_layer(identity))
        .route_layer(axum::middleware::map_request(crate::problem::keep_small))
        .with_state(provider.clone())
}

#[derive(Deserialize)]
struct Application {
    grant: Token,
}

#[derive(Deserialize)]
struct Revocation {
    credential: Option<Token>,
}

async fn issue(
    provider: &IdentityProvider,
    agent: &Did,
    ground: Ground,
) -> Result<Json<Value>, Problem> {
    let (id, credential) = provider.issue(agent, &ground).await?;
    let details = credential.to_credential_json().map_err(Problem::unavailable)?;
    Ok(Json(json!({"id": id, "credential": credential, "details": details})))
}

async fn enrol(
    peer: VerifiedPeer,
    State(provider): State<IdentityProvider>,
    Body(Application { grant }): Body<Application>,
) -> Result<Json<Value>, Problem> {
    let consent = Consent::check(&provider, peer.did(), &grant).await?;
    issue(&provider, peer.did(), Ground::Consent(consent)).await
}

async fn renew(
    peer: VerifiedPeer,
    State(provider): State<IdentityProvider>,
    Path(id): Path<String>,
) -> Result<Json<Value>, Problem> {
    let id = Uuid::try_parse(&id).map_err(|_| provider.register.not_found())?;
    issue(&provider, peer.did(), Ground::Renewal(id.to_string())).await
}

async fn revoke(
    peer: VerifiedPeer,
    State(provider): State<IdentityProvider>,
    Path(id): Path<String>,
    body: Result<Body<Revocation>, Problem>,
) -> Result<Json<Value>, Problem> {
    let (by, shown) = (Some(peer.did()), body.ok().and_then(|Body(body)| body.credential));
    match (provider.revoke_as(by, &id).await, shown) {
        (Err(error), Some(credential)) if error.kind() == ErrorKind::NotFound => {
            provider.revoke_shown(by, &credential).await?;
            provider.revoke_as(by, &id).await?;
        }
        (outcome, _) => outcome?,
    }
    Ok(Json(json!({"revoked": true})))
}
