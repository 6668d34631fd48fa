//! What the benchmarks share: a server, callers with fresh proofs, and ways to measure.

mod caller;
mod connection;
mod measure;
mod server;

pub use caller::{Caller, Req};
pub use connection::Connection;
pub use measure::{Comparison, cpu_time, median, resident_bytes};
pub use server::{ORIGIN, Server, bare_app, call};
