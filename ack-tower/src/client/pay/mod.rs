//! Paying for calls.
//!
//! A purchase is one [`record`] in the agent's store, written before each step that it takes. A
//! call [holds](held) the record while it works on it, and leaves it to the next call that makes
//! the same request if it does not get its answer. [`call`] has the steps.

mod budget;
mod call;
mod choice;
mod delivery;
mod handover;
mod held;
mod history;
mod invoice;
mod layer;
mod lease;
mod lookup;
mod metered;
mod meters;
mod open_calls;
mod ordering;
mod passes;
mod payer;
mod providing;
mod record;
mod refused;
mod rejection;
mod remote;
mod sending;
mod sequel;
mod spending;
mod unsettled;
mod upgrade;
mod verdict;
mod wanted;

pub use budget::Budget;
pub(super) use handover::Pending;
pub use history::{purchase_count, purchases};
pub use layer::{Pay, PayLayer};
pub(super) use payer::{Payer, Settings};
pub use remote::RemoteWallet;
pub(super) use remote::is_order;
