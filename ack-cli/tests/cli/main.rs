//! The built `ack` command, run as a user runs it.

mod accounts;
mod call;
mod credential;
mod grant;
mod identity;
mod inspect;
mod paying;
mod payments;
mod sales;
#[cfg(target_os = "linux")]
mod scarcity;
mod serve;
mod shop;
mod user;
