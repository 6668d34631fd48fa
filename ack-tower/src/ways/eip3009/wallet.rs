//! A buyer's account on EVM chains, and the tokens that it may pay with.

use std::fmt;
use std::sync::Arc;

use crate::Error;
use crate::evm::node::Node;
use crate::evm::{Asset, EvmSigner};
use crate::resolve::Network;

/// Pays x402 and MPP sellers from an account on EVM chains.
///
/// It pays only with the tokens that it lists. Their decimals and EIP-712 domains come from that
/// list, and never from a seller. A budget counts each token by its symbol, such as `USDC`.
///
/// Needs the feature `x402` or `mpp`.
///
/// ```
/// # use ack_tower::{Agent, client::{Budget, Client, EvmWallet}, evm::{Chain, EvmKey}};
/// # fn example(agent: Agent, key: EvmKey) -> Result<(), ack_tower::Error> {
/// let wallet = EvmWallet::new(key, Chain::base().usdc());
/// let client = Client::builder(&agent).evm_wallet(wallet, Budget::per_day("5 USDC")?).build()?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct EvmWallet {
    pub(super) signer: Arc<dyn EvmSigner>,
    pub(super) tokens: Vec<(Asset, Option<Node>)>,
    pub(crate) uses_draft_nonce: bool,
}

impl EvmWallet {
    /// Pays with `asset`, from the account of `signer`.
    pub fn new(signer: impl EvmSigner, asset: Asset) -> Self {
        Self { signer: Arc::new(signer), tokens: vec![(asset, None)], uses_draft_nonce: false }
    }

    /// Pays with this token too.
    pub fn and(mut self, asset: Asset) -> Self {
        self.tokens.push((asset, None));
        self
    }

    /// Names a JSON-RPC node for the token that was listed last.
    ///
    /// A seller can cash an authorization whatever it answered. So only with a node does the client
    /// learn that one has expired unused, free its share of the budget, and pay anew by itself.
    pub fn node(mut self, url: &str) -> Result<Self, Error> {
        if let Some((_, node)) = self.tokens.last_mut() {
            *node = Some(Node::new(url, &Network::new())?);
        }
        Ok(self)
    }

    /// Makes MPP's nonce as the draft spells it, which sellers on mppx before 0.13 need.
    pub fn draft_mpp_nonce(mut self) -> Self {
        self.uses_draft_nonce = true;
        self
    }

    /// The same wallet, whose nodes are reached through `network`.
    pub(crate) fn in_network(mut self, network: &Network) -> Self {
        for node in self.tokens.iter_mut().filter_map(|(_, node)| node.as_mut()) {
            *node = node.in_network(network);
        }
        self
    }

    /// The first listed token that `is_asked`.
    pub(crate) fn asset(&self, is_asked: impl Fn(&Asset) -> bool) -> Option<&Asset> {
        self.tokens.iter().map(|(asset, _)| asset).find(|asset| is_asked(asset))
    }
}

impl fmt::Debug for EvmWallet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EvmWallet").field("address", &self.signer.address()).finish_non_exhaustive()
    }
}
