//! Grants, as owners sign them and servers judge them.

mod chains;
mod issuing;
mod kit;
mod owners;
mod records;
mod revocation;
mod rules;
mod single_use;
