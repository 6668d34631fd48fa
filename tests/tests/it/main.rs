//! The integration tests, as one binary with a module for each topic.

mod client;
mod fleet;
mod policy;
mod server;
