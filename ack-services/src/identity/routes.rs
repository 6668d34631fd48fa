//! The identity provider's HTTP API.

use std::time::Duration;

use ack_axum::proto::{Did, NewCredential, Token};
use ack_axum::{AckIdLayer, Trust, VerifiedPeer};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{GRANT_LASTS, IdentityProvider, PURPOSE};
use crate::digest::digest;
use crate::problem::{Body, Problem};

const SKEW: Duration = Duration::from_secs(60);

pub(super) fn all(provider: &IdentityProvider) -> Router {
    let identity = AckIdLayer::new(&provider.register.agent, Trust::any()).sign_responses();
    Router::new()
        .route("/credentials", post(issue).route_layer(identity.clone()))
        .route("/credentials/{id}/revoke", post(revoke).route_layer(identity))
        .route_layer(axum::middleware::map_request(crate::problem::keep_small))
        .with_state(provider.clone())
}

#[derive(Deserialize)]
struct Application {
    grant: Token,
}

#[derive(Deserialize)]
struct Grant {
    iss: Did,
    purpose: String,
    sub: Did,
    aud: Did,
    jti: String,
    exp: u64,
}

fn bad_grant(why: impl std::fmt::Display) -> Problem {
    Problem::refused("invalid_grant", format!("the grant: {why}"))
}

/// The owner who signed the grant for this agent, and the grant's id.
async fn check(
    provider: &IdentityProvider,
    agent: &Did,
    token: &Token,
) -> Result<(Did, String), Problem> {
    let us = &provider.register.agent;
    let refused = |refusal| Problem::of("invalid_grant", &refusal);
    // Read before it is verified, so that nothing is fetched for an owner who is not served.
    let grant: Grant =
        serde_json::from_value(token.unverified_claims().map_err(refused)?).map_err(bad_grant)?;
    let owner = grant.iss;
    if provider.owners.as_ref().is_some_and(|owners| !owners.contains(&owner)) {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "not_trusted",
            format!("{owner} is not served here"),
        ));
    }
    us.verify_jwt(token).await.map_err(refused)?;
    let in_time = (us.now() - SKEW).unix()..=(us.now() + GRANT_LASTS + SKEW).unix();
    let faults = [
        (grant.purpose != PURPOSE, "its `purpose` is not ack-controller-grant"),
        (grant.sub != *agent, "its `sub` is not the agent that sent it"),
        (grant.aud != *us.did(), "its `aud` is not this provider"),
        (!in_time.contains(&grant.exp), "its `exp` has passed, or is over five minutes away"),
    ];
    match faults.into_iter().find(|(is_so, _)| *is_so) {
        Some((_, why)) => Err(bad_grant(why)),
        None => Ok((owner, grant.jti)),
    }
}

async fn issue(
    peer: VerifiedPeer,
    State(provider): State<IdentityProvider>,
    Body(Application { grant }): Body<Application>,
) -> Result<Json<Value>, Problem> {
    let (register, agent) = (&provider.register, peer.did());
    let (owner, grant_id) = check(&provider, agent, &grant).await?;
    let (basis, terms) = (digest(&[owner.canonical(), &grant_id]), digest(&[agent.canonical()]));
    let entry = register.reserve(&basis, &terms, &[agent, &owner]).await?;
    let entry =
        entry.filter(|entry| !entry.is_revoked).ok_or_else(|| bad_grant("it is used up"))?;
    let (id, expires_at) = (entry.urn(), register.agent.now() + provider.lifetime);
    let new = NewCredential::new(agent, &owner)
        .id(&id)
        .expires_at(expires_at)
        .status(register.status_of(&entry)?);
    let credential = register.token(entry, register.agent.issue_credential(&new)).await?;
    let details = credential.to_credential_json().map_err(Problem::unavailable)?;
    Ok(Json(json!({"id": id, "credential": credential, "details": details})))
}

async fn revoke(
    peer: VerifiedPeer,
    State(provider): State<IdentityProvider>,
    Path(id): Path<String>,
) -> Result<Json<Value>, Problem> {
    let register = &provider.register;
    let entry = Some(register.get(&id).await?).filter(|entry| entry.is_kept_by(peer.did()));
    register.revoke(&entry.ok_or_else(|| register.not_found())?).await?;
    Ok(Json(json!({"revoked": true})))
}
