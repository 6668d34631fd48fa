//! The other roles of the Agent Commerce Kit, as Axum routers.

mod database;
mod error;

pub use database::Database;
pub use error::{Error, ErrorKind};
