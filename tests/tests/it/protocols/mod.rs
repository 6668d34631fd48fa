//! Selling over x402 and MPP, against a stand-in for the facilitator and the chain.
