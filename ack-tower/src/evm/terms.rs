//! How a seller is paid in a token.

use std::sync::Arc;
use std::time::Duration;

use super::address::Address;
use super::asset::Asset;
use super::facilitator::Facilitator;
use super::node::Node;
use crate::Error;

impl Asset {
    /// Starts a seller's terms, with the address that is paid. The seller needs no key for it.
    pub fn pay_to(self, address: &str) -> Result<Payee, Error> {
        let pay_to: Address = address.parse()?;
        if pay_to == self.address() || pay_to.to_bytes() == [0; 20] {
            return Err(Error::invalid(format!(
                "what is paid to {pay_to} is lost: it is zero, or the token's own address"
            )));
        }
        Ok(Payee { asset: self, pay_to })
    }
}

/// A token and the address that is paid in it. A facilitator makes [`Terms`] of them.
///
/// [`Terms`] has an example.
///
/// Needs the feature `evm`.
#[derive(Debug, Clone)]
#[must_use]
pub struct Payee {
    asset: Asset,
    pay_to: Address,
}

impl Payee {
    /// Settles through the facilitator at `url`, which needs no signing in.
    pub fn facilitator(self, url: &str) -> Result<Terms, Error> {
        Ok(self.settled_by(Facilitator::new(url)?))
    }

    /// Settles through a facilitator that has been set up, as with an API key.
    pub fn settled_by(self, facilitator: Facilitator) -> Terms {
        Terms(Arc::new(Settings {
            asset: self.asset,
            pay_to: self.pay_to,
            facilitator,
            node: None,
            handler_time: Duration::from_secs(30),
            signs_receipts: false,
            mcp_form: None,
        }))
    }
}

/// How a seller is paid in one token: to which address, and through which facilitator. Make them
/// once, and add them to any number of prices.
///
/// Needs the feature `evm`.
///
/// ```
/// # use ack_tower::evm::Chain;
/// let usdc = Chain::base_sepolia()
///     .usdc()
///     .pay_to("0x71C7656EC7ab88b098defB751B7401B5f6d8976F")?
///     .facilitator("https://facilitator.example.com")?
///     .node("https://node.example.com")?;
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Terms(pub(crate) Arc<Settings>);

#[derive(Debug, Clone)]
pub(crate) struct Settings {
    pub(crate) asset: Asset,
    pub(crate) pay_to: Address,
    pub(crate) facilitator: Facilitator,
    pub(crate) node: Option<Node>,
    pub(crate) handler_time: Duration,
    pub(crate) signs_receipts: bool,
    pub(crate) mcp_form: Option<McpForm>,
}

/// How an MCP tool asks for payment. One answer cannot be both a result and an error, so the
/// seller picks.
///
/// [`Terms::mcp`] has an example.
///
/// Needs the feature `evm`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum McpForm {
    /// A tool's result with `isError`. It is x402's form, and mppx finds MPP's challenge in it too.
    ToolResult,
    /// The JSON-RPC error -32042. It is MPP's form, and x402's clients do not pay it.
    Error,
}

impl Terms {
    /// Asks this JSON-RPC node of the chain when the facilitator leaves open whether a payment
    /// was made. Without one, a buyer whose settlement got no answer may have paid for nothing.
    pub fn node(self, url: &str) -> Result<Self, Error> {
        let node = Node::new(url, self.0.facilitator.own_network())?;
        Ok(self.with(|settings| settings.node = Some(node)))
    }

    /// How long the handler may take to start its answer. An authorization that would expire
    /// sooner is refused, and the offers ask for one that lasts. The default is 30 seconds.
    pub fn handler_time(self, time: Duration) -> Self {
        self.with(|settings| settings.handler_time = time)
    }

    /// Signs x402's offers and receipts with the agent's key, by the offer-receipt extension. A
    /// receipt names the verified caller. The agent must be a did:web with an Ed25519 or P-256 key.
    pub fn signed_receipts(self) -> Self {
        self.with(|settings| settings.signs_receipts = true)
    }

    /// Asks for the price of an MCP tool inside the JSON-RPC answer, where the MCP clients of x402
    /// and MPP look. A request that is signed, as an ACK client's are, still gets a 402.
    ///
    /// ```
    /// # use ack_tower::evm::{McpForm, Terms};
    /// # fn tools(usdc: Terms) {
    /// let for_tools = usdc.mcp(McpForm::ToolResult);
    /// # }
    /// ```
    pub fn mcp(self, form: McpForm) -> Self {
        self.with(|settings| settings.mcp_form = Some(form))
    }

    /// The token in which the seller is paid, with its chain.
    pub fn asset(&self) -> &Asset {
        &self.0.asset
    }

    /// The address that is paid.
    pub fn pay_to(&self) -> Address {
        self.0.pay_to
    }

    fn with(mut self, set: impl FnOnce(&mut Settings)) -> Self {
        set(Arc::make_mut(&mut self.0));
        self
    }
}
