//! One chain as the settings describe it, checked against its node.

use std::collections::HashMap;

use ack_axum::proto::{Amount, Did, Money};
use alloy_primitives::{Address, Bytes, U256, address};
use tokio::sync::OnceCell;

use super::abi::{TokenTransfer, getL1FeeCall};
use super::account::{Wallet, address_on};
use super::node::Node;
use super::settings::EvmSettings;
use crate::rail::Transfer;
use crate::{Database, Error};

/// Where the OP Stack (Base, Optimism) and Scroll tell the fee for posting a transaction to
/// Ethereum. Arbitrum counts it as gas.
const L1_FEE_ORACLES: [Address; 2] = [
    address!("0x420000000000000000000000000000000000000F"),
    address!("0x5300000000000000000000000000000000000002"),
];

pub(crate) struct Chain {
    pub(crate) database: Database,
    pub(crate) node: Node,
    pub(crate) id: u64,
    pub(crate) network: String,
    pub(crate) confirmations: u64,
    /// In wei per unit of gas.
    pub(super) max_fee: u128,
    pub(super) wallets: HashMap<Did, Wallet>,
    tokens: HashMap<String, (Address, u8)>,
    checked: OnceCell<Checked>,
}

/// What the node told about the chain.
#[derive(Clone, Copy)]
pub(crate) struct Checked {
    pub(super) l1_fee_oracle: Option<Address>,
}

impl Chain {
    pub(super) fn new(database: &Database, settings: &EvmSettings) -> Result<Self, Error> {
        let network = format!("eip155:{}", settings.chain_id);
        let (mut tokens, mut wallets) = (HashMap::new(), HashMap::new());
        for token in &settings.tokens {
            let zero = Money::new(Amount::ZERO, token.decimals, &token.currency)?;
            let wrong = |why| Error::invalid(format!("the token {} {why}", zero.currency()));
            let address = address_on(&network, &token.address)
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
        Ok(Self {
            database: database.clone(),
            node: Node::new(settings.rpc.expose(), &settings.network)?,
            id: settings.chain_id,
            network,
            confirmations: settings.confirmations.get(),
            max_fee: u128::from(settings.max_fee_gwei) * 1_000_000_000,
            tokens,
            wallets,
            checked: OnceCell::new(),
        })
    }

    /// A node on another chain, or a token with other decimals, would move the wrong money.
    pub(crate) async fn check(&self) -> Result<Checked, Error> {
        let check = || async {
            let id = self.node.chain_id().await?;
            if id != self.id {
                let problem = format!("the node is on chain {id}, not {}", self.id);
                return Err(Error::unavailable(problem));
            }
            for (currency, &(token, decimals)) in &self.tokens {
                let real = self.node.decimals(token).await?;
                if real != U256::from(decimals) {
                    let problem = format!("{currency} has {real} decimals, not {decimals}");
                    return Err(Error::unavailable(problem));
                }
            }
            for oracle in L1_FEE_ORACLES {
                let question = getL1FeeCall { transaction: Bytes::from_static(&[0]) };
                if self.node.view(oracle, question).await?.is_some() {
                    return Ok(Checked { l1_fee_oracle: Some(oracle) });
                }
            }
            Ok(Checked { l1_fee_oracle: None })
        };
        self.checked.get_or_try_init(check).await.copied()
    }

    /// The contract of a currency, and its decimals.
    pub(crate) fn token(&self, currency: &str) -> Option<(Address, u8)> {
        self.tokens.get(currency).copied()
    }

    /// The contract of the money's currency, and the amount in that token's subunits.
    pub(crate) fn in_token(&self, money: &Money) -> Option<(Address, U256)> {
        let (token, decimals) = self.token(money.currency())?;
        Some((token, U256::from_be_bytes(money.rescale(decimals)?.subunits().to_be_bytes())))
    }

    pub(super) fn read(&self, transfer: &Transfer, from: Address) -> Option<TokenTransfer> {
        let (token, amount) = self.in_token(transfer.amount())?;
        let to = address_on(&self.network, transfer.recipient())?;
        transfer.is_on(&self.network).then_some(TokenTransfer { token, from, to, amount })
    }
}
