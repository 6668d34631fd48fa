//! The Machine Payments Protocol: the `evm` charge.

mod header;
pub(crate) mod sell;
pub(crate) mod wire;
