//! The other roles of the Agent Commerce Kit, as Axum routers.
//!
//! [`IdentityProvider`], [`ReceiptService`], [`PaymentService`] and the [`policy`] service run
//! alone or in one process, and keep their state in a [`Database`]. [`Services`] builds any of them
//! from [`Settings`], and with the feature `evm` an x402 facilitator too.
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod account;
mod call;
mod conflicts;
mod database;
mod digest;
mod error;
#[cfg(feature = "evm")]
mod facilitator;
mod guesses;
pub mod identity;
mod key_use;
mod money;
mod network;
mod operator;
pub mod payment;
mod period;
pub mod policy;
mod problem;
pub mod rail;
mod receipt;
mod register;
mod roster;
mod secret;
mod services;
mod settings;
#[doc(hidden)]
pub mod state;
mod typed;

pub use database::Database;
pub use error::{Error, ErrorKind};
pub use identity::IdentityProvider;
pub use key_use::KeyUse;
#[doc(hidden)]
pub use network::NetworkSettings;
pub use payment::PaymentService;
pub use payment::operators::Operator;
pub use receipt::ReceiptService;
pub use secret::Secret;
pub use services::Services;
pub use settings::Settings;
