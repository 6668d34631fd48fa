//! ERC-20 tokens on an EVM chain.

mod account;
mod give_up;
mod node;
mod send;
mod settings;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use ack_axum::proto::{Amount, Did, Money, Timestamp};
use async_trait::async_trait;
use serde_json::{Map, Value};
use tokio::sync::OnceCell;

use self::account::{Address, TokenTransfer, Wallet, from_hex, to_hex};
use self::node::{Node, Progress};
use self::send::Sending;
use super::decision::Decision;
use super::{Outcome, Rail, SCHEMA, Transfer};
use crate::error::QueryResult;
use crate::{Database, Error};

pub use settings::EvmSettings;

/// Stablecoins on one EVM chain, over JSON-RPC.
///
/// It takes options whose network is `eip155:CHAIN_ID` and whose recipient is an address, a
/// CAIP-10 account or a did:pkh. It pays from wallets whose keys it holds, and checks transfers
/// that a did:pkh made itself, given their `txHash`.
///
/// ```no_run
/// # use ack_services::{Database, rail::{Evm, EvmSettings}};
/// # async fn open(database: Database, key: String) -> Result<(), ack_axum::BoxError> {
/// let settings = EvmSettings::new("https://rpc.example.com", 8453, 12.try_into()?)
///     .token("USDC", "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913", 6)
///     .wallet("did:web:agent.example.com".parse()?, key);
/// let rail = Evm::open(&database, settings).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Evm(Arc<Chain>);

struct Chain {
    database: Database,
    node: Node,
    id: u64,
    network: String,
    confirmations: u64,
    max_fee: u64,
    tokens: HashMap<String, (Address, u8)>,
    wallets: HashMap<Did, Wallet>,
    checked: OnceCell<()>,
}

impl Evm {
    /// Checks the settings. The node is first asked, about its chain and tokens, when it is needed.
    pub async fn open(database: &Database, settings: EvmSettings) -> Result<Self, Error> {
        let network = format!("eip155:{}", settings.chain_id);
        let (mut tokens, mut wallets) = (HashMap::new(), HashMap::new());
        for token in &settings.tokens {
            let zero = Money::new(Amount::ZERO, token.decimals, &token.currency)?;
            let wrong = |why| Error::invalid(format!("the token {} {why}", zero.currency()));
            let address = Address::parse(&token.address, &network)
                .ok_or_else(|| wrong("needs an address of 0x and 40 hex digits"))?;
            if tokens.insert(zero.currency().to_owned(), (address, token.decimals)).is_some() {
                return Err(wrong("is listed twice"));
            }
        }
        for wallet in &settings.wallets {
            let wrong = |why| Error::invalid(format!("the wallet of {} {why}", wallet.owner));
            let key =
                Wallet::new(&wallet.key).ok_or_else(|| wrong("needs a key of 64 hex digits"))?;
            if wallets.insert(wallet.owner.clone(), key).is_some() {
                return Err(wrong("is listed twice"));
            }
        }
        database.migrate(&SCHEMA).await?;
        Ok(Self(Arc::new(Chain {
            database: database.clone(),
            node: Node::new(settings.rpc.expose())?,
            id: settings.chain_id,
            network,
            confirmations: settings.confirmations.get(),
            max_fee: u64::from(settings.max_fee_gwei) * 1_000_000_000,
            tokens,
            wallets,
            checked: OnceCell::new(),
        })))
    }
}

impl Chain {
    /// A node on another chain, or a token with other decimals, would move the wrong money.
    async fn check(&self) -> Result<(), Error> {
        let check = || async {
            let id = self.node.chain_id().await?;
            if id != self.id {
                return Err(Error::unavailable(format!(
                    "the node is on chain {id}, not {}",
                    self.id
                )));
            }
            for (currency, &(token, decimals)) in &self.tokens {
                let real = self.node.decimals(token).await?;
                if real != u64::from(decimals).into() {
                    let problem = format!("{currency} has {real} decimals, not {decimals}");
                    return Err(Error::unavailable(problem));
                }
            }
            Ok(())
        };
        self.checked.get_or_try_init(check).await.copied()
    }

