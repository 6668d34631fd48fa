//! `ack ledger`.

use std::path::PathBuf;

use ack_axum::proto::{Did, Money};
use clap::{Args, Subcommand};
use serde_json::json;

use crate::failure::Failure;
use crate::output::{self, Output};
use crate::party;
use crate::serve::Config;

/// Read and fund the prepaid balances of a payment service that you run
#[derive(Args)]
#[command(after_help = "\
Examples:
  ack ledger deposit did:web:agent.example.com \"20 USD\" --reference wire-0042
  ack ledger balance did:web:agent.example.com --config /etc/ack/ack.toml")]
pub(crate) struct Ledger {
    /// The file that the service runs from
    #[arg(long, global = true, value_name = "FILE", default_value = "ack.toml")]
    config: PathBuf,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Print what a DID has
    Balance {
        /// Whose account
        #[arg(value_parser = party::did)]
        did: Did,
    },
    /// Credit money that has arrived
    Deposit(Movement),
    /// Debit money that is paid out
    Withdraw(Movement),
}

#[derive(Args)]
struct Movement {
    /// Whose account
    #[arg(value_parser = party::did)]
    did: Did,
    /// Such as "20 USD"
    #[arg(value_parser = Money::from_input)]
    amount: Money,
    /// Your name for this movement. Repeating it moves nothing
    #[arg(long)]
    reference: String,
}

impl Ledger {
    pub(crate) async fn run(self, out: Output) -> Result<(), Failure> {
        let database = Config::load(&self.config)?.database().await?;
        let ledger = ack_services::rail::Ledger::open(&database).await?;
        let did = match self.action {
            Action::Balance { did } => did,
            Action::Deposit(Movement { did, amount, reference }) => {
                ledger.deposit(&reference, &did, &amount).await.map(|()| did)?
            }
            Action::Withdraw(Movement { did, amount, reference }) => {
                ledger.withdraw(&reference, &did, &amount).await.map(|()| did)?
            }
        };
        let balances = ledger.balances(&did).await?;
        if balances.is_empty() {
            output::note(format_args!("{did} has no account"));
        }
        let sums: Vec<_> = balances.iter().map(output::money).collect();
        out.result(&json!({"did": did, "balances": sums}), balances.iter().map(Money::to_string))
    }
}
