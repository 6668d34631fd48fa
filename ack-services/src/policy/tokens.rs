//! One-shot tokens, and the decisions that use them up.

use ack_axum::BoxError;
use ack_axum::policy::{Decision, DecisionRequest, IronBook, Policy, PolicyInput, TokenRequest};
use ack_axum::proto::{Did, Token};
use async_trait::async_trait;
use serde_json::json;

use super::agents::Status;
use super::{PolicyService, label, new_secret, sha256};
use crate::Error;
use crate::error::QueryResult;

const MAX_CONTEXT: usize = 64 << 10;

/// A value, or why the agent does not get it.
pub(super) type Granted<T> = Result<T, &'static str>;

impl PolicyService {
    pub(super) async fn issue(&self, request: &TokenRequest) -> Result<Granted<Token>, Error> {
        let did = request.agent().did();
        let action = label("action", request.action())?;
        let resource = label("resource", request.resource())?;
        let audience = label("audience", request.audience())?;
        let shown = sha256(request.agent().credential().as_str());
        let mut transaction = self.database.lock(did.canonical()).await?;
        let agent = self.agent(&mut *transaction, did).await?;
        let token = match agent.filter(|agent| sha256(&agent.vc) == shown) {
            None => Err("the agent is not registered, or `vc` is not its credential"),
            Some(agent) if agent.status != Status::Active => Err("the agent is inactive"),
            Some(_) => Ok(Token::new(new_secret("token"))),
        };
        if let Ok(token) = &token {
            sqlx::query(
                "INSERT INTO policy_tokens (digest, agent, action, resource, audience, expires_at)
                 VALUES ($1, $2, $3, $4, $5, $6)",
            )
            .bind(sha256(token.as_str()))
            .bind(did.canonical())
            .bind(action)
            .bind(resource)
            .bind(audience)
            .bind(self.now() + i64::from(self.settings.token_seconds))
            .execute(&mut *transaction)
            .await
            .db()?;
        }
        let entry = json!({
            "agentDid": did.canonical(),
            "action": action,
            "resource": resource,
            "allow": token.is_ok(),
            "details": {"audience": audience, "reason": token.as_ref().err()},
        });
        self.record(&mut *transaction, "AUTH", entry).await?;
        transaction.commit().await.db()?;
        // An expired token is kept for an hour, so that its holder can be told why it failed.
        let sweep = sqlx::query("DELETE FROM policy_tokens WHERE expires_at < $1");
        sweep.bind(self.now() - 3600).execute(self.database.pool()).await.db()?;
        self.prune_audit_log().await?;
        Ok(token)
    }

    /// Takes the token out of the database in one step, and says what it stood for.
    async fn spend(&self, token: &Token, did: &Did) -> Result<Granted<PolicyInput>, Error> {
        let mut rows: Vec<(String, String, String, String, i64)> = sqlx::query_as(
            "DELETE FROM policy_tokens WHERE digest = $1
             RETURNING agent, action, resource, audience, expires_at",
        )
        .bind(sha256(token.as_str()))
        .fetch_all(self.database.pool())
        .await
        .db()?;
        let Some((holder, action, resource, audience, expires_at)) = rows.pop() else {
            return Ok(Err("the token is unknown, or has been used"));
        };
        if holder != did.canonical() {
            return Ok(Err("the token belongs to another agent"));
        } else if expires_at <= self.now() {
            return Ok(Err("the token has expired"));
        }
        let agent = self.agent(self.database.pool(), did).await?;
        let agent = agent.filter(|agent| agent.status == Status::Active);
        Ok(agent.ok_or("the agent is inactive").map(|agent| {
            PolicyInput::new(action, resource)
                .with_caller(did.clone())
                .with_owner(agent.developer)
                .with_audience(audience)
                .with_capabilities(agent.capabilities)
                .with_trust(agent.trust_score)
        }))
    }

    /// No decision is given that the audit log does not hold.
    pub(super) async fn judge(
        &self,
        token: &Token,
        request: &DecisionRequest,
    ) -> Result<Decision, Error> {
        if json!(request.context()).to_string().len() > MAX_CONTEXT {
            return Err(Error::invalid("`context` is over 64 KiB"));
        }
        let policy = self.policy(request.policy_id()).await?;
        let did = request.agent();
        let mut entry = json!({"agentDid": did.canonical(), "policyId": request.policy_id()});
        let outcome = match self.spend(token, did).await? {
            Err(reason) => Ok(Decision::deny(reason)),
            Ok(input) => {
                let input = input.with_context(request.context().clone());
                entry["action"] = input.action().into();
                entry["resource"] = input.resource().into();
                entry["trustScore"] = input.trust().into();
                entry["input"] = input.to_json();
                policy.decide(&input).await.map_err(|error| error.to_string())
            }
        };
        entry["allow"] = outcome.as_ref().is_ok_and(Decision::is_allowed).into();
        entry["details"] = match &outcome {
            Ok(decision) => json!({"reason": decision.reason()}),
            Err(error) => json!({"error": error}),
        };
        self.record(self.database.pool(), "POLICY", entry).await?;
        outcome.map_err(|error| Error::unavailable(format!("the policy failed: {error:?}")))
    }
}

#[async_trait]
impl IronBook for PolicyService {
    async fn token(&self, request: &TokenRequest) -> Result<Token, BoxError> {
        Ok(self.issue(request).await?.map_err(Error::invalid)?)
    }

    async fn decide(&self, token: &Token, request: &DecisionRequest) -> Result<Decision, BoxError> {
        Ok(self.judge(token, request).await?)
    }
}
