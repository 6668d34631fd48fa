//! The one question that is asked before a DID's money moves on its word.

use ack_axum::Code;
use ack_axum::proto::Did;
use axum::http::StatusCode;
use serde_json::json;
use sqlx::AnyConnection;

use super::Standing;
use crate::database::rows;
use crate::error::QueryResult;
use crate::problem::Problem;
use crate::{Database, Error};

/// Why a DID may move no money.
pub(crate) struct Halt {
    pub(crate) code: &'static str,
    pub(crate) detail: String,
}

impl Halt {
    pub(crate) fn stopped(agent: &Did) -> Self {
        let detail = format!("{agent} is stopped until its owner resumes it");
        Self { code: "agent_stopped", detail }
    }

    pub(crate) fn revoked(agent: &Did) -> Self {
        let detail = format!("the controller credential of {agent} has been revoked");
        Self { code: Code::CredentialRevoked.as_str(), detail }
    }

    fn moved(holder: &Did) -> Self {
        let detail = format!("the account of {holder} has moved to another DID");
        Self { code: "account_moved", detail }
    }

    pub(crate) async fn of(db: &mut AnyConnection, holder: &Did) -> Result<Option<Self>, Error> {
        Ok(Self::of_each(db, &[holder]).await?.pop().flatten())
    }

    /// The answer for each of the holders, in their order.
    pub(crate) async fn of_each(
        db: &mut AnyConnection,
        holders: &[&Did],
    ) -> Result<Vec<Option<Self>>, Error> {
        let query = "SELECT agent, standing, 0 FROM agents WHERE agent IN (KEYS)
                     UNION ALL SELECT former, '', 1 FROM moved_accounts WHERE former IN (KEYS)";
        let keys = holders.iter().map(|holder| holder.canonical()).collect();
        let found: Vec<(String, String, i64)> = rows::select(db, query, keys).await.db()?;
        let halt = |holder: &&Did| {
            let row =
                |is_move| found.iter().find(|it| it.0 == holder.canonical() && it.2 == is_move);
            match row(0).map(|(_, standing, _)| Standing::named(standing)) {
                Some(Standing::Stopped) => Some(Self::stopped(holder)),
                Some(Standing::Revoked) => Some(Self::revoked(holder)),
                Some(Standing::Active) | None => row(1).map(|_| Self::moved(holder)),
            }
        };
        Ok(holders.iter().map(halt).collect())
    }

    pub(crate) async fn check(database: &Database, holder: &Did) -> Result<(), Problem> {
        let halt = Self::of(&mut *database.pool().reader().await.db()?, holder).await?;
        halt.map_or(Ok(()), |halt| Err(halt.into()))
    }
}

impl From<Halt> for Problem {
    fn from(Halt { code, detail }: Halt) -> Self {
        Self::new(StatusCode::FORBIDDEN, code, detail).with("charged", json!(false))
    }
}
