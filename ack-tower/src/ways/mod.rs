//! The ways to pay. Each knows its wire, and nothing of stores, budgets or handlers.

pub(crate) mod ack;
pub(crate) mod buying;
#[cfg(any(feature = "x402", feature = "mpp"))]
pub(crate) mod eip3009;
#[cfg(feature = "mpp")]
pub(crate) mod mpp;
pub(crate) mod order;
pub(crate) mod protocol;
pub(crate) mod selling;
#[cfg(feature = "x402")]
pub(crate) mod x402;
