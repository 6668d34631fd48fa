//! The flags that let a command pay.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ack_axum::client::EvmWallet;
use ack_axum::client::{Budget, Client, ClientBuilder, Order, PayError, RemoteWallet, Wallet};
use ack_axum::evm::{Chain, EvmKey};
use ack_axum::proto::{Did, Money, Token};
use ack_axum::{Agent, async_trait};

use crate::failure::Failure;
use crate::{files, output, party};

const DAY: std::time::Duration = std::time::Duration::from_secs(86_400);

#[derive(clap::Args)]
#[command(next_help_heading = "Paying")]
#[command(group = clap::ArgGroup::new("source").args(["wallet", "evm_key"]).multiple(true))]
pub(crate) struct Paying {
    /// The URL or DID of the payment service that pays for you
    #[arg(long, env = "ACK_WALLET", value_name = "URL", value_parser = party::did)]
    pub(crate) wallet: Option<Did>,
    /// A file with the private key, in hex, of an account that pays x402 and MPP sellers in USDC
    #[arg(long, value_name = "FILE", requires = "chain")]
    evm_key: Option<PathBuf>,
    /// The chain of that account, such as base or base-sepolia
    #[arg(long, value_name = "NAME", requires = "evm_key")]
    chain: Option<Chain>,
    /// A JSON-RPC node of that chain, which tells when a payment has expired unused
    #[arg(long, value_name = "URL", requires = "evm_key")]
    rpc: Option<String>,
    /// Make MPP's nonce as sellers on mppx before 0.13 need it
    #[arg(long, requires = "evm_key")]
    draft_mpp_nonce: bool,
    /// Pay only by these, the preferred one first [default: ack,x402,mpp]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', requires = "budget")]
    protocols: Vec<String>,
    /// The most that this identity spends in 24 hours, such as "1.00 USD". Give it once for each
    /// currency. Without it nothing is paid
    #[arg(long, value_name = "AMOUNT", requires = "source", value_parser = Money::from_input)]
    budget: Vec<Money>,
    /// Ask before paying more than this at once. Give it once for each currency
    #[arg(long, value_name = "AMOUNT", requires = "budget", value_parser = Money::from_input)]
    ask_above: Vec<Money>,
    /// How long to wait for a payment that is held or still settling, and for a paid answer
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    wait: u32,
}

impl Paying {
    pub(crate) fn has_budget(&self) -> bool {
        !self.budget.is_empty()
    }

    pub(crate) fn wallet_url(&self) -> Option<url::Url> {
        self.wallet.as_ref()?.base_url().ok()
    }

    pub(crate) fn asks(&self) -> bool {
        !self.ask_above.is_empty()
    }

    /// What to do about a price that was not paid. `has_quote` says that the price is ACK's.
    pub(super) fn how_to_pay(&self, has_quote: bool) -> &'static str {
        let has_wallet = if has_quote { self.wallet.is_some() } else { self.evm_key.is_some() };
        match (self.has_budget(), has_wallet) {
            (false, false) => {
                "to pay, give --wallet and --budget, or for x402 and MPP --evm-key, --chain and \
                 --budget"
            }
            (false, true) => "to pay, give --budget, the most to spend in 24 hours",
            (true, false) if has_quote => "to pay, give --wallet",
            (true, false) => "to pay by x402 or MPP, give --evm-key and --chain",
            (true, true) if self.protocols.is_empty() => {
                "nothing is paid after a redirect to another origin; if there was one, call the \
                 URL that it leads to"
            }
            (true, true) => {
                "try without --protocols; after a redirect, call the URL that it leads to"
            }
        }
    }

    /// A client that pays as the flags say, and asks `owner` where they say so.
    pub(crate) fn client<F: Future<Output = bool> + Send + 'static>(
        &self,
        agent: &Agent,
        owner: impl Fn(Order) -> F + Send + Sync + 'static,
    ) -> Result<ClientBuilder, Failure> {
        let patience = Duration::from_secs(self.wait.into());
        let mut client = Client::builder(agent).patience(patience);
        let limits = self.budget.iter().map(|limit| Budget::from_money(limit.clone(), DAY));
        let limits = limits.collect::<Result<Vec<_>, _>>()?;
        let Some(mut budget) = limits.into_iter().reduce(Budget::and) else { return Ok(client) };
        let owner = Arc::new(owner);
        for (amount, owner) in self.ask_above.iter().map(|amount| (amount, owner.clone())) {
            budget = budget.ask_above(&amount.to_string(), move |order| owner(order))?;
        }
        if !self.protocols.is_empty() {
            client = client.protocols(&self.protocols)?;
        }
        if let Some(wallet) = self.evm_wallet()? {
            client = client.evm_wallet(wallet, budget.clone());
        }
        if let Some(service) = &self.wallet {
            let wallet = RemoteWallet::new(agent, service)?.patience(patience);
            client = client.custom_wallet(Remarking(wallet), budget);
        }
        Ok(client)
    }

    fn evm_wallet(&self) -> Result<Option<EvmWallet>, Failure> {
        let Some((file, chain)) = self.evm_key.as_ref().zip(self.chain) else { return Ok(None) };
        let key: EvmKey = files::text(file)?.parse().map_err(|why| Failure::file(file, why))?;
        let wallet =
            self.rpc.iter().try_fold(EvmWallet::new(key, chain.usdc()), |it, url| it.node(url))?;
        Ok(Some(if self.draft_mpp_nonce { wallet.draft_mpp_nonce() } else { wallet }))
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

    async fn check(&self, order: &Order) -> Result<(), PayError> {
        self.0.check(order).await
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
