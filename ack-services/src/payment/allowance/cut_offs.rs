//! Who may no longer spend an owner's money.

use ack_axum::proto::{Did, Timestamp};
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use crate::Error;
use crate::error::QueryResult;
use crate::payment::grant_chain::{Chain, Link};
use crate::roster::halt::Halt;
use crate::roster::{self, Standing};

/// As in a grant.
const MAX_ID_BYTES: usize = 256;

/// Whom an owner cuts off, with all to whom they have passed a part of their allowance.
///
/// [`OwnerAccount`](super::super::OwnerAccount) has an example.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Spender {
    /// An agent, whichever grant it shows.
    Agent(Did),
    /// Whoever shows the grant with this id.
    Grant(String),
}

impl Spender {
    fn name(&self) -> Result<String, Error> {
        match self {
            Self::Agent(did) => Ok(format!("agent {}", did.canonical())),
            Self::Grant(id) if id.len() > MAX_ID_BYTES || id.contains(char::is_control) => Err(
                Error::invalid(format!("a grant's id is one line of {MAX_ID_BYTES} bytes at most")),
            ),
            Self::Grant(id) => Ok(format!("grant {id}")),
        }
    }

    fn of(link: &Link) -> [Self; 2] {
        [Self::Agent(link.agent.clone()), Self::Grant(link.id.clone())]
    }

    pub(crate) fn is_in(&self, links: &[Link]) -> bool {
        links.iter().flat_map(Self::of).any(|spender| spender == *self)
    }
}

/// The first of the links that is cut off.
pub(crate) async fn find<'a>(
    db: &mut AnyConnection,
    owner: &Did,
    links: &'a [Link],
) -> Result<Option<&'a Link>, Error> {
    for link in links {
        let [agent, grant] = Spender::of(link);
        let query = "SELECT name FROM allowance_cut_offs WHERE owner = $1 AND name IN ($2, $3)";
        let query = sqlx::query(query).bind(owner.canonical());
        let found = query.bind(agent.name()?).bind(grant.name()?).fetch_optional(&mut *db).await;
        if found.db()?.is_some() {
            return Ok(Some(link));
        }
    }
    Ok(None)
}

/// The code of an order or a payment whose allowance is cut off.
pub(crate) const CUT_OFF: &str = "allowance_cut_off";

/// Why nothing may be spent under these grants: one is cut off, or its agent is stopped. A stop
/// counts whoever has given the allowance.
pub(crate) async fn halt(db: &mut AnyConnection, chain: &Chain) -> Result<Option<Halt>, Error> {
    if let Some(link) = find(db, &chain.owner, &chain.links).await? {
        let detail = format!("the owner has cut off {}, or its grant {}", link.agent, link.id);
        return Ok(Some(Halt { code: CUT_OFF, detail }));
    }
    for link in &chain.links {
        let member = roster::find(db, &link.agent).await?;
        if member.is_some_and(|member| member.standing == Standing::Stopped) {
            return Ok(Some(Halt::stopped(&link.agent)));
        }
    }
    Ok(None)
}

pub(crate) async fn add(
    db: &mut AnyConnection,
    owner: &Did,
    spender: &Spender,
    now: Timestamp,
) -> Result<(), Error> {
    let query = "INSERT INTO allowance_cut_offs (owner, name, cut_off_at) VALUES ($1, $2, $3)
                 ON CONFLICT DO NOTHING";
    let query = sqlx::query(query).bind(owner.canonical()).bind(spender.name()?);
    query.bind(now.unix().cast_signed()).execute(db).await.map(drop).db()
}

/// Returns whether the spender was cut off.
pub(crate) async fn remove(
    db: &mut AnyConnection,
    owner: &Did,
    spender: &Spender,
) -> Result<bool, Error> {
    let query = sqlx::query("DELETE FROM allowance_cut_offs WHERE owner = $1 AND name = $2");
    let query = query.bind(owner.canonical()).bind(spender.name()?);
    Ok(query.execute(db).await.db()?.rows_affected() == 1)
}
