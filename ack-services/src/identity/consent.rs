//! Checking an owner's word that an agent is theirs.

use std::time::Duration;

use ack_axum::proto::{Did, Timestamp, Token};
use serde::Deserialize;

use super::{GRANT_LASTS, IdentityProvider, PURPOSE};
use crate::problem::Problem;
use crate::roster;

const SKEW: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
struct Claims {
    iss: Did,
    purpose: String,
    sub: Did,
    aud: Did,
    jti: String,
    iat: Option<f64>,
    exp: u64,
    name: Option<String>,
}

pub(super) struct Consent {
    pub(super) owner: Did,
    pub(super) id: String,
    pub(super) given_at: Timestamp,
    /// The owner's name for the agent.
    pub(super) name: Option<String>,
}

pub(super) fn bad_grant(why: impl std::fmt::Display) -> Problem {
    Problem::refused("invalid_grant", format!("the ownership consent: {why}"))
}

impl Consent {
    pub(super) async fn check(
        provider: &IdentityProvider,
        agent: &Did,
        token: &Token,
    ) -> Result<Self, Problem> {
        let us = &provider.register.agent;
        let refused = |refusal| Problem::of("invalid_grant", &refusal);
        // Read before it is verified, so that nothing is fetched for an owner who is not served.
        let claims = token.unverified_claims().map_err(refused)?;
        let claims: Claims = serde_json::from_value(claims).map_err(bad_grant)?;
        provider.check_served(&claims.iss)?;
        us.verify_jwt(token).await.map_err(refused)?;
        let in_time = (us.now() - SKEW).unix()..=(us.now() + GRANT_LASTS + SKEW).unix();
        let faults = [
            (claims.purpose != PURPOSE, "its `purpose` is not ack-controller-grant"),
            (claims.sub != *agent, "its `sub` is not the agent that sent it"),
            (claims.aud != *us.did(), "its `aud` is not this provider"),
            (!in_time.contains(&claims.exp), "its `exp` has passed, or is over five minutes away"),
        ];
        if let Some((_, why)) = faults.into_iter().find(|(is_so, _)| *is_so) {
            return Err(bad_grant(why));
        }
        let earliest = Timestamp::from_unix(claims.exp) - GRANT_LASTS;
        let name = claims.name.as_deref().map(roster::checked_name).transpose();
        Ok(Self {
            owner: claims.iss,
            id: claims.jti,
            given_at: claims.iat.map_or(earliest, |iat| Timestamp::from_unix(iat as u64)),
            name: name.map_err(bad_grant)?,
        })
    }
}
