//! The integration tests, as one binary with a module for each topic.

mod balance;
mod books;
mod client;
mod fleet;
mod grants;
mod held_keys;
mod policy;
mod protocols;
mod server;
