//! x402, versions 1 and 2: the `exact` scheme on EVM chains.

pub(crate) mod wire;
