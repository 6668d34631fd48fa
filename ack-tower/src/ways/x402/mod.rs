//! x402, versions 1 and 2: the `exact` scheme on EVM chains.

pub(crate) mod buy;
pub(crate) mod listing;
pub(crate) mod sell;
mod signed;
pub(crate) mod wire;
