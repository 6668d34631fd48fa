//! The ways to pay. Each knows its wire, and nothing of stores, budgets or handlers.

#[cfg(feature = "mpp")]
pub(crate) mod mpp;
#[cfg(feature = "x402")]
pub(crate) mod x402;
