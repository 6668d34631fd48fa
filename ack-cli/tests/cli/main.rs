//! The built `ack` command, run as a user runs it.

mod accounts;
#[cfg(unix)]
mod backup;
mod call;
#[cfg(unix)]
mod company;
mod completions;
mod credential;
mod grant;
mod hints;
mod identity;
mod inspect;
mod network;
mod paying;
mod payments;
mod reference;
#[cfg(unix)]
mod relay;
mod sales;
#[cfg(target_os = "linux")]
mod scarcity;
mod serve;
#[cfg(unix)]
mod servers;
#[cfg(unix)]
mod setup;
mod shop;
mod user;
#[cfg(unix)]
mod year;
