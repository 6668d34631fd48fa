//! The identity provider, the payment service and the receipt service, in one process.

use std::path::Path;

use ack_axum::grant::Owners;
use ack_axum::proto::{Algorithm, Did, PrivateKey};
use ack_axum::{Agent, Trust};
use ack_services::identity::{grant, request_credential};
use ack_services::payment::{Action, Allowances, Limits, Listing};
use ack_services::rail::Ledger;
use ack_services::{Database, IdentityProvider, PaymentService, ReceiptService};

use crate::{Result, Site, soon, step};

pub(crate) struct Provider {
    agent: Agent,
    pub(crate) ledger: Ledger,
    /// Whose allowances it honours.
    pub(crate) owners: Owners,
    payments: PaymentService,
}

impl Provider {
    pub(crate) async fn start(folder: &Path) -> Result<Self> {
        let site = Site::open(folder, None).await?;
        let (agent, database) = (&site.agent, Database::sqlite(folder.join("ack.db")).await?);
        let ledger = Ledger::open(&database).await?;
        let identity = IdentityProvider::open(agent, &database).await?;
        let receipts = ReceiptService::open(agent, &database).await?;
        let owners = Owners::new();
        let payments = PaymentService::builder(agent, &database, Trust::issuers([agent.did()])?)
            .rail(ledger.clone())
            .receipts(&receipts)
            .allowances(Allowances::new(&owners))
            .compliance(Limits::default().hold_above("20 USD".parse()?))
            .build()
            .await?;
        let (agent, _) =
            site.serve(identity.router().merge(receipts.router()).merge(payments.router()));
        println!("  {} issues credentials, pays, and issues receipts", agent.did());
        Ok(Self { agent, ledger, owners, payments })
    }

    pub(crate) fn did(&self) -> &Did {
        self.agent.did()
    }

    /// Agents whose owner this provider vouches for.
    pub(crate) fn trust(&self) -> Result<Trust> {
        Ok(Trust::issuers([self.did()])?)
    }

    /// The owner signs its consent, and the agent, whose site is up, trades it for a credential.
    pub(crate) async fn enrol(&self, name: &str, owner: &Agent, agent: &Agent) -> Result {
        let consent = grant(owner, agent.did(), self.did()).await?;
        agent.set_credential(request_credential(agent, self.did(), &consent).await?)?;
        println!("  {} is the {name}, and has its owner's credential", agent.did());
        Ok(())
    }

    /// What an operator does on the page at `/operator`.
    pub(crate) async fn approves_what_is_held(&self) -> Result {
        let held = async || Ok(self.payments.payments(Listing::Held, None, 1).await?.pop());
        let payment = soon("a held payment", held).await?;
        let (amount, reason) = (payment.transfer().amount(), payment.reason().unwrap_or_default());
        println!("  The payment service holds {amount}, as it is {reason}; the operator approves");
        self.payments.decide(payment.id(), Action::Approve, "operator", "a known customer").await?;
        Ok(())
    }

    pub(crate) async fn has_balances(&self, expected: [(&Did, &str); 3]) -> Result {
        self.ledger.audit().await?;
        for (owner, balance) in expected {
            step(
                self.ledger.balances(owner).await? == [balance.parse()?],
                format!("{owner} has {balance}"),
            )?;
        }
        Ok(())
    }
}

/// An owner has a key, and needs no site.
pub(crate) fn new_owner() -> Result<Agent> {
    Ok(Agent::builder(PrivateKey::generate(Algorithm::EdDsa)?).build()?)
}
