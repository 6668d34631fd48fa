//! The Machine Payments Protocol: the `evm` charge.

mod header;
pub(crate) mod wire;
