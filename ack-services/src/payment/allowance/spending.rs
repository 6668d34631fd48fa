//! What an owner sees of its agents' spending.

use ack_axum::proto::{Did, Money, Timestamp};
use serde::{Deserialize, Serialize};

use super::cut_offs::{self, Spender};
use crate::error::QueryResult;
use crate::money::Sum;
use crate::payment::grant_chain::Link;
use crate::payment::record::from_json;
use crate::{Database, Error};

const PAGE: usize = 100;

/// What has been spent in one currency under one grant, and under all that stem from it.
///
/// [`OwnerAccount`](super::super::OwnerAccount) has an example.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spending {
    grant: String,
    agent: Did,
    granted_by: Did,
    spent: Sum,
    max_total: Option<Sum>,
    expires_at: String,
    cut_off: bool,
}

impl Spending {
    /// The grant's id.
    pub fn grant(&self) -> &str {
        &self.grant
    }

    /// Who holds the grant.
    pub fn agent(&self) -> &Did {
        &self.agent
    }

    /// The owner, or for a worker the agent that started it.
    pub fn granted_by(&self) -> &Did {
        &self.granted_by
    }

    /// Paid and open payments, less refunds.
    pub fn spent(&self) -> &Money {
        &self.spent.0
    }

    /// The grant's limit in all.
    pub fn max_total(&self) -> Option<&Money> {
        self.max_total.as_ref().map(|limit| &limit.0)
    }

    /// Whether the owner has cut off the agent, its grant, or one above them.
    pub fn is_cut_off(&self) -> bool {
        self.cut_off
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Page {
    pub(crate) allowances: Vec<Spending>,
    /// The `after` of the next page, if there may be one.
    pub(crate) next: Option<i64>,
}

/// In the order of their first payments, so a grant comes after its parent.
pub(crate) async fn page(database: &Database, owner: &Did, after: i64) -> Result<Page, Error> {
    let mut db = database.pool().reader().await.db()?;
    let query = "SELECT number, links, spent FROM allowance_totals WHERE owner = $1 AND number > $2
                 ORDER BY number LIMIT $3";
    let query = sqlx::query_as(query).bind(owner.canonical()).bind(after).bind(PAGE as i64);
    let rows: Vec<(i64, String, String)> = query.fetch_all(&mut *db).await.db()?;
    let mut allowances = Vec::new();
    for (_, links, spent) in &rows {
        let links: Vec<Link> = from_json(links)?;
        let Some((link, above)) = links.split_last() else { continue };
        allowances.push(Spending {
            grant: link.id.clone(),
            agent: link.agent.clone(),
            granted_by: above.last().map_or(owner, |parent| &parent.agent).clone(),
            spent: from_json(spent)?,
            max_total: link.max_total.clone(),
            expires_at: Timestamp::from_unix(link.expires_at).to_string(),
            cut_off: cut_offs::find(&mut db, owner, &links).await?.is_some(),
        });
    }
    Ok(Page { allowances, next: rows.get(PAGE - 1).map(|row| row.0) })
}

/// Whether the spender has ever ordered a payment of this owner's, itself or through a worker.
pub(crate) async fn knows(
    database: &Database,
    owner: &Did,
    spender: &Spender,
) -> Result<bool, Error> {
    let (query, name) = match spender {
        Spender::Agent(did) => (
            "SELECT number FROM allowance_totals WHERE owner = $1 AND agent = $2 LIMIT 1",
            did.canonical(),
        ),
        Spender::Grant(id) => (
            "SELECT number FROM allowance_totals WHERE owner = $1 AND grant_id = $2 LIMIT 1",
            id.as_str(),
        ),
    };
    let query = sqlx::query(query).bind(owner.canonical()).bind(name);
    Ok(query.fetch_optional(database.pool()).await.db()?.is_some())
}

/// Whether a payment was ever ordered under an allowance of this owner's.
pub(crate) async fn knows_owner(database: &Database, owner: &Did) -> Result<bool, Error> {
    let query = sqlx::query("SELECT number FROM allowance_totals WHERE owner = $1 LIMIT 1");
    Ok(query.bind(owner.canonical()).fetch_optional(database.pool()).await.db()?.is_some())
}
