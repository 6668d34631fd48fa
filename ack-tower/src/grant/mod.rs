//! What an owner lets its agent do, where, and until when.
//!
//! Grants follow a draft of ACK's second version, so what travels may still change.

pub use crate::proto::grant::{Constraint, Finding, Grant, Link, NewGrant, RevocationList};
