//! Paying and being paid by an EIP-3009 authorization, whichever of x402 and MPP has wrapped it.

pub(crate) mod ask;
pub(crate) mod buy;
pub(crate) mod proof;
pub(crate) mod transfer;
pub(crate) mod wallet;
