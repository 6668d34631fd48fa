//! A holder's wish to be paid out, as it is stored and shown.

use std::fmt;

use ack_axum::proto::{Did, Money};
use serde::{Deserialize, Serialize};

use crate::money::Sum;

/// Money that a holder has asked for. It leaves the balance at once, and waits for an operator.
///
/// [`Account`](crate::account::Account) has an example.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Payout {
    pub(super) id: String,
    pub(super) state: PayoutState,
    pub(super) holder: Did,
    pub(super) asked_by: Did,
    pub(super) asked_at: String,
    pub(super) amount: Sum,
    pub(super) to: String,
    pub(super) reference: String,
    pub(super) decided_at: Option<String>,
    /// The bank's reference, the reason for declining, or why one that waits must not be sent.
    pub(super) note: Option<String>,
}

/// How a [`Payout`] stands.
///
/// [`Account`](crate::account::Account) has an example.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PayoutState {
    /// It waits for an operator.
    Waiting,
    /// An operator has sent the money.
    Paid,
    /// The money is back in the account.
    Declined,
}

impl PayoutState {
    pub(super) fn name(self) -> String {
        format!("{self:?}").to_ascii_lowercase()
    }
}

impl Payout {
    /// The service's name for it.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether it still waits, was sent, or was declined.
    pub fn state(&self) -> PayoutState {
        self.state
    }

    /// Whose money it is.
    pub fn holder(&self) -> &Did {
        &self.holder
    }

    /// How much it is.
    pub fn amount(&self) -> &Money {
        &self.amount.0
    }

    /// Where the money is to go, in the words of whoever asked.
    pub fn to(&self) -> &str {
        &self.to
    }
}

impl fmt::Display for Payout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, holder, asked_by, asked_at, amount: Sum(amount), to, reference, .. } = self;
        let state = self.state.name();
        write!(f, "{id}  {state:8} {amount:>14}  {asked_at}  {holder}  {reference:?} to {to:?}")?;
        if asked_by != holder {
            write!(f, "  asked by its owner {asked_by}")?;
        }
        self.note.iter().try_for_each(|note| write!(f, "  ({note})"))
    }
}
