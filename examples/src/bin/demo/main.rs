//! A bank's teller and a customer's agent deal with each other, over HTTP on this machine.
//!
//! `cargo run --bin demo` prints each step, and fails if one goes otherwise.

mod bank;
mod customer;
mod model_host;
mod provider;
mod team;

use std::path::Path;
use std::process::ExitCode;

use ack_axum::proto::Did;
use ack_axum::{Agent, AgentBuilder, BoxError};
use axum::Router;
use tokio::net::TcpListener;

use crate::bank::Bank;
use crate::customer::Customer;
use crate::model_host::ModelHost;
use crate::provider::Provider;

type Result<T = ()> = std::result::Result<T, BoxError>;

#[tokio::main]
async fn main() -> ExitCode {
    match run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("The demo failed: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn run() -> Result {
    let folder = tempfile::tempdir()?;
    println!("Identity");
    let provider = Provider::start(&folder.path().join("provider")).await?;
    let bank = Bank::start(&folder.path().join("bank"), &provider).await?;
    let customer = Customer::start(&folder.path().join("customer"), &provider).await?;
    customer.talks_to(&bank).await?;
    bank.refuses_what_an_eavesdropper_sends().await?;

    println!("\nThe server asks for payment");
    customer.buys_a_statement(&bank).await?;

    println!("\nThe client pays an invoice");
    customer.pays_an_invoice(&bank).await?;

    println!("\nPeople have their say");
    tokio::try_join!(customer.buys_an_audit(&bank), provider.approves_what_is_held())?;

    println!("\nA model's output is sold by the token");
    let host = ModelHost::start(&folder.path().join("model"), &provider).await?;
    customer.buys_completions(&host).await?;

    println!("\nAn owner sets limits that its agents cannot pass");
    team::spends_an_allowance(&folder.path().join("archive"), &provider).await?;

    println!("\nThe books");
    host.still_owes(customer.did(), "0.99999235 USD").await?;
    bank.has_booked(["0.50 USD", "4.00 USD", "25.00 USD"]).await?;
    let (customer, host, bank) = (customer.did(), host.did(), bank.did());
    provider.has_balances([(customer, "69.50 USD"), (host, "1.00 USD"), (bank, "29.50 USD")]).await
}

/// Prints a step that went as it should, or fails with it.
fn step(holds: bool, text: impl std::fmt::Display) -> Result {
    if !holds {
        return Err(format!("this step went otherwise: {text}").into());
    }
    println!("  {text}");
    Ok(())
}

/// A did:web agent with its keys in a folder, and the port at which it will be found.
struct Site {
    agent: Agent,
    url: String,
    listener: TcpListener,
}

impl Site {
    async fn open(folder: &Path, owner: Option<&Did>) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let builder = AgentBuilder::from_folder(folder).origin(&url).allow_loopback();
        let agent = owner.cloned().into_iter().fold(builder, AgentBuilder::controller).build()?;
        Ok(Self { agent, url, listener })
    }

    fn serve(self, routes: Router) -> (Agent, String) {
        let app = routes.merge(ack_axum::well_known(&self.agent));
        tokio::spawn(axum::serve(self.listener, app).into_future());
        (self.agent, self.url)
    }
}

/// Asks until there is an answer, for up to a minute.
async fn soon<T>(what: &str, mut ask: impl AsyncFnMut() -> Result<Option<T>>) -> Result<T> {
    for _ in 0..1200 {
        if let Some(answer) = ask().await? {
            return Ok(answer);
        }
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
    Err(format!("waited in vain for {what}").into())
}
