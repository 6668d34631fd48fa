//! The ways to pay. Each knows its wire, and nothing of stores, budgets or handlers.

pub(crate) mod ack;
#[cfg(feature = "mpp")]
pub(crate) mod mpp;
pub(crate) mod selling;
#[cfg(feature = "x402")]
pub(crate) mod x402;
