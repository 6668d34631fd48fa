//! The one decision about a transfer that all instances follow.
//!
//! A refusal is recorded too. Otherwise one instance could report "not charged" while a slower
//! one, which finds the account topped up, charges.

use sqlx::AnyConnection;

use super::Outcome;
use crate::database::rows::{self, Value};
use crate::error::QueryResult;
use crate::{Database, Error, ErrorKind};

const INTO: &str = "rail_decisions (transfer, refused, detail)";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Decision {
    /// The transfer goes ahead, as this note of the rail's says.
    Go(String),
    /// It does not, for lack of money.
    Short,
    /// It does not, for this reason.
    Refuse(String),
}

/// Why a transfer that has paid, as `what`, cannot be written off.
pub(super) fn has_charged(what: &str) -> Error {
    let detail = format!("{what} has charged the payer; retry the payment instead");
    Error::new(ErrorKind::Conflict, detail)
}

impl Decision {
    pub(super) fn expired() -> Self {
        Self::Refuse("the quote expired".into())
    }

    pub(super) fn written_off() -> Self {
        Self::Refuse("the network did not take the payment".into())
    }

    pub(super) async fn read(db: &mut AnyConnection, id: &str) -> Result<Option<Self>, Error> {
        let row: Option<(i64, String)> =
            sqlx::query_as("SELECT refused, detail FROM rail_decisions WHERE transfer = $1")
                .bind(id)
                .fetch_optional(db)
                .await
                .db()?;
        Ok(row.map(|(refused, detail)| match refused {
            0 => Self::Go(detail),
            1 => Self::Short,
            _ => Self::Refuse(detail),
        }))
    }

    fn row(self, id: &str) -> [Value; 3] {
        let (refused, detail) = match self {
            Self::Go(note) => (0, note),
            Self::Short => (1, String::new()),
            Self::Refuse(reason) => (2, reason),
        };
        [id.into(), refused.into(), detail.into()]
    }

    /// Records the decisions of transfers that have none. It fails if one has.
    pub(super) async fn add_all(
        db: &mut AnyConnection,
        decisions: Vec<(&str, Self)>,
    ) -> Result<(), Error> {
        let all = decisions.into_iter().map(|(id, decision)| decision.row(id)).collect();
        rows::insert(db, INTO, all, "").await.db()
    }

    /// Records this decision unless there is one, and returns the one that stands.
    pub(super) async fn propose(self, db: &mut AnyConnection, id: &str) -> Result<Self, Error> {
        rows::insert(db, INTO, vec![self.row(id)], "ON CONFLICT DO NOTHING").await.db()?;
        Self::read(db, id).await?.ok_or_else(|| Error::unavailable("a rail's record is missing"))
    }

    /// [`propose`](Self::propose), outside any other transaction.
    #[cfg_attr(not(any(feature = "evm", feature = "stripe")), allow(dead_code))]
    pub(super) async fn propose_alone(self, database: &Database, id: &str) -> Result<Self, Error> {
        let mut transaction = database.pool().begin().await.db()?;
        let decision = self.propose(&mut transaction, id).await?;
        transaction.commit().await.db().map(|()| decision)
    }

    /// The rail's note, or how the transfer ended.
    pub(super) fn note(self) -> Result<String, Outcome> {
        match self {
            Self::Go(note) => Ok(note),
            Self::Short => Err(Outcome::InsufficientFunds),
            Self::Refuse(reason) => Err(Outcome::Declined(reason)),
        }
    }
}
