//! The built `ack` command, run as a user runs it.

mod call;
mod credential;
mod grant;
mod identity;
mod inspect;
mod network;
mod paying;
mod payments;
mod sales;
#[cfg(target_os = "linux")]
mod scarcity;
mod serve;
mod shop;
mod user;
