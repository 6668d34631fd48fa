//! The flags that let a command pay.

use std::io::{self, Write};
use std::time::Duration;

use ack_axum::client::{Budget, Client, ClientBuilder, Order, PayError, RemoteWallet, Wallet};
use ack_axum::proto::{Did, Money, Token};
use ack_axum::{Agent, async_trait};

use crate::failure::Failure;
use crate::{output, party};

#[derive(clap::Args)]
#[command(next_help_heading = "Paying")]
pub(crate) struct Paying {
    /// The URL or DID of the payment service that pays for you
    #[arg(long, env = "ACK_WALLET", value_name = "URL", value_parser = party::did)]
    pub(crate) wallet: Option<Did>,
    /// The most that this identity spends in 24 hours, such as "1.00 USD". Without it nothing is paid
    #[arg(long, value_name = "AMOUNT", requires = "wallet")]
    budget: Option<Money>,
    /// Ask before paying more than this at once
    #[arg(long, value_name = "AMOUNT", requires = "budget")]
    ask_above: Option<Money>,
    /// How long to wait for a payment that is held or still settling, and for a paid answer
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    wait: u32,
}

impl Paying {
    pub(crate) fn has_budget(&self) -> bool {
        self.budget.is_some()
    }

    /// A client that pays as the flags say, and asks `owner` where they say so.
    pub(crate) fn client<F: Future<Output = bool> + Send + 'static>(
        &self,
        agent: &Agent,
        owner: impl Fn(Order) -> F + Send + Sync + 'static,
    ) -> Result<ClientBuilder, Failure> {
        let patience = Duration::from_secs(self.wait.into());
        let client = Client::builder(agent).patience(patience);
        let Some((service, limit)) = self.wallet.as_ref().zip(self.budget.as_ref()) else {
            return Ok(client);
        };
        let mut budget = Budget::per_day(&limit.to_string())?;
        if let Some(amount) = &self.ask_above {
            budget = budget.ask_above(&amount.to_string(), owner)?;
        }
        let wallet = RemoteWallet::new(agent, service)?.patience(patience);
        Ok(client.custom_wallet(Remarking(wallet), budget))
    }
}

/// A wallet that says so when it takes long.
struct Remarking(RemoteWallet);

#[async_trait]
impl Wallet for Remarking {
    async fn pay(&self, order: &Order) -> Result<Token, PayError> {
        let mut paying = self.0.pay(order);
        if let Ok(outcome) = tokio::time::timeout(Duration::from_secs(5), &mut paying).await {
            return outcome;
        }
        output::note("waiting for the payment, which an operator may have to approve");
        paying.await
    }

    async fn supports(&self, order: &Order) -> bool {
        self.0.supports(order).await
    }

    fn name(&self) -> Option<&str> {
        self.0.name()
    }
}

/// Asks on the terminal. Anything but yes, the end of input included, is no.
pub(crate) async fn ask(order: Order) -> bool {
    let description = order.quote().request().description().unwrap_or_default();
    let description: String = description.chars().take(200).collect();
    if !description.is_empty() {
        output::note(format_args!("the seller says: {description:?}"));
    }
    let (amount, seller) = (order.option().amount(), order.seller());
    let question = output::line(&format!("Pay {amount} to {seller}? [y/N] "));
    let answer = tokio::task::spawn_blocking(move || {
        io::stderr().write_all(question.as_bytes())?;
        io::stdin().lines().next().unwrap_or(Ok(String::new()))
    });
    matches!(answer.await, Ok(Ok(line)) if ["y", "yes"].contains(&line.trim().to_lowercase().as_str()))
}
