//! Agent Commerce Kit for Axum.

pub use ack_tower::*;
