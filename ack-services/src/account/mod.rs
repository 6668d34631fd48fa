//! Looking after accounts: holders read theirs and ask for payouts, and owners stop their agents.

mod agents;
mod client;
mod routes;
mod service;
mod views;

pub use client::Account;
pub use service::AccountService;
pub use views::{OwnedAgent, Stopped};

pub use crate::rail::ledger::{Payout, PayoutState, Statement};
pub use crate::roster::Standing;
