//! Books that fail.

use std::fmt;

use crate::proto::error::{BoxError, Error, ErrorKind};

/// The books cannot be written or read. Callers get a 503; the cause goes to the log.
///
/// ```
/// # use ack_tower::books::BooksError;
/// assert_eq!(BooksError::new("the disk is full").to_string(), "the disk is full");
/// ```
#[derive(Debug)]
pub struct BooksError(BoxError);

impl BooksError {
    /// Wraps the cause, which must hold no password.
    pub fn new(cause: impl Into<BoxError>) -> Self {
        Self(cause.into())
    }
}

impl fmt::Display for BooksError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for BooksError {}

impl From<BooksError> for Error {
    fn from(error: BooksError) -> Self {
        Self::new(ErrorKind::Store, format!("the books failed: {error}"))
    }
}
