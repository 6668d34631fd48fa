//! ACK-Pay: the seller signs a quote, and the buyer shows a receipt for it.

pub(crate) mod buy;
pub(crate) mod sell;
pub(crate) mod wallet;
