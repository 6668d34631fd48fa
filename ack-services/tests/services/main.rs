//! Runs on SQLite, or on PostgreSQL if `ACK_TEST_POSTGRES` names a server.

mod accounts;
mod allowances;
mod bodies;
mod identity;
#[cfg(all(feature = "evm", feature = "stripe"))]
mod instances;
mod load;
#[cfg(feature = "evm")]
mod openapi;
mod operators;
mod oversight;
mod payee;
mod payments;
#[cfg(all(feature = "evm", feature = "stripe"))]
mod peers;
mod rails;
mod receipts;
mod settings;
mod support;
