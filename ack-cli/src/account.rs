//! `ack account`.

use ack_axum::proto::Money;
use ack_services::account::PayoutState;
use clap::{Args, Subcommand};
use serde_json::json;

use crate::agents::{self, Caller};
use crate::amount;
use crate::credential::of_provider;
use crate::failure::{Exit, Failure};
use crate::ledger::{self, Period};
use crate::output::Output;

/// Read your balance and statement at a payment service, and ask for a payout
#[derive(Args)]
#[command(after_help = "\
Examples:
  ack account --service https://pay.example.com
  ack account statement --from 2027-01 --to 2027-01
  ack account payout \"25.00 USD\" --to \"our account at the bank\" --reference january")]
pub(crate) struct Account {
    #[command(flatten)]
    caller: Caller,
    /// In place of yours, the account of an agent that you own, by its DID or name
    #[arg(long, global = true, value_name = "AGENT")]
    of: Option<String>,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Print what the account has. This is the default
    Balance,
    /// List what went in and out, between the balances at the start and at the end
    Statement(Period),
    /// Set money aside for the service's host to send
    Payout {
        /// Such as "20 USD"
        #[arg(value_parser = amount::as_printed)]
        amount: Money,
        /// Tell the host where to send it, such as an IBAN
        #[arg(long, value_name = "TEXT")]
        to: String,
        /// Your name for this payout. Repeating it shows how the payout stands
        #[arg(long)]
        reference: String,
    },
    /// List the account's payouts, oldest first
    Payouts,
}

impl Account {
    pub(crate) async fn run(self, out: Output) -> Result<(), Failure> {
        let mut account = self.caller.account()?;
        if let Some(agent) = &self.of {
            let all = async { account.agents().await.map_err(of_provider) };
            let agent = agents::named(agent, all).await?;
            account = account.of(&agent);
        }
        match self.action.unwrap_or(Action::Balance) {
            Action::Balance => {
                let balances = account.balances().await.map_err(of_provider)?;
                ledger::print_balances(out, account.holder(), &balances)
            }
            Action::Statement(period) => {
                let (from, to) = period.bounds();
                let statement = account.statement(from, to).await.map_err(of_provider)?;
                out.result(&json!(statement), statement.to_string().lines())
            }
            Action::Payout { amount, to, reference } => {
                let payout = account.ask_payout(&reference, &amount, &to).await;
                let payout = payout.map_err(of_provider)?;
                if payout.state() == PayoutState::Declined {
                    let why = format!("the payout of this reference was declined: {payout}");
                    return Err(Failure::new(Exit::Refused, why).with_findings(json!(payout)));
                }
                out.result(&json!(payout), [payout.to_string()])
            }
            Action::Payouts => {
                ledger::print_payouts(out, &account.payouts().await.map_err(of_provider)?)
            }
        }
    }
}
