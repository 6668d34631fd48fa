//! Which chain, tokens and keys.

use std::num::NonZeroU64;

use ack_axum::proto::Did;
use ack_axum::resolve::Network;
use serde::Deserialize;

use crate::Secret;

/// The settings of an [`Evm`](super::Evm) rail.
///
/// [`Evm`](super::Evm) has an example.
///
/// Needs the feature `evm`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EvmSettings {
    pub(super) rpc: Secret,
    pub(super) chain_id: u64,
    pub(super) confirmations: NonZeroU64,
    #[serde(default = "default_max_fee_gwei")]
    pub(super) max_fee_gwei: u32,
    pub(super) tokens: Vec<TokenSettings>,
    #[serde(default)]
    pub(super) wallets: Vec<WalletSettings>,
    #[serde(skip)]
    pub(super) network: Network,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TokenSettings {
    pub(super) currency: String,
    pub(super) address: String,
    pub(super) decimals: u8,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WalletSettings {
    #[serde(deserialize_with = "crate::typed::party")]
    pub(super) owner: Did,
    pub(super) key: Secret,
}

fn default_max_fee_gwei() -> u32 {
    200
}

impl EvmSettings {
    /// A chain behind a JSON-RPC URL. A transaction counts once it is `confirmations` blocks
    /// deep, its own included.
    pub fn new(rpc: impl Into<Secret>, chain_id: u64, confirmations: NonZeroU64) -> Self {
        let (rpc, max_fee_gwei) = (rpc.into(), default_max_fee_gwei());
        Self {
            rpc,
            chain_id,
            confirmations,
            max_fee_gwei,
            tokens: Vec::new(),
            wallets: Vec::new(),
            network: Network::new(),
        }
    }

    /// Reaches the node with this network's proxy and certificate authorities.
    /// [`Services`](crate::Services) gives it the agent's.
    pub fn network(mut self, network: &Network) -> Self {
        self.network = network.clone();
        self
    }

    /// The contract that a currency stands for on this chain.
    pub fn token(mut self, currency: &str, address: &str, decimals: u8) -> Self {
        self.tokens.push(TokenSettings {
            currency: currency.into(),
            address: address.into(),
            decimals,
        });
        self
    }

    /// The key, in hex, of the account from which `owner` pays. Nothing else may send from it.
    pub fn wallet(mut self, owner: Did, key: impl Into<Secret>) -> Self {
        self.wallets.push(WalletSettings { owner, key: key.into() });
        self
    }

    /// The most that is offered per unit of gas. The default is 200 gwei.
    pub fn max_fee_gwei(self, max_fee_gwei: u32) -> Self {
        Self { max_fee_gwei, ..self }
    }
}
