//! The Machine Payments Protocol: the `evm` charge.

pub(crate) mod buy;
mod header;
pub(crate) mod sell;
pub(crate) mod wire;
