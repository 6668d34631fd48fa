//! Runs on SQLite, or on PostgreSQL if `ACK_TEST_POSTGRES` names a server.

mod rails;
mod support;
