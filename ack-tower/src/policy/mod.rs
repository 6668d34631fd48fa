//! Decides whether a caller may do what it asks.
//!
//! [`PolicyLayer`] asks a [`Policy`] of your own, such as a closure or a Rego file.
//! [`IronBookLayer`] and [`IronBookClientLayer`] are the two ends of the Iron Book extension of
//! A2A, in which each message brings a one-shot token.

mod allowed;
mod common;
mod decision;
mod input;
pub(crate) mod ironbook;
mod layer;
#[cfg(feature = "rego")]
mod rego;
mod target;

pub use allowed::Allowed;
pub use decision::{Decision, Policy};
pub use input::PolicyInput;
#[cfg(feature = "ironbook")]
pub use ironbook::api::{IronBookApi, IronBookError};
pub use ironbook::book::{DecisionRequest, IronBook, NewAgent, Registration, TokenRequest};
pub use ironbook::client::{IronBookClient, IronBookClientLayer};
pub use ironbook::layer::{IronBookCheck, IronBookLayer};
pub use layer::{PolicyCheck, PolicyLayer};
#[cfg(feature = "rego")]
pub use rego::Rego;
pub use target::plain_path;
