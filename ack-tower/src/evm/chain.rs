//! The chains that are known by name.

use std::fmt;
use std::str::FromStr;

use alloy_primitives::hex;

use super::address::Address;
use super::asset::Asset;
use crate::Error;
use crate::proto::error::quoted;

/// A well-known chain, with Circle's USDC on it. For another chain or token, make an [`Asset`].
///
/// It parses from its name or its CAIP-2 id: `base`, `base-sepolia`, `ethereum`, `arbitrum`,
/// `arbitrum-sepolia`, `avalanche`, `avalanche-fuji`, `polygon` or `polygon-amoy`.
///
/// Needs the feature `evm`.
///
/// ```
/// # use ack_tower::evm::Chain;
/// assert_eq!("eip155:84532".parse::<Chain>()?, Chain::base_sepolia());
/// assert_eq!("polygon".parse::<Chain>()?.usdc().decimals(), 6);
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Chain {
    id: u64,
    name: &'static str,
    usdc: [u8; 20],
    /// The name in the token's EIP-712 domain, which differs between chains.
    usdc_name: &'static str,
}

const fn chain(id: u64, name: &'static str, usdc: [u8; 20], usdc_name: &'static str) -> Chain {
    Chain { id, name, usdc, usdc_name }
}

const KNOWN: [Chain; 9] = [
    chain(8453, "base", hex!("833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"), "USD Coin"),
    chain(84532, "base-sepolia", hex!("036CbD53842c5426634e7929541eC2318f3dCF7e"), "USDC"),
    chain(1, "ethereum", hex!("A0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"), "USD Coin"),
    chain(42161, "arbitrum", hex!("af88d065e77c8cC2239327C5EDb3A432268e5831"), "USD Coin"),
    chain(421614, "arbitrum-sepolia", hex!("75faf114eafb1BDbe2F0316DF893fd58CE46AA4d"), "USD Coin"),
    chain(43114, "avalanche", hex!("B97EF9Ef8734C71904D8002F8b6Bc66Dd9c48a6E"), "USD Coin"),
    chain(43113, "avalanche-fuji", hex!("5425890298aed601595a70AB815c96711a31Bc65"), "USD Coin"),
    chain(137, "polygon", hex!("3c499c542cEF5E3811e1192ce70d8cC03d5c3359"), "USD Coin"),
    chain(80002, "polygon-amoy", hex!("41E94Eb019C0762f9Bfcf9Fb1E58725BfB0e7582"), "USDC"),
];

impl Chain {
    /// The main network of the chain Base, whose money is real.
    pub const fn base() -> Self {
        KNOWN[0]
    }

    /// Base's test network, whose money is worth nothing.
    pub const fn base_sepolia() -> Self {
        KNOWN[1]
    }

    /// The chain's id, such as 8453.
    pub const fn id(self) -> u64 {
        self.id
    }

    /// USDC on this chain. It pays a price in `USDC` or in `USD`.
    pub fn usdc(self) -> Asset {
        Asset::usdc(self.id, Address::from_bytes(self.usdc), self.usdc_name)
    }
}

impl FromStr for Chain {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.trim().to_ascii_lowercase().replace(['_', ' '], "-");
        let id = name.strip_prefix("eip155:").unwrap_or(&name).parse().ok();
        KNOWN.into_iter().find(|chain| chain.name == name || Some(chain.id) == id).ok_or_else(
            || {
                let names = KNOWN.map(|chain| chain.name).join(", ");
                Error::invalid(format!("{} is not one of the chains {names}", quoted(text)))
            },
        )
    }
}

/// Prints the name.
impl fmt::Display for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}
