//! Kept answers: a call that is repeated with the same key gets the first answer again.
//!
//! An [`Intent`] names one intended call. Its [`Record`] in the store says how far the call has
//! come, and a [`Run`] is this process's hold on that record.

mod copy;
mod intent;
mod key;
mod record;
mod room;
mod run;

pub(crate) use copy::{OnLoss, keep, snapshot};
pub(crate) use intent::{Begun, Intent, Keeping, Repeat, in_progress};
pub(crate) use key::key_of;
pub(crate) use record::{KeptAnswer, Record, Stage, Stored};
pub(crate) use run::Run;
