//! The grants under which a payment was ordered, and what they say of that one payment.

use ack_axum::grant::{self, Allowance, VerifiedGrant};
use ack_axum::proto::{Did, Money};
use serde::{Deserialize, Serialize};

use crate::digest::digest;
use crate::money::{Sum, tidy};
use crate::problem::Problem;
use crate::rail::{Rail, Transfer};

/// A total has as many decimals as its finest payment. With more, one agent could make the totals
/// of its owner overflow, and then no payment could be added to them or taken out.
const MAX_DECIMALS: u8 = 36;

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
        let links: Vec<_> = grant.links().iter().map(Link::read).collect::<Result<_, _>>()?;
        // Or the holder of a grant for any server, or of the scope `*`, could write its own limit.
        if links.first().is_none_or(|root| root.max_total.is_none()) {
            return Err(unenforceable(
                "the owner's grant has no `maxTotal`, so it is no allowance",
            ));
        }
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
        if tidy(charge.clone()).decimals() > MAX_DECIMALS {
            return Err(unenforceable(format!("an allowance counts to {MAX_DECIMALS} decimals")));
        }
        if rail.adds_fees() && !allows_uncounted_fees {
            return Err(unenforceable(format!(
                "the rail {} takes fees from the owner that the allowance cannot count",
                rail.name()
            )));
        }
        for link in &self.links {
            let agent = &link.agent;
            if let Some(limit) = link.limits().find(|limit| limit.currency() != charge.currency()) {
                return Err(unenforceable(format!(
                    "the allowance of {agent} counts in {}, and the charge would be {charge}",
                    limit.currency()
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Under another key, what a grant has spent would start again at zero.
    #[test]
    fn a_stored_chain_keeps_the_keys_of_its_totals() {
        let stored = r#"{"owner": "did:web:owner.example", "links": [
            {"id": "a", "agent": "did:web:agent.example", "expires_at": 30, "max_payment": null,
             "max_total": {"amount": "500", "decimals": 2, "currency": "USD"}},
            {"id": "b", "agent": "did:web:agent.example", "expires_at": 30, "max_payment": null,
             "max_total": {"amount": "500", "decimals": 2, "currency": "USD"}},
            {"id": "c", "agent": "did:web:worker.example", "expires_at": 20, "max_payment": null,
             "max_total": {"amount": "100", "decimals": 2, "currency": "USD"}}
        ]}"#;
        let chain: Chain = serde_json::from_str(stored).unwrap();
        assert_eq!(
            chain.counted().into_iter().map(|(key, ..)| key).collect::<Vec<_>>(),
            [
                "6af46a81ca9a82012fddd083fd408182ab98bfccddcb4f4783c80fd2f49d97b4",
                "85ee11f9513dd1c0f21962f9508300e8d102be313a14cf2768a8e71d3ca33bc0",
            ]
        );
        assert!(chain.expires_at() == 20 && !chain.counts_in("EUR"));
    }
}
