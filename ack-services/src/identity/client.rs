//! Getting a credential, and giving it up.

use ack_axum::Agent;
use ack_axum::proto::{Did, Token};
use serde_json::json;
use uuid::Uuid;

use super::{GRANT_LASTS, PURPOSE};
use crate::call::Remote;
use crate::{Error, roster};

/// An ownership consent: the owner's word to `provider` that `agent` is theirs. Within five
/// minutes it gives one credential, which then [renews](super::Renewal) until the owner revokes it.
/// It allows the agent nothing; for that, see [`ack_axum::grant`].
///
/// [`request_credential`] has an example.
pub async fn grant(owner: &Agent, agent: &Did, provider: &Did) -> Result<Token, Error> {
    consent(owner, agent, provider, None).await
}

/// An [ownership consent](grant) that also gives the agent a name in its owner's
/// [list](crate::account::Account::agents).
///
/// ```
/// # use ack_axum::{Agent, proto::Did};
/// # async fn example(owner: Agent, agent: Did, provider: Did) -> Result<(), ack_services::Error> {
/// let consent = ack_services::identity::named_grant(&owner, &agent, &provider, "buyer").await?;
/// # Ok(()) }
/// ```
pub async fn named_grant(
    owner: &Agent,
    agent: &Did,
    provider: &Did,
    name: &str,
) -> Result<Token, Error> {
    consent(owner, agent, provider, Some(roster::checked_name(name)?)).await
}

async fn consent(
    owner: &Agent,
    agent: &Did,
    provider: &Did,
    name: Option<String>,
) -> Result<Token, Error> {
    let now = owner.now();
    let mut claims = json!({
        "purpose": PURPOSE,
        "sub": agent,
        "aud": provider,
        "jti": Uuid::new_v4().to_string(),
        "iat": now.unix(),
        "exp": (now + GRANT_LASTS).unix(),
    });
    if let Some(name) = name {
        claims["name"] = name.into();
    }
    Ok(owner.sign_jwt(claims).await?)
}

/// Trades an [ownership consent](grant) for a controller credential at the provider with this did:web.
///
/// ```no_run
/// # use ack_axum::Agent;
/// # use ack_services::identity::{grant, request_credential};
/// # async fn enrol(owner: Agent, agent: Agent) -> Result<(), ack_axum::BoxError> {
/// let provider = "did:web:id.example.com".parse()?;
/// let grant = grant(&owner, agent.did(), &provider).await?;
/// let credential = request_credential(&agent, &provider, &grant).await?;
/// # Ok(()) }
/// ```
pub async fn request_credential(
    agent: &Agent,
    provider: &Did,
    grant: &Token,
) -> Result<Token, Error> {
    Remote::new(agent, provider)?
        .obtain("credential", "credentials", &json!({"grant": grant}))
        .await
}

/// Has its issuer revoke a credential. `party` is the agent that it is about, or the owner. The
/// owner also ends its consent, and so revokes what the agent has renewed since.
///
/// ```
/// # use ack_axum::{Agent, proto::Token};
/// # async fn example(owner: Agent, credential: Token) -> Result<(), ack_services::Error> {
/// ack_services::identity::revoke_credential(&owner, &credential).await?;
/// # Ok(()) }
/// ```
pub async fn revoke_credential(party: &Agent, credential: &Token) -> Result<(), Error> {
    let (issuer, id) = issuer_and_id(credential)?;
    Remote::new(party, &issuer)?
        .post(&format!("credentials/{id}/revoke"), &json!({"credential": credential}))
        .await
        .map(drop)
}

pub(super) fn issuer_and_id(credential: &Token) -> Result<(Did, Uuid), Error> {
    let claims = credential.unverified_claims().unwrap_or_default();
    let issuer = claims["iss"].as_str().and_then(|did| did.parse().ok());
    let id = claims["jti"].as_str().and_then(|id| Uuid::try_parse(id).ok());
    issuer.zip(id).ok_or_else(|| {
        Error::invalid("this is not a credential of an identity provider of this kind")
    })
}
