//! Allowances: an agent orders a payment, and its owner's account is charged.
//!
//! The owner is the transfer's payer, so the lock that every write of a payment holds also covers
//! all totals and cut-offs of that owner.

pub(super) mod account;
pub(super) mod cut_offs;
pub(crate) mod settings;
pub(crate) mod spending;
pub(super) mod totals;
