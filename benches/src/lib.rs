//! What the benchmarks share: a server, callers with fresh proofs, and ways to measure.

mod caller;
mod connection;
mod measure;
mod process;
mod server;
pub mod table;

pub use caller::{Caller, Req};
pub use connection::Connection;
pub use measure::{Comparison, cpu_time, median, resident_bytes};
pub use process::{Process, free_address, installed};
pub use server::{ORIGIN, Server, bare_app, call};
