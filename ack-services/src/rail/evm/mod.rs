//! ERC-20 tokens on an EVM chain.

mod abi;
mod account;
mod chain;
mod claim;
mod fees;
mod give_up;
mod mined;
mod node;
mod outbox;
mod send;
mod settings;

use std::fmt;
use std::sync::Arc;

use ack_axum::proto::{Did, Timestamp};
use async_trait::async_trait;
use serde_json::{Map, Value};

use self::send::Sending;
use super::decision::Decision;
use super::{Outcome, Rail, SCHEMA, Transfer};
use crate::{Database, Error};

pub(crate) use abi::{Call, TokenTransfer};
pub(crate) use account::{Wallet, address_on};
pub(crate) use chain::Chain;
pub(crate) use mined::{Mined, Progress};
pub(crate) use outbox::{Outbox, column};
pub use settings::EvmSettings;

/// Stablecoins on one EVM chain, over JSON-RPC.
///
/// It takes options whose network is `eip155:CHAIN_ID` and whose recipient is an address, a
/// CAIP-10 account or a did:pkh. It pays from wallets whose keys it holds, and checks transfers
/// that a did:pkh made itself, given their `txHash`.
///
/// Needs the feature `evm`.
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

impl Evm {
    /// Checks the settings. The node is first asked, about its chain and tokens, when it is needed.
    pub async fn open(database: &Database, settings: EvmSettings) -> Result<Self, Error> {
        let chain = Chain::new(database, &settings)?;
        database.migrate(&SCHEMA).await?;
        Ok(Self(Arc::new(chain)))
    }

    pub(crate) fn chain(&self) -> Arc<Chain> {
        Arc::clone(&self.0)
    }

    fn sending<'a>(&'a self, transfer: &'a Transfer) -> Result<Sending<'a>, Error> {
        let chain = &*self.0;
        let sending = chain.wallets.get(transfer.payer()).and_then(|wallet| {
            let (id, transfer) = (transfer.id(), chain.read(transfer, wallet.address)?);
            Some(Sending { outbox: Outbox { chain, wallet }, id, transfer })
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
        let currency = self.sending(transfer).map(|_| transfer.amount().currency().to_owned());
        Ok(currency.into_iter().collect())
    }

    fn adds_fees(&self) -> bool {
        true
    }

    async fn execute(&self, transfer: &Transfer) -> Result<Outcome, Error> {
        self.0.check().await?;
        self.sending(transfer)?.run().await
    }

    async fn abandon(&self, transfer: &Transfer) -> Result<(), Error> {
        self.0.refuse(transfer.id(), Decision::expired()).await.map(drop)
    }

    async fn write_off(&self, transfer: &Transfer) -> Result<(), Error> {
        self.0.write_off(transfer.id()).await
    }

    async fn refund(&self, transfer: &Transfer, _: &str) -> Result<Outcome, Error> {
        let paid = self.sending(transfer)?;
        let TokenTransfer { from, to, .. } = paid.transfer;
        let Some(wallet) = self.0.wallets.values().find(|wallet| wallet.address == to) else {
            return self
                .0
                .decline(transfer.id(), "this service does not hold the recipient's key")
                .await;
        };
        self.0.check().await?;
        let transfer = TokenTransfer { from: to, to: from, ..paid.transfer };
        Sending { outbox: Outbox { wallet, ..paid.outbox }, transfer, ..paid }.run().await
    }

    async fn refund_part(&self, part: &Transfer, settlement: &str) -> Result<Outcome, Error> {
        if self.0.in_token(part.amount()).is_none() {
            let why = format!("no token of this chain can carry {}", part.amount());
            return self.0.decline(part.id(), &why).await;
        }
        self.refund(part, settlement).await
    }

    fn is_recipient(&self, party: &Did, transfer: &Transfer) -> bool {
        let held = self.0.wallets.get(party).map(|wallet| wallet.address);
        let recipient = address_on(&self.0.network, transfer.recipient());
        transfer.is_to(party) || (held.is_some() && held == recipient)
    }

    async fn verify(
        &self,
        transfer: &Transfer,
        evidence: &Map<String, Value>,
        not_before: Timestamp,
    ) -> Result<Option<Outcome>, Error> {
        Ok(self.verify_all(transfer, evidence, not_before).await?.into_iter().next())
    }

    async fn verify_all(
        &self,
        transfer: &Transfer,
        evidence: &Map<String, Value>,
        not_before: Timestamp,
    ) -> Result<Vec<Outcome>, Error> {
        if !transfer.is_on(&self.0.network) {
            return Ok(Vec::new());
        }
        self.0.check_claim(transfer, evidence, not_before).await
    }
}

impl fmt::Debug for Evm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Evm").field("network", &self.0.network).finish_non_exhaustive()
    }
}
