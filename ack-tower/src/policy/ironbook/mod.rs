//! The Iron Book extension of A2A, and the API behind it.

#[cfg(feature = "ironbook")]
pub(super) mod api;
pub(super) mod book;
