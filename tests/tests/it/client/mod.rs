//! The client, the testing kit, and A2A between a client and a server.

mod kit;

mod a2a;
mod answers;
mod authorizations;
mod balances;
mod books;
mod budget;
mod compression;
mod evm;
mod formats;
mod network;
mod once;
mod passes;
mod paying;
mod processes;
mod quotes;
mod redirects;
mod remote;
mod responses;
mod stalls;
mod test_kit;
mod turned_down;
mod unfinished;
