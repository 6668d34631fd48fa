//! `ack ledger`.

mod doubt;

use std::path::PathBuf;

use ack_axum::proto::{Did, Money};
use ack_services::account::Payout;
use clap::{Args, Subcommand};
use serde_json::json;

use crate::failure::Failure;
use crate::output::{self, Output};
use crate::serve::Config;
use crate::{amount, party};

/// Keep the prepaid balances of a payment service that you run: deposits, payouts and totals
#[derive(Args)]
#[command(after_help = "\
Examples:
  ack ledger deposit did:web:agent.example.com \"20 USD\" --reference wire-0042
  ack ledger balance did:web:agent.example.com --config /etc/ack/ack.toml
  ack ledger report --from 2027-01 --to 2027-01")]
pub(crate) struct Ledger {
    /// The file that the service runs from
    #[arg(long, global = true, value_name = "FILE", default_value = "ack.toml")]
    config: PathBuf,
    /// Your name, for the entries that you book [default: your user name on this machine]
    #[arg(long, global = true, env = "ACK_OPERATOR", value_name = "NAME")]
    operator: Option<String>,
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
    /// List what went into and out of an account
    Statement {
        /// Whose account
        #[arg(value_parser = party::did)]
        did: Did,
        #[command(flatten)]
        period: Period,
    },
    /// Audit the ledger, list accounts, deposits and payouts, and say what the bank should hold
    Report(Period),
    /// Credit money that has arrived
    Deposit {
        /// Whose account
        #[arg(value_parser = party::did)]
        did: Did,
        /// Such as "20 USD"
        #[arg(value_parser = Money::from_input)]
        amount: Money,
        /// Your name for this movement. Repeating it moves nothing
        #[arg(long)]
        reference: String,
        /// Open the account although its DID looks wrong
        #[arg(long)]
        force: bool,
    },
    /// Debit money that is paid out, and that the holder has not asked for with `ack account payout`
    Withdraw {
        /// Whose account
        #[arg(value_parser = party::did)]
        did: Did,
        /// Such as "20 USD"
        #[arg(value_parser = amount::as_printed)]
        amount: Money,
        /// Your name for this movement. Repeating it moves nothing
        #[arg(long)]
        reference: String,
    },
    /// List the payouts that holders have asked for, and that wait
    Payouts,
    /// Book a waiting payout as sent
    PayOut {
        /// The payout's id
        id: String,
        /// The bank's name for the transfer
        #[arg(long)]
        reference: String,
    },
    /// Put a waiting payout back into its account
    Decline {
        /// The payout's id
        id: String,
        /// What the holder is told
        #[arg(long)]
        reason: Option<String>,
    },
    /// Move an account to a new DID, with all that comes for it later
    Move {
        /// The DID that it has
        #[arg(value_parser = party::did)]
        old: Did,
        /// The DID that it gets
        #[arg(value_parser = party::did)]
        new: Did,
        /// Your name for this movement
        #[arg(long)]
        reference: String,
        /// Move it although the new DID looks wrong
        #[arg(long)]
        force: bool,
    },
}

#[derive(Args)]
pub(crate) struct Period {
    /// From this month, day or time on, in UTC: 2027-01, 2027-01-31 or 2027-01-31T12:00:00Z
    #[arg(long, value_name = "DATE")]
    from: Option<String>,
    /// Up to the end of this month or day, or up to this time
    #[arg(long, value_name = "DATE")]
    to: Option<String>,
}

impl Period {
    pub(crate) fn bounds(&self) -> (&str, &str) {
        (self.from.as_deref().unwrap_or_default(), self.to.as_deref().unwrap_or_default())
    }
}

impl Ledger {
    pub(crate) async fn run(self, out: Output) -> Result<(), Failure> {
        let database = Config::load(&self.config)?.database().await?;
        let user = ["USER", "USERNAME"].into_iter().filter_map(|name| std::env::var(name).ok());
        let operator = self.operator.into_iter().chain(user).find(|name| !name.trim().is_empty());
        let ledger = ack_services::rail::Ledger::open(&database).await?;
        let ledger = ledger.operator(operator.as_deref().unwrap_or("host").trim())?;
        let print = |payout: Payout| out.result(&json!(payout), [payout.to_string()]);
        let did = match self.action {
            Action::Balance { did } => did,
            Action::Statement { did, period } => {
                let (from, to) = period.bounds();
                let statement = ledger.statement(&did, from, to).await?;
                return out.result(&json!(statement), statement.to_string().lines());
            }
            Action::Report(period) => {
                let (from, to) = period.bounds();
                let report = ledger.report(from, to).await?;
                return out.result(&json!(report), report.to_string().lines());
            }
            Action::Deposit { did, amount, reference, force } => {
                if !force {
                    doubt::check(&ledger, &did).await?;
                }
                ledger.deposit(&reference, &did, &amount).await?;
                out.explain(format_args!("the deposit of {amount} is booked; the balance follows"));
                did
            }
            Action::Withdraw { did, amount, reference } => {
                ledger.withdraw(&reference, &did, &amount).await?;
                out.explain(format_args!("{amount} is withdrawn; the balance follows"));
                did
            }
            Action::Payouts => return print_payouts(out, &ledger.waiting_payouts().await?),
            Action::PayOut { id, reference } => {
                return print(ledger.pay_out(&id, &reference).await?);
            }
            Action::Decline { id, reason } => {
                return print(ledger.decline_payout(&id, reason.as_deref()).await?);
            }
            Action::Move { old, new, reference, force } => {
                if !force {
                    doubt::check(&ledger, &new).await?;
                }
                ledger.move_account(&reference, &old, &new).await.map(|()| new)?
            }
        };
        if let Some(present) = ledger.moved_to(&did).await? {
            output::note(format_args!("the account has moved to {present}, where its money goes"));
        }
        print_balances(out, &did, &ledger.balances(&did).await?)
    }
}

pub(crate) fn print_balances(out: Output, did: &Did, balances: &[Money]) -> Result<(), Failure> {
    if balances.is_empty() {
        output::note(format_args!("{did} has no account"));
    }
    let sums: Vec<_> = balances.iter().map(output::money).collect();
    out.result(&json!({"did": did, "balances": sums}), balances.iter().map(Money::to_string))
}

pub(crate) fn print_payouts(out: Output, payouts: &[Payout]) -> Result<(), Failure> {
    if payouts.is_empty() && !out.json {
        output::note("there are none");
    }
    out.result(&json!({"payouts": payouts}), payouts.iter().map(Payout::to_string))
}
