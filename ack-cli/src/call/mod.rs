//! `ack call`.

mod answer;
mod purse;
mod request;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ack_axum::client::{Budget, Client, Order};
use ack_axum::proto::{Did, Money};

use self::answer::Answer;
use self::purse::Purse;
use self::request::Request;
use crate::failure::{Exit, Failure};
use crate::files::Draft;
use crate::folder::Choice;
use crate::output::{self, Output};
use crate::party;

/// Call a URL or an A2A agent: sign the request, and pay its price within a budget
///
/// The answer goes to standard output. If a call is paid for and not served, make the same call
/// again: it goes on with the same payment. A pass is used until it runs out.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ack call http://localhost:3000/report --wallet http://localhost:4000 --budget \"1.00 USD\"
  ack call https://api.example.com/notes -d @note.json -H @headers.txt
  ack call did:web:bank.example.com --message \"What is my balance?\"")]
pub(crate) struct Call {
    #[command(flatten)]
    request: request::Arguments,
    #[command(flatten)]
    choice: Choice,
    /// Fetch from this machine too. It is implied if that is where the call goes
    #[arg(long)]
    allow_loopback: bool,
    #[command(flatten)]
    paying: Paying,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Paying")]
struct Paying {
    /// The URL or DID of the payment service that pays for you
    #[arg(long, env = "ACK_WALLET", value_name = "URL", value_parser = party::did)]
    wallet: Option<Did>,
    /// The most that this identity spends in 24 hours, such as "1.00 USD". Without it nothing is paid
    #[arg(long, value_name = "AMOUNT", requires = "wallet")]
    budget: Option<Money>,
    /// Ask before paying more than this at once. The answer is read from standard input
    #[arg(long, value_name = "AMOUNT", requires = "budget")]
    ask_above: Option<Money>,
    /// How long to wait for a payment that is held or still settling
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    wait: u32,
    /// Write the receipt to this file
    #[arg(long, value_name = "FILE", requires = "budget")]
    save_receipt: Option<PathBuf>,
}

impl Call {
    pub(crate) async fn run(self, out: Output) -> Result<(), Failure> {
        let Paying { wallet, budget, ask_above, wait, save_receipt } = self.paying;
        let (request, folder) = (Request::new(self.request)?, self.choice.folder()?);
        let allows_loopback = self.allow_loopback || request.is_local();
        folder.ensure()?;
        let Some((wallet, budget)) = wallet.zip(budget) else {
            let client = Client::new(&party::build(folder.agent()?, allows_loopback)?);
            let mut answer = request.send(&client, None).await;
            if let Some(failure) = answer.failure.as_mut().filter(|f| f.exit == Exit::NotPaid) {
                failure.message.push_str("; to pay, give --wallet and --budget");
            }
            return answer.print(out).await;
        };
        let mut budget = Budget::per_day(&budget.to_string())?;
        if let Some(amount) = ask_above {
            budget = budget.ask_above(&amount.to_string(), ask)?;
        }
        let receipt_file = save_receipt.as_deref().map(Draft::new).transpose()?;

        let turn = folder.take_turn()?;
        let agent = party::build(folder.with_store()?, allows_loopback)?;
        let patience = Duration::from_secs(wait.into());
        let purse = Arc::new(Purse::open(&agent, wallet, patience, request.name()).await?);
        let client = Client::builder(&agent).custom_wallet(purse.clone(), budget).build()?;
        let mut answer = buy(&request, &client, &purse).await?;
        if let Some((file, receipt)) = receipt_file.zip(purse.receipt())
            && let Err(failure) = file.finish(receipt.as_str())
        {
            // The answer has been paid for, so it is printed all the same.
            output::note(format_args!("the receipt was not saved: {}", failure.message));
        }
        answer.payment = purse.payment();
        // The store is closed before the next run is let in, and a long answer holds up neither.
        drop((client, purse, agent));
        drop(turn);
        answer.print(out).await
    }
}

async fn buy(request: &Request, client: &Client, purse: &Purse) -> Result<Answer, Failure> {
    let kept = purse.resume().await?;
    let mut answer = request.send(client, kept.as_ref()).await;
    if kept.is_some() && answer.turns_receipt_down() && purse.was_honoured() {
        purse.empty().await?;
        answer = request.send(client, None).await;
    }
    let is_dead = answer.turns_receipt_down();
    let recorded = match &mut answer.failure {
        None => purse.served().await,
        Some(_) if purse.is_empty() => Ok(()),
        Some(failure) if is_dead => {
            failure.exit = Exit::Unfinished;
            failure.message.push_str("; it was paid for, and the same call will now pay anew");
            purse.close().await
        }
        Some(failure) => {
            failure.exit = Exit::Unfinished;
            failure.message.push_str(purse::REPEAT);
            Ok(())
        }
    };
    if let Err(error) = recorded {
        output::note(format_args!("the payment's record is out of date: {error}"));
    }
    Ok(answer)
}

/// Anything but yes, the end of input included, is no.
async fn ask(order: Order) -> bool {
    let (quote, option) = (order.quote(), order.option());
    let description = quote.request().description().unwrap_or_default();
    let description: String = description.chars().take(200).collect();
    if !description.is_empty() {
        output::note(format_args!("the seller says: {description:?}"));
    }
    let (amount, seller) = (option.amount(), quote.issuer());
    let question = output::line(&format!("Pay {amount} to {seller}? [y/N] "));
    let answer = tokio::task::spawn_blocking(move || {
        io::stderr().write_all(question.as_bytes())?;
        io::stdin().lines().next().unwrap_or(Ok(String::new()))
    });
    matches!(answer.await, Ok(Ok(line)) if ["y", "yes"].contains(&line.trim().to_lowercase().as_str()))
}
