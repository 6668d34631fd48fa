//! Selling over x402 and MPP, against a stand-in for the facilitator and the chain.

pub(crate) mod kit;

mod bad_input;
mod crashes;
mod extensions;
mod facilitator;
mod mcp;
mod offers;
mod once;
mod repeats;
mod settings;
mod unknown;
