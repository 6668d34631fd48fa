//! Agent Commerce Kit layers for any Tower service.
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod client;
pub mod policy;
pub mod proto;
pub mod store;

pub use proto::error::{BoxError, Error, ErrorKind};
pub use proto::refusal::{Code, Refusal};
