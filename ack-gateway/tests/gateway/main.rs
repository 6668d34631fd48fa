//! The proxy and the wallet, over real sockets on loopback.

mod bots;
mod connections;
mod forwarding;
mod grants;
mod identity;
mod kit;
mod mcp;
mod metering;
mod paths;
mod selling;
mod settings;
mod wallet;
