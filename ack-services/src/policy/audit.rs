//! The audit log.

use ack_axum::proto::{Did, Timestamp};
use serde::Deserialize;
use serde_json::Value;
use sqlx::{Any, Executor};

use super::page::{Page, time};
use super::{PolicyService, label};
use crate::Error;
use crate::error::QueryResult;

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Filter {
    agent_did: Option<Did>,
    event_type: Option<String>,
    policy_id: Option<String>,
    allow: Option<bool>,
    from: Option<String>,
    to: Option<String>,
}

/// The vendor's SDK escapes nothing in a query, so the `+` of a time zone arrives as a space.
fn bound(text: Option<&str>, open: i64) -> Result<i64, Error> {
    let Some(text) = text else { return Ok(open) };
    let time = match text.rsplit_once(' ').filter(|(time, _)| time.contains(':')) {
        Some((time, zone)) => format!("{time}+{zone}").parse::<Timestamp>(),
        None => text.parse(),
    };
    Ok(time?.unix().cast_signed())
}

impl PolicyService {
    /// The newest entries of the audit log, up to 1,000, in the JSON of `GET /audit-logs`.
    pub async fn audit_log(&self, agent: Option<&Did>, limit: u16) -> Result<Vec<Value>, Error> {
        let filter = Filter { agent_did: agent.cloned(), ..Filter::default() };
        let mut page = self.search(&filter, &Page { limit: Some(limit), last_key: None }).await?;
        Ok(page["items"].as_array_mut().map(std::mem::take).unwrap_or_default())
    }

    pub(super) async fn record(
        &self,
        connection: impl Executor<'_, Database = Any>,
        event: &str,
        mut entry: Value,
    ) -> Result<(), Error> {
        let now = self.now();
        entry["eventType"] = event.into();
        entry["timestamp"] = time(now).into();
        sqlx::query(
            "INSERT INTO policy_audit (made_at, event, agent, policy, allowed, entry)
             VALUES ($1, $2, $3, $4, $5, $6)",
        )
        .bind(now)
        .bind(event)
        .bind(entry["agentDid"].as_str().unwrap_or_default())
        .bind(entry["policyId"].as_str().unwrap_or_default())
        .bind(entry["allow"].as_bool().map(|allow| allow.to_string()).unwrap_or_default())
        .bind(entry.to_string())
        .execute(connection)
        .await
        .db()?;
        Ok(())
    }

    /// Deletes entries that have outlived `audit_days`. Only the oldest are looked at, so that
    /// a long log costs no more than a short one.
    pub(super) async fn prune_audit_log(&self) -> Result<(), Error> {
        let Some(days) = self.settings.audit_days else { return Ok(()) };
        sqlx::query(
            "DELETE FROM policy_audit WHERE made_at < $1
               AND number IN (SELECT number FROM policy_audit ORDER BY number LIMIT 100)",
        )
        .bind(self.now() - i64::from(days) * 86_400)
        .execute(self.database.pool())
        .await
        .db()?;
        Ok(())
    }

    pub(super) async fn search(&self, filter: &Filter, page: &Page) -> Result<Value, Error> {
        let event = filter.event_type.as_deref().map_or(Ok(""), |e| label("eventType", e))?;
        let rows: Vec<(i64, String)> = sqlx::query_as(
            "SELECT number, entry FROM policy_audit
             WHERE number < $1 AND made_at BETWEEN $2 AND $3 AND $4 IN ('', agent)
               AND $5 IN ('', event) AND $6 IN ('', policy) AND $7 IN ('', allowed)
             ORDER BY number DESC LIMIT $8",
        )
        .bind(page.before())
        .bind(bound(filter.from.as_deref(), 0)?)
        .bind(bound(filter.to.as_deref(), i64::MAX)?)
        .bind(filter.agent_did.as_ref().map_or("", Did::canonical))
        .bind(event.to_ascii_uppercase())
        .bind(filter.policy_id.as_deref().map_or(Ok(""), |id| label("policyId", id))?)
        .bind(filter.allow.map(|allow| allow.to_string()).unwrap_or_default())
        .bind(page.rows())
        .fetch_all(self.database.pool())
        .await
        .db()?;
        let read = |entry: String| serde_json::from_str(&entry).unwrap_or(Value::String(entry));
        Ok(page.answer(rows.into_iter().map(|(number, entry)| (number, Some(read(entry))))))
    }
}
