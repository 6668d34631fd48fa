//! The `ack` command.
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod account;
mod agents;
mod amount;
mod backup;
mod call;
mod completions;
mod credential;
mod daemon;
mod failure;
mod files;
mod folder;
mod grant;
mod health;
mod hint;
mod identity;
mod init;
mod inspect;
mod key;
mod ledger;
mod listing;
mod network;
mod output;
mod party;
mod payments;
mod proxy;
mod purchases;
mod retirement;
mod sales;
mod serve;
mod settings_file;
mod wallet;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use failure::{Exit, Failure};
use output::Output;

const MORE: &str = "\
Examples:
  ack serve --dev
  ack call http://localhost:3000/report --wallet http://localhost:4000 --budget \"1.00 USD\"
  ack help call

Exit codes:
  0  done
  1  refused, or a check failed
  2  a wrong argument or file
  3  a server or store cannot be reached
  4  the call has a price, and nothing was paid
  5  money was or may be spent, and the call was not served";

/// The servers free much of their memory on another thread than the one that took it, which the
/// system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Agent Commerce Kit: identities, paid calls and services.
#[derive(Parser)]
#[command(name = "ack", version, after_help = MORE)]
struct Arguments {
    /// Print one JSON object, for errors too
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    network: network::Flags,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is one, once")]
enum Command {
    Call(call::Call),
    Purchases(purchases::Purchases),
    Sales(sales::Sales),
    Identity(identity::Identity),
    Resolve(identity::Resolve),
    Credential(credential::Credential),
    Agents(agents::Agents),
    Account(account::Account),
    Grant(grant::Grants),
    Inspect(inspect::Inspect),
    Init(init::Init),
    Serve(serve::Serve),
    Backup(backup::Backup),
    Restore(backup::Restore),
    Proxy(proxy::Proxy),
    Wallet(wallet::Wallet),
    Payments(payments::Payments),
    Ledger(ledger::Ledger),
    Completions(completions::Completions),
}

impl Command {
    async fn run(self, out: Output) -> Result<(), Failure> {
        match self {
            Self::Call(command) => command.run(out).await,
            Self::Purchases(command) => command.run(out).await,
            Self::Sales(command) => command.run(out).await,
            Self::Identity(command) => command.run(out).await,
            Self::Resolve(command) => command.run(out).await,
            Self::Credential(command) => command.run(out).await,
            Self::Agents(command) => command.run(out).await,
            Self::Account(command) => command.run(out).await,
            Self::Grant(command) => command.run(out).await,
            Self::Inspect(command) => command.run(out).await,
            Self::Init(command) => command.run(out).await,
            Self::Serve(command) => command.run(out).await,
            Self::Backup(command) => command.run(out).await,
            Self::Restore(command) => command.run(out).await,
            Self::Proxy(command) => command.run(out).await,
            Self::Wallet(command) => command.run(out).await,
            Self::Payments(command) => command.run(out).await,
            Self::Ledger(command) => command.run(out).await,
            Self::Completions(command) => command.run(Arguments::command(), out),
        }
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let (out, outcome) = match Arguments::try_parse() {
        Ok(Arguments { json, command, network }) => {
            network.choose();
            (Output { json }, command.run(Output { json }).await)
        }
        Err(error) if error.use_stderr() && std::env::args_os().any(|word| word == "--json") => {
            let text = error.to_string();
            let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            (Output { json: true }, Err(Failure::new(Exit::Usage, cause)))
        }
        Err(error) => error.exit(),
    };
    outcome.map_or_else(|failure| out.failure(failure), |()| ExitCode::SUCCESS)
}
