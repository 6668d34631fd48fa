//! Ending the payments of one who is cut off. Each is one transaction under the payer's lock, so
//! no order and no approval can come between.

use ack_axum::proto::{Did, Timestamp};
use sqlx::AnyConnection;

use super::allowance::cut_offs::{self, Spender};
use super::record::{Failure, Record};
use super::step::Step;
use super::table::{Table, change_in};
use super::terms::Term;
use crate::Error;
use crate::error::QueryResult;
use crate::roster::halt::Halt;

impl Table {
    /// Refuses a spender the owner's money. Returns the ids of the payments that were waiting.
    pub(crate) async fn cut_off(
        &self,
        owner: &Did,
        spender: &Spender,
        now: Timestamp,
    ) -> Result<Vec<String>, Error> {
        let mut transaction = self.lock(owner).await?;
        cut_offs::add(&mut transaction, owner, spender, now).await?;
        let waiting =
            "SELECT id FROM payments WHERE allowed_by = $1 AND step IN ('screening', 'held')";
        let waiting = sqlx::query_scalar::<_, String>(waiting).bind(owner.canonical());
        let mut denied = Vec::new();
        for id in waiting.fetch_all(&mut *transaction).await.db()? {
            let deny = |record: &mut Record| {
                if !record.allowance.as_ref().is_some_and(|chain| spender.is_in(&chain.links)) {
                    return Ok::<_, Error>(None);
                }
                let detail = "the owner has cut off the allowance".into();
                record.deny(
                    now,
                    owner.as_str(),
                    Failure { code: cut_offs::CUT_OFF.into(), detail },
                );
                Ok(Some(now))
            };
            if change_in(&mut transaction, &id, deny).await?.step == Step::Denied {
                denied.push(id);
            }
        }
        transaction.commit().await.db()?;
        tracing::info!(%owner, ?spender, denied = denied.len(), "cut off");
        Ok(denied)
    }

    /// Takes a cut-off back. Returns whether there was one.
    pub(crate) async fn restore(&self, owner: &Did, spender: &Spender) -> Result<bool, Error> {
        let mut transaction = self.lock(owner).await?;
        let restored = cut_offs::remove(&mut transaction, owner, spender).await?;
        transaction.commit().await.db()?;
        tracing::info!(%owner, ?spender, restored, "restore asked");
        Ok(restored)
    }
}

/// For a caller who has stopped `agent` and still holds its lock. Denies what waits to be charged to
/// the agent's own account, and marks what is being charged. Returns the ids of both.
pub(crate) async fn end_payments_of(
    db: &mut AnyConnection,
    agent: &Did,
    by: &str,
    now: Timestamp,
) -> Result<(Vec<String>, Vec<String>), Error> {
    let open = "SELECT id FROM payments WHERE number IN
                (SELECT number FROM payment_index WHERE term = $1 AND state IN ('pending', 'held'))";
    let open = sqlx::query_scalar::<_, String>(open).bind(Term::text(agent.as_str()).0);
    let (mut denied, mut charging) = (Vec::new(), Vec::new());
    for id in open.fetch_all(&mut *db).await.db()? {
        let end = |record: &mut Record| {
            match record.step {
                _ if record.transfer.payer() != agent => return Ok::<_, Error>(None),
                Step::Screening | Step::Held => {
                    record.deny(now, by, Halt::stopped(agent).into());
                    denied.push(id.clone());
                }
                Step::Charging => {
                    record.progress.is_cut_off = true;
                    charging.push(id.clone());
                }
                _ => return Ok(None),
            }
            Ok(Some(now))
        };
        change_in(db, &id, end).await?;
    }
    Ok((denied, charging))
}
