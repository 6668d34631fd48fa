//! The Machine Payments Protocol: the `evm` charge.
