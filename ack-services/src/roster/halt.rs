//! The one question that is asked before a DID's money moves on its word.

use ack_axum::Code;
use ack_axum::proto::Did;
use axum::http::StatusCode;
use serde_json::json;
use sqlx::AnyConnection;

use super::{Standing, moves};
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

    pub(crate) async fn of(db: &mut AnyConnection, holder: &Did) -> Result<Option<Self>, Error> {
        Ok(match super::find(db, holder).await?.map(|member| member.standing) {
            Some(Standing::Stopped) => Some(Self::stopped(holder)),
            Some(Standing::Revoked) => Some(Self::revoked(holder)),
            Some(Standing::Active) | None => {
                let detail = format!("the account of {holder} has moved to another DID");
                let moved = moves::find(db, holder.canonical()).await?;
                moved.map(|_| Self { code: "account_moved", detail })
            }
        })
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
