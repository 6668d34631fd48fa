//! Decides whether a caller may do what it asks.

mod decision;
mod input;
mod ironbook;
#[cfg(feature = "rego")]
mod rego;

pub use decision::{Decision, Policy};
pub use input::PolicyInput;
#[cfg(feature = "ironbook")]
pub use ironbook::api::{IronBookApi, IronBookError};
pub use ironbook::book::{DecisionRequest, IronBook, NewAgent, Registration, TokenRequest};
#[cfg(feature = "rego")]
pub use rego::Rego;