    fn read(&self, transfer: &Transfer, from: Address) -> Option<TokenTransfer> {
        let &(token, decimals) = self.tokens.get(transfer.amount().currency())?;
        let to = Address::parse(transfer.recipient(), &self.network)?;
        let amount = transfer.amount().rescale(decimals)?.subunits();
        transfer.is_on(&self.network).then_some(TokenTransfer { token, from, to, amount })
    }

    fn sending<'a>(&'a self, transfer: &'a Transfer) -> Result<Sending<'a>, Error> {
        let sending = self.wallets.get(transfer.payer()).and_then(|wallet| {
            let (id, transfer) = (transfer.id(), self.read(transfer, wallet.address)?);
            Some(Sending { chain: self, id, wallet, transfer })
        });
        sending.ok_or_else(|| Error::unavailable("the settings have no wallet or token for this"))
    }
}

#[async_trait]
impl Rail for Evm {
    fn name(&self) -> &str {
        &self.0.network
    }

    async fn currencies(&self, transfer: &Transfer) -> Result<Vec<String>, Error> {
        let currency = self.0.sending(transfer).map(|_| transfer.amount().currency().to_owned());
        Ok(currency.into_iter().collect())
    }

    async fn execute(&self, transfer: &Transfer) -> Result<Outcome, Error> {
        self.0.check().await?;
        self.0.sending(transfer)?.run().await
    }

    async fn abandon(&self, transfer: &Transfer) -> Result<(), Error> {
        self.0.refuse(transfer.id(), Decision::expired()).await.map(drop)
    }

    async fn write_off(&self, transfer: &Transfer) -> Result<(), Error> {
        self.0.write_off(transfer.id()).await
    }

    async fn refund(&self, transfer: &Transfer, _: &str) -> Result<Outcome, Error> {
        let paid = self.0.sending(transfer)?;
        let TokenTransfer { from, to, .. } = paid.transfer;
        let Some(wallet) = self.0.wallets.values().find(|wallet| wallet.address == to) else {
            return self
                .0
                .decline(transfer.id(), "this service does not hold the recipient's key")
                .await;
        };
        self.0.check().await?;
        let transfer = TokenTransfer { from: to, to: from, ..paid.transfer };
        Sending { wallet, transfer, ..paid }.run().await
    }

    async fn verify(
        &self,
        transfer: &Transfer,
        evidence: &Map<String, Value>,
        not_before: Timestamp,
    ) -> Result<Option<Outcome>, Error> {
        let chain = &*self.0;
        let decline = |why: &str| Ok(Some(Outcome::Declined(why.to_owned())));
        if !transfer.is_on(&chain.network) {
            return Ok(None);
        }
        let payer = Some(transfer.payer()).filter(|payer| payer.method() == "pkh");
        let Some(from) = payer.and_then(|did| Address::parse(did.as_str(), &chain.network)) else {
            return decline("the payer is not a did:pkh on this chain");
        };
        let Some(wanted) = chain.read(transfer, from) else {
            return decline("the option's currency, amount or recipient is not one of this chain");
        };
        let Some(hash) = evidence.get("txHash").and_then(|hash| from_hex::<32>(hash.as_str()?))
        else {
            return decline("metadata.txHash is not a transaction's hash");
        };
        let hash = to_hex(&hash);
        let ours = sqlx::query("SELECT 1 FROM evm_transactions WHERE hash = $1").bind(&hash);
        if ours.fetch_optional(chain.database.pool()).await.db()?.is_some() {
            return decline("the transaction belongs to a payment that this service made");
        }
        chain.check().await?;
        match chain.node.progress(&hash, chain.confirmations).await? {
            Progress::Unseen | Progress::Shallow => Ok(Some(Outcome::Pending)),
            Progress::Final(mined) if !mined.made(&wanted) => {
                decline("the transaction did not move this amount from the payer to the recipient")
            }
            Progress::Final(mined) if mined.time < not_before => {
                decline("the transaction is older than the payment request")
            }
            Progress::Final(_) => Ok(Some(Outcome::Settled(hash))),
        }
    }
}

impl fmt::Debug for Evm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Evm").field("network", &self.0.network).finish_non_exhaustive()
    }
}
