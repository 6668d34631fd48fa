//! What can go wrong in a service.

use std::fmt;

/// A service could not do what was asked. The message names the cause and holds no secret.
///
/// ```
/// # use ack_services::{Error, ErrorKind};
/// let error = Error::new(ErrorKind::Unavailable, "the bank does not answer");
/// assert_eq!(error.kind(), ErrorKind::Unavailable);
/// ```
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What an [`Error`] is about.
///
/// [`Error`] has an example.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A value or setting is wrong.
    Invalid,
    /// There is no such record.
    NotFound,
    /// The record is in a state that does not allow this.
    Conflict,
    /// The database or another service failed. The same call may work later.
    Unavailable,
}

impl Error {
    /// An error of this kind, for those who implement this crate's traits.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    /// Says which setting is wrong.
    pub(crate) fn at(self, setting: &str) -> Self {
        match self.kind {
            ErrorKind::Invalid => Self::invalid(format!("{setting}: {self}")),
            _ => self,
        }
    }

    /// What the error is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<ack_axum::Error> for Error {
    fn from(error: ack_axum::Error) -> Self {
        match error.kind() {
            ack_axum::ErrorKind::Invalid => Self::invalid(error.to_string()),
            _ => Self::unavailable(error.to_string()),
        }
    }
}

/// `.db()?` for the result of a query. A `From` would put sqlx into the public API.
pub(crate) trait QueryResult<T> {
    fn db(self) -> Result<T, Error>;
}

impl<T> QueryResult<T> for Result<T, sqlx::Error> {
    fn db(self) -> Result<T, Error> {
        self.map_err(|error| Error::unavailable(format!("the database failed: {error}")))
    }
}
