//! A token on a chain.

use super::address::Address;
use crate::Error;
use crate::proto::{Amount, Did, Money};

/// A token on one chain that can be moved by EIP-3009. [`Chain::usdc`](super::Chain::usdc) gives
/// the usual ones.
///
/// Needs the feature `evm`.
///
/// ```
/// # use ack_tower::evm::Asset;
/// let address = "0x1111111111111111111111111111111111111111".parse()?;
/// let euro = Asset::new(31337, address, "EURC", 6)?.with_domain("Euro Coin", "2").worth("EUR")?;
/// assert_eq!(euro.subunits_of(&"0.05 EUR".parse()?), Some(50_000.into()));
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Asset {
    chain_id: u64,
    address: Address,
    symbol: String,
    decimals: u8,
    worth: Option<String>,
    domain: (String, String),
}

impl Asset {
    /// The token at `address`. Its EIP-712 domain is its symbol and the version `2`, unless
    /// [`with_domain`](Self::with_domain) says otherwise.
    pub fn new(chain_id: u64, address: Address, symbol: &str, decimals: u8) -> Result<Self, Error> {
        let domain = (symbol.trim().into(), "2".into());
        let symbol = Money::new(Amount::ZERO, decimals, symbol.trim())?.currency().into();
        Ok(Self { chain_id, address, symbol, decimals, worth: None, domain })
    }

    pub(super) fn usdc(chain_id: u64, address: Address, name: &str) -> Self {
        let (symbol, worth) = ("USDC".into(), Some("USD".into()));
        Self { chain_id, address, symbol, decimals: 6, worth, domain: (name.into(), "2".into()) }
    }

    /// Sets the `name` and `version` of the token's EIP-712 domain. Its contract tells them.
    pub fn with_domain(self, name: impl Into<String>, version: impl Into<String>) -> Self {
        Self { domain: (name.into(), version.into()), ..self }
    }

    /// Lets one token pay for one unit of `currency`, as USDC does for `USD`.
    pub fn worth(self, currency: &str) -> Result<Self, Error> {
        let worth = Money::new(Amount::ZERO, 0, currency.trim())?.currency().to_owned();
        Ok(Self { worth: Some(worth), ..self })
    }

    /// The id of its chain.
    pub fn chain_id(&self) -> u64 {
        self.chain_id
    }

    /// The CAIP-2 id of its chain, such as `eip155:8453`.
    pub fn network(&self) -> String {
        format!("eip155:{}", self.chain_id)
    }

    /// The address of its contract.
    pub fn address(&self) -> Address {
        self.address
    }

    /// Its symbol, which is the currency of its amounts.
    pub fn symbol(&self) -> &str {
        &self.symbol
    }

    /// How many places its smallest unit lies behind the point.
    pub fn decimals(&self) -> u8 {
        self.decimals
    }

    /// The name and the version in its EIP-712 domain.
    pub fn domain(&self) -> (&str, &str) {
        (&self.domain.0, &self.domain.1)
    }

    /// Turns a count of the token's smallest unit into an amount of money.
    pub fn money(&self, subunits: Amount) -> Result<Money, Error> {
        Money::new(subunits, self.decimals, &self.symbol)
    }

    /// What `money` is in the token's smallest unit. `None` if it is in a currency that the token
    /// does not pay, or would have to be rounded.
    pub fn subunits_of(&self, money: &Money) -> Option<Amount> {
        let currency = money.currency();
        let is_paid = currency == self.symbol() || Some(currency) == self.worth.as_deref();
        Some(money.rescale(self.decimals()).filter(|_| is_paid)?.subunits())
    }

    /// The did:pkh of an account on its chain.
    pub(crate) fn did_of(&self, account: Address) -> Result<Did, Error> {
        format!("did:pkh:{}:{account}", self.network()).parse()
    }
}
