//! A balance's totals and its latest changes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::sum::{Sum, currency};
use crate::proto::grant::GrantName;
use crate::proto::{Did, Money, Timestamp};

/// One caller's balance with a seller: its totals since the first top-up, and its latest changes.
/// Top-ups equal charges plus refunds plus the balance, exactly.
///
/// ```
/// # use ack_tower::proto::Statement;
/// fn print(statement: &Statement) {
///     println!("{} left of {}", statement.balance(), statement.topped_up());
///     for line in statement.lines() {
///         println!("{} {:?} {}", line.at(), line.kind(), statement.amount_of(line));
///     }
/// }
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Statement {
    pub(crate) caller: Did,
    pub(crate) name: String,
    #[serde(rename = "currency", with = "currency")]
    pub(crate) zero: Money,
    pub(crate) balance: Sum,
    pub(crate) reserved: Sum,
    pub(crate) topped_up: Sum,
    pub(crate) charged: Sum,
    pub(crate) refunded: Sum,
    pub(crate) lines: Vec<StatementLine>,
}

/// One change of a balance. [`Statement`] has an example.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StatementLine {
    pub(crate) n: u64,
    pub(crate) id: String,
    pub(crate) kind: LineKind,
    pub(crate) at: u64,
    pub(crate) amount: Sum,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) route: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) owner: Option<Did>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) grant: Option<GrantName>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) units: BTreeMap<String, u64>,
}

/// What changed a balance. [`Statement`] has an example.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LineKind {
    /// A payment was added.
    TopUp,
    /// A call was paid for.
    Charge,
    /// A charge was taken back, because its answer could not be sent.
    GiveBack,
    /// The seller took money off the balance to return it.
    Refund,
    /// A kind that a later release has added.
    #[serde(other)]
    Other,
}

impl Statement {
    /// Whose balance it is.
    pub fn caller(&self) -> &Did {
        &self.caller
    }

    /// The balance's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The caller's money, with what is [`reserved`](Self::reserved).
    pub fn balance(&self) -> Money {
        self.balance.as_money(&self.zero)
    }

    /// What calls that are still running hold of the balance.
    pub fn reserved(&self) -> Money {
        self.reserved.as_money(&self.zero)
    }

    /// What is free for another call, or for a refund.
    pub fn available(&self) -> Money {
        self.balance.saturating_sub(self.reserved).as_money(&self.zero)
    }

    /// All top-ups together.
    pub fn topped_up(&self) -> Money {
        self.topped_up.as_money(&self.zero)
    }

    /// All charges together, less those that were given back.
    pub fn charged(&self) -> Money {
        self.charged.as_money(&self.zero)
    }

    /// All refunds together.
    pub fn refunded(&self) -> Money {
        self.refunded.as_money(&self.zero)
    }

    /// The latest changes, newest first.
    pub fn lines(&self) -> &[StatementLine] {
        &self.lines
    }

    /// The amount of one of its lines.
    pub fn amount_of(&self, line: &StatementLine) -> Money {
        line.amount.as_money(&self.zero)
    }
}

impl StatementLine {
    /// Counts the balance's changes, from 1.
    pub fn number(&self) -> u64 {
        self.n
    }

    /// Names the payment, call or refund.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What happened.
    pub fn kind(&self) -> LineKind {
        self.kind
    }

    /// When it happened.
    pub fn at(&self) -> Timestamp {
        Timestamp::from_unix(self.at)
    }

    /// The method and path of a call.
    pub fn route(&self) -> Option<&str> {
        self.route.as_deref()
    }

    /// What a call used of each unit.
    pub fn units(&self) -> impl Iterator<Item = (&str, u64)> {
        self.units.iter().map(|(unit, count)| (unit.as_str(), *count))
    }
}
