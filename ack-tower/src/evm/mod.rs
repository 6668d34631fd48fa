//! Payment in tokens such as USDC, on Ethereum and the blockchains that work like it (EVM chains).
//!
//! x402 and the Machine Payments Protocol (MPP) are two other protocols for paying over HTTP, which
//! need no payment service. A buyer signs an [`Authorization`], which permits moving one amount of
//! one [`Asset`] to one address, once. The seller has a [`Facilitator`] put it on the chain.
//!
//! A seller states its [`Terms`] once, and adds them to any price with `Price::or_x402` or
//! `Price::or_mpp`. A buyer needs an [`EvmKey`] or another [`EvmSigner`], in a `client::EvmWallet`.
//!
//! Needs the feature `evm`, which `x402` and `mpp` each switch on.
//!
//! # Example
//!
//! ```
//! use ack_tower::evm::Chain;
//!
//! // Be paid in USDC on the chain Base, at this address.
//! let terms = Chain::base()
//!     .usdc()
//!     .pay_to("0x71C7656EC7ab88b098defB751B7401B5f6d8976F")?
//!     .facilitator("https://facilitator.example.com")?
//!     .node("https://node.example.com")?;
//!
//! // USDC pays a price in dollars one for one, and has six decimals.
//! assert_eq!(terms.asset().subunits_of(&"0.05 USD".parse()?), Some(50_000.into()));
//! # Ok::<(), ack_tower::Error>(())
//! ```
// Each protocol uses a part of what is here.
#![cfg_attr(not(all(feature = "x402", feature = "mpp")), allow(dead_code))]

mod address;
mod asset;
mod authorization;
mod chain;
pub(crate) mod endpoint;
pub mod facilitator;
mod key;
pub(crate) mod node;
mod reason;
pub(crate) mod requirements;
mod terms;
#[cfg(feature = "books")]
pub(crate) mod transfer;

pub use address::{Address, Bytes32};
pub use asset::Asset;
pub use authorization::{Authorization, SignedAuthorization};
pub use chain::Chain;
pub use facilitator::Facilitator;
pub use key::{EvmKey, EvmSigner};
pub use reason::Reason;
pub use terms::{McpForm, Payee, Terms};
