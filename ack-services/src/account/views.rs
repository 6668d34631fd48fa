//! What an owner is told of its agents.

use std::fmt;

use ack_axum::proto::{Did, Money};
use serde::{Deserialize, Serialize};

use crate::money::Sum;
use crate::roster::Standing;

/// An agent, as its owner sees it. It prints as one line.
///
/// [`Account`](super::Account) has an example.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OwnedAgent {
    pub(super) did: Did,
    pub(super) name: Option<String>,
    pub(super) owner: Did,
    pub(super) standing: Standing,
    pub(super) credential_expires_at: Option<String>,
    pub(super) balances: Vec<Sum>,
}

impl OwnedAgent {
    /// The agent's DID.
    pub fn did(&self) -> &Did {
        &self.did
    }

    /// The owner's name for it.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Whose it is.
    pub fn owner(&self) -> &Did {
        &self.owner
    }

    /// Whether it may spend.
    pub fn standing(&self) -> Standing {
        self.standing
    }

    /// What its own account on the ledger has.
    pub fn balances(&self) -> impl Iterator<Item = &Money> {
        self.balances.iter().map(|sum| &sum.0)
    }
}

impl fmt::Display for OwnedAgent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:16}  {:7}  {}", self.name().unwrap_or("-"), self.standing.name(), self.did)?;
        self.balances().try_for_each(|balance| write!(f, "  {balance}"))?;
        self.credential_expires_at.iter().try_for_each(|end| write!(f, "  credential until {end}"))
    }
}

/// What stopping an agent has found.
///
/// [`Account`](super::Account) has an example.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stopped {
    pub(super) did: Did,
    pub(super) denied: Vec<String>,
    pub(super) charging: Vec<String>,
}

impl Stopped {
    /// The ids of the payments that were open, and now never will be charged.
    pub fn denied(&self) -> &[String] {
        &self.denied
    }

    /// The ids of those that a rail had been given already. They are charged, or may yet be.
    pub fn charging(&self) -> &[String] {
        &self.charging
    }
}
