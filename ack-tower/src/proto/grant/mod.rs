//! What an owner lets an agent do: the grants of ACK's draft v2.

mod allowance;
mod chain;
mod constraint;
mod envelope;
mod field;
mod link;
mod narrowing;
mod new;
mod revocation;
#[cfg(test)]
mod tests;

pub use allowance::Allowance;
pub(crate) use chain::GrantName;
pub use chain::{Finding, Grant};
pub use constraint::Constraint;
pub(crate) use envelope::Unsigned;
pub use link::Link;
pub(crate) use link::{Lifetimes, wildcard_prefix};
pub use new::NewGrant;
pub use revocation::RevocationList;
