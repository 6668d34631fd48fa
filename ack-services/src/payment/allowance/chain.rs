//! The grants under which a payment was ordered, and what they say of that one payment.

use ack_axum::grant::{self, Allowance, VerifiedGrant};
use ack_axum::proto::{Did, Money};
use serde::{Deserialize, Serialize};

use crate::digest::digest;
use crate::money::Sum;
use crate::problem::Problem;
use crate::rail::{Rail, Transfer};

/// The owner's grant first, and last the one of the agent that ordered. Stored with the payment.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Chain {
    pub(crate) owner: Did,
    pub(crate) links: Vec<Link>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Link {
    pub(crate) id: String,
    pub(crate) agent: Did,
    pub(crate) expires_at: u64,
    pub(crate) max_payment: Option<Sum>,
    pub(crate) max_total: Option<Sum>,
    /// Only needed while the order is judged.
    #[serde(skip)]
    payees: Option<Vec<Did>>,
}

fn unenforceable(detail: impl std::fmt::Display) -> Problem {
    Problem::refused("allowance_unenforceable", detail)
}

/// Whether the payee is the did:pkh of a recipient that is given as a bare address.
fn is_account(payee: &Did, transfer: &Transfer) -> bool {
    let account = |chain| format!("did:pkh:{chain}:{}", transfer.recipient()).parse::<Did>().ok();
    transfer.network().and_then(account).as_ref() == Some(payee)
}

impl Link {
    fn read(link: &grant::Link) -> Result<Self, Problem> {
        let id = link.id();
        if id.contains(char::is_control) {
            return Err(unenforceable("a grant's id holds a control character"));
        }
        let limits = Allowance::of(link).map_err(unenforceable)?;
        Ok(Self {
            id: id.to_owned(),
            agent: link.subject().clone(),
            expires_at: link.expires_at().unix(),
            max_payment: limits.max_payment.map(Sum),
            max_total: limits.max_total.map(Sum),
            payees: limits.payees,
        })
    }

    fn limits(&self) -> impl Iterator<Item = &Money> {
        self.max_payment.iter().chain(&self.max_total).map(|limit| &limit.0)
    }
}

impl Chain {
    pub(crate) fn read(grant: &VerifiedGrant) -> Result<Self, Problem> {
        let links = grant.links().iter().map(Link::read).collect::<Result<_, _>>()?;
        Ok(Self { owner: grant.owner().clone(), links })
    }

    /// Who ordered the payment.
    pub(crate) fn agent(&self) -> &Did {
        self.links.last().map_or(&self.owner, |link| &link.agent)
    }

    /// Each link that has a total of its own, with the total's key and the links down to it.
    ///
    /// An agent that may delegate pays under a grant to itself. With the same limit in all, the
    /// parent's total binds that one too.
    pub(crate) fn counted(&self) -> Vec<(String, &Link, &[Link])> {
        let (mut key, mut counted) = (self.owner.canonical().to_owned(), Vec::new());
        for (n, link) in self.links.iter().enumerate() {
            let repeats =
                |parent: &Link| parent.agent == link.agent && parent.max_total == link.max_total;
            if !self.links[..n].last().is_some_and(repeats) {
                // Not a hash of the token: an ECDSA signature has two spellings.
                key = digest(&[&key, &link.id, link.agent.canonical()]);
                counted.push((key.clone(), link, &self.links[..=n]));
            }
        }
        counted
    }

    /// The last time at which charging may begin.
    pub(crate) fn expires_at(&self) -> u64 {
        self.counted().iter().map(|(_, link, _)| link.expires_at).min().unwrap_or(0)
    }

    /// Whether every limit is in this currency.
    pub(crate) fn counts_in(&self, currency: &str) -> bool {
        self.links.iter().flat_map(Link::limits).all(|limit| limit.currency() == currency)
    }

    /// Checks all but the totals.
    pub(crate) fn check(
        &self,
        rail: &dyn Rail,
        transfer: &Transfer,
        allows_uncounted_fees: bool,
    ) -> Result<(), Problem> {
        let (charge, recipient) = (transfer.charge(), transfer.recipient());
        for link in &self.links {
            let agent = &link.agent;
            if let Some(limit) = link.limits().find(|limit| limit.currency() != charge.currency()) {
                return Err(unenforceable(format!(
                    "the allowance of {agent} counts in {}, and the charge would be {charge}",
                    limit.currency()
                )));
            }
            if link.limits().next().is_some() && rail.adds_fees() && !allows_uncounted_fees {
                return Err(unenforceable(format!(
                    "the rail {} takes fees from the owner that the allowance cannot count",
                    rail.name()
                )));
            }
            let is_paid = |payee| rail.is_recipient(payee, transfer) || is_account(payee, transfer);
            if link.payees.as_ref().is_some_and(|payees| !payees.iter().any(is_paid)) {
                let detail = format!("{recipient} is not among the payees that {agent} may pay");
                return Err(Problem::refused("payee_not_allowed", detail));
            }
            if let Some(Sum(most)) = link.max_payment.as_ref().filter(|most| *charge > most.0) {
                let detail = format!("{agent} may pay {most} at once, and this is {charge}");
                return Err(Problem::refused("allowance_exceeded", detail));
            }
        }
        Ok(())
    }
}
