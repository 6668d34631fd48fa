//! What a restore leaves in the register.
//!
//! Each one adds a row of the kind `restore`, with a number far past those that it knows. Numbers
//! go on from there, so the gap belongs to what was issued and forgotten. If that row is revoked,
//! so is every credential with a lower number.

use ack_axum::proto::{Did, Token};
use sqlx::AnyConnection;
use uuid::Uuid;

use super::{LIST_SIZE, Register, SCHEMA};
use crate::error::QueryResult;
use crate::{Database, Error};

/// The new numbers come from the clock, so that two restores of one backup differ too. This many
/// are left for each millisecond, and the number of a list fits 32 bits until the year 2109.
const PER_MILLISECOND: i64 = 128;

pub(crate) async fn last(db: &mut AnyConnection) -> Result<i64, Error> {
    let last = sqlx::query_scalar("SELECT number FROM issued ORDER BY number DESC LIMIT 1");
    Ok(last.fetch_optional(db).await.db()?.unwrap_or(0))
}

pub(crate) async fn mark(
    database: &Database,
    milliseconds: i64,
    revokes: bool,
) -> Result<(), Error> {
    database.migrate(&SCHEMA).await?;
    let mut transaction = database.lock("restore").await?;
    let number = (milliseconds * PER_MILLISECOND).max(last(&mut transaction).await? + 1);
    let revoked_at = revokes.then_some(milliseconds / 1000);
    let query = sqlx::query(
        "INSERT INTO issued (number, id, kind, basis, terms, keepers, revoked_at)
         VALUES ($1, $2, 'restore', $2, '', '', $3)",
    );
    let query = query.bind(number).bind(Uuid::new_v4().to_string()).bind(revoked_at);
    query.execute(&mut *transaction).await.db()?;
    if revokes {
        let query =
            "UPDATE issued SET revoked_at = $1 WHERE kind = 'credentials' AND revoked_at IS NULL";
        sqlx::query(query).bind(revoked_at).execute(&mut *transaction).await.db()?;
    }
    database.sql().count_on(&mut transaction, "issued", "number").await?;
    transaction.commit().await.db()
}

impl Register {
    /// The number below which a restore has revoked everything of this kind.
    pub(super) async fn revoked_below(&self) -> Result<i64, Error> {
        if self.kind != "credentials" {
            return Ok(0);
        }
        let query = sqlx::query_scalar(
            "SELECT number FROM issued WHERE kind = 'restore' AND revoked_at IS NOT NULL
             ORDER BY number DESC LIMIT 1",
        );
        Ok(query.fetch_optional(self.database.pool()).await.db()?.unwrap_or(0))
    }

    /// Enters as revoked a token of ours whose place is in the gap that a restore left. Its
    /// signature is the caller's to check.
    pub(crate) async fn revoke_forgotten(
        &self,
        token: &Token,
        terms: &str,
        keepers: &[&Did],
    ) -> Result<(), Error> {
        let (id, number) = self.place_of(token).ok_or_else(|| self.not_found())?;
        let keepers: Vec<_> = keepers.iter().map(|did| did.canonical()).collect();
        let query = sqlx::query(
            "INSERT INTO issued (number, id, kind, basis, terms, keepers, revoked_at)
             SELECT $1, $2, $3, $2, $4, $5, $6
             WHERE EXISTS (SELECT 1 FROM issued WHERE kind = 'restore' AND number > $1)
             ON CONFLICT DO NOTHING",
        );
        let query =
            query.bind(number).bind(&id).bind(self.kind).bind(terms).bind(keepers.join(" "));
        query
            .bind(self.agent.now().unix().cast_signed())
            .execute(self.database.pool())
            .await
            .db()?;
        // A receipt that the register knows is revoked by its refund.
        self.get(&id).await?.is_revoked.then_some(()).ok_or_else(|| self.not_found())
    }

    fn place_of(&self, token: &Token) -> Option<(String, i64)> {
        let claims = token.unverified_claims().ok()?;
        let (id, status) =
            (Uuid::try_parse(claims["jti"].as_str()?).ok()?, &claims["vc"]["credentialStatus"]);
        let url = status["statusListCredential"].as_str()?;
        let list: u32 = url.rsplit('/').next()?.parse().ok()?;
        let index: i64 = status["statusListIndex"].as_str()?.parse().ok()?;
        (url == self.list_url(list.into()) && (0..LIST_SIZE).contains(&index))
            .then(|| (id.to_string(), i64::from(list) * LIST_SIZE + index))
    }
}
