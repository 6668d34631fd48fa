//! An agent's controller credentials, among all that the register holds.

use ack_axum::proto::{Did, Timestamp, Token};
use sqlx::AnyConnection;

use super::Member;
use crate::Error;
use crate::digest::digest;
use crate::error::QueryResult;

pub(crate) struct Issued {
    pub(crate) id: String,
    pub(crate) agent: Did,
    pub(crate) basis: String,
    pub(crate) token: Option<Token>,
    pub(crate) is_revoked: bool,
}

impl Issued {
    /// Whether the owner's latest consent gave it, at once or through renewals.
    pub(crate) fn stems_from_consent_of(&self, member: &Member) -> bool {
        member.enrolled_with.as_ref() == Some(&self.id)
            || self.basis.starts_with(&renewal_basis(member, ""))
    }
}

/// What the register knows all of an agent's credentials by.
pub(crate) fn terms(agent: &Did) -> String {
    digest(&[agent.canonical()])
}

/// What backs the one renewal of the credential `id`.
pub(crate) fn renewal_basis(member: &Member, id: &str) -> String {
    format!("renewal {} {id}", member.enrolled_with.as_deref().unwrap_or_default())
}

/// By its bare UUID.
pub(crate) async fn find(db: &mut AnyConnection, id: &str) -> Result<Option<Issued>, Error> {
    let query = "SELECT keepers, basis, token, revoked_at FROM issued
                 WHERE id = $1 AND kind = 'credentials'";
    let row: Option<(String, String, Option<String>, Option<i64>)> =
        sqlx::query_as(query).bind(id).fetch_optional(db).await.db()?;
    let Some((keepers, basis, token, revoked_at)) = row else { return Ok(None) };
    Ok(Some(Issued {
        id: id.to_owned(),
        agent: keepers.split(' ').next().unwrap_or_default().parse()?,
        token: token.map(Token::new),
        is_revoked: revoked_at.is_some(),
        basis,
    }))
}

/// The agent's latest credential, unless that is revoked.
pub(crate) async fn current(
    db: &mut AnyConnection,
    member: &Member,
) -> Result<Option<Issued>, Error> {
    let Some(id) = &member.credential else { return Ok(None) };
    Ok(find(db, id).await?.filter(|issued| !issued.is_revoked))
}

/// False for an agent that has never had one here.
pub(crate) async fn are_all_revoked(db: &mut AnyConnection, agent: &Did) -> Result<bool, Error> {
    let query =
        "SELECT COUNT(*), COUNT(revoked_at) FROM issued WHERE kind = 'credentials' AND terms = $1";
    let (all, revoked): (i64, i64) =
        sqlx::query_as(query).bind(terms(agent)).fetch_one(db).await.db()?;
    Ok(all > 0 && revoked == all)
}

pub(crate) async fn revoke_all(
    db: &mut AnyConnection,
    agent: &Did,
    except: Option<&str>,
    now: Timestamp,
) -> Result<(), Error> {
    let query = "UPDATE issued SET revoked_at = $1
                 WHERE kind = 'credentials' AND terms = $2 AND revoked_at IS NULL AND id <> $3";
    let query = sqlx::query(query).bind(now.unix().cast_signed()).bind(terms(agent));
    query.bind(except.unwrap_or_default()).execute(db).await.map(drop).db()
}
