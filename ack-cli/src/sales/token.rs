//! The flags for returning x402 and MPP sales.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ack_axum::books::Entry;
use ack_axum::evm::{Asset, Chain, EvmKey, Facilitator};
use ack_axum::sales::Sales;
use clap::Args;

use crate::failure::Failure;
use crate::files;

#[derive(Args)]
#[command(next_help_heading = "x402 and MPP")]
pub(super) struct Tokens {
    /// The file that holds the key of the address that was paid, or - for standard input
    #[arg(long, value_name = "FILE", requires_all = ["facilitator", "node"])]
    evm_key: Option<PathBuf>,
    /// The facilitator that sends the transfer
    #[arg(long, value_name = "URL")]
    facilitator: Option<String>,
    /// A file of `Name: value` lines to send to it, such as an API key
    #[arg(long, value_name = "FILE")]
    facilitator_headers: Option<PathBuf>,
    /// A JSON-RPC node of the chain
    #[arg(long, env = "ACK_NODE", hide_env_values = true, value_name = "URL")]
    node: Option<String>,
    /// The token's EIP-712 name and version, unless it is USDC on a chain that is known by name
    #[arg(long, num_args = 2, value_names = ["NAME", "VERSION"])]
    token_domain: Vec<String>,
}

pub(super) struct Account<'a> {
    key: EvmKey,
    facilitator: Facilitator,
    node: &'a str,
    domain: &'a [String],
}

impl Tokens {
    pub(super) fn account(&self) -> Result<Option<Account<'_>>, Failure> {
        let (Some(key), Some(url), Some(node)) = (&self.evm_key, &self.facilitator, &self.node)
        else {
            return Ok(None);
        };
        let mut facilitator = Facilitator::new(url)?.network(&crate::network::of_user()?);
        if let Some(file) = &self.facilitator_headers {
            for line in files::text(file)?.lines().filter(|line| !line.trim().is_empty()) {
                let no_header = || Failure::file(file, "each line must be `Name: value`");
                let (name, value) = line.split_once(':').ok_or_else(no_header)?;
                facilitator = facilitator.header(name.trim(), value)?;
            }
        }
        let key = files::text(key)?.trim().parse()?;
        Ok(Some(Account { key, facilitator, node, domain: &self.token_domain }))
    }
}

impl Account<'_> {
    /// Lets `sales` return the tokens that these entries were paid in.
    pub(super) fn add_to(&self, mut sales: Sales, paid: &[Entry]) -> Result<Sales, Failure> {
        let tokens =
            paid.iter().filter(|entry| entry.protocol() != Some("ack")).filter_map(|entry| {
                let chain: u64 = entry.network()?.strip_prefix("eip155:")?.parse().ok()?;
                Some(((chain, entry.asset()?), entry.amount()))
            });
        for ((chain, address), amount) in tokens.collect::<BTreeMap<_, _>>() {
            let address = address.parse()?;
            let usdc = chain.to_string().parse().map(Chain::usdc);
            let known = usdc.ok().filter(|usdc| usdc.address() == address);
            let asset = match (self.domain, known) {
                ([name, version], _) => {
                    Asset::new(chain, address, amount.currency(), amount.decimals())?
                        .with_domain(name, version)
                }
                (_, Some(usdc)) => usdc,
                _ => return Err(Failure::usage(format_args!("give --token-domain for {address}"))),
            };
            let payee = asset.pay_to(&self.key.address().to_string())?;
            let terms = payee.settled_by(self.facilitator.clone()).node(self.node)?;
            sales = sales.token(&terms, self.key.clone());
        }
        Ok(sales)
    }
}
