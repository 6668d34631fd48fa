//! The other roles of the Agent Commerce Kit, as Axum routers.

mod database;
mod error;
mod money;
pub mod policy;
pub mod rail;
mod secret;

pub use database::Database;
pub use error::{Error, ErrorKind};
pub use secret::Secret;
