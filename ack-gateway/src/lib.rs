//! Agent Commerce Kit for any language: a proxy in front of a seller, and a wallet beside a buyer.
//!
//! [`Proxy`] is what `ack proxy` runs, and [`LocalWallet`] what `ack wallet` runs. They add no rules
//! to the library's: they read settings, and put its layers and its client behind a socket.
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod base_url;
mod headers;
mod proxy;
mod wallet;

pub use proxy::{Proxy, ProxySettings, SettingsError};
pub use wallet::{LocalWallet, WalletEndpoint};
