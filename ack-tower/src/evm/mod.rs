//! Tokens on EVM chains, which x402 and MPP pay with.
//!
//! A buyer signs an [`Authorization`]: leave to move one amount of one [`Asset`] to one address,
//! once. The seller has a [`Facilitator`] put it on the chain. A seller states its [`Terms`] once
//! and adds them to any price, and a buyer needs an [`EvmKey`] or another [`EvmSigner`].
//!
//! ```
//! use ack_tower::evm::Chain;
//!
//! let usdc = Chain::base()
//!     .usdc()
//!     .pay_to("0x71C7656EC7ab88b098defB751B7401B5f6d8976F")?
//!     .facilitator("https://facilitator.example.com")?
//!     .node("https://node.example.com")?;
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
