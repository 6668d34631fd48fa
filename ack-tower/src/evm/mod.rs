//! Tokens on EVM chains, which x402 and MPP pay with.
