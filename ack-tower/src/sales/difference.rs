//! What a check finds.

use std::fmt;

/// One thing on which the seller's books and another record disagree.
///
/// [`Sales::check`](super::Sales::check) has an example.
///
/// Needs the feature `books`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    kind: DifferenceKind,
    subject: String,
    detail: String,
}

/// What a [`Difference`] is about.
///
/// [`Sales::check`](super::Sales::check) has an example.
///
/// Needs the feature `books`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum DifferenceKind {
    /// The service charged a payment whose receipt the seller has not been shown.
    NotInBooks,
    /// The books have a payment that no service has.
    NotAtService,
    /// The service charged a second payment for a quote that was sold once.
    PaidTwice,
    /// The amounts differ.
    Amount,
    /// The payers differ.
    Payer,
    /// The refunded amounts differ.
    Refunded,
    /// A settlement or a refund was begun, and the books do not have its end.
    Unfinished,
    /// A balance in the store is not the sum of its entries.
    Balance,
}

impl DifferenceKind {
    /// The name for programs, such as `not_in_books`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NotInBooks => "not_in_books",
            Self::NotAtService => "not_at_service",
            Self::PaidTwice => "paid_twice",
            Self::Amount => "amount",
            Self::Payer => "payer",
            Self::Refunded => "refunded",
            Self::Unfinished => "unfinished",
            Self::Balance => "balance",
        }
    }
}

impl Difference {
    pub(super) fn new(kind: DifferenceKind, subject: &str, detail: String) -> Self {
        Self { kind, subject: subject.to_owned(), detail }
    }

    /// What it is about.
    pub fn kind(&self) -> DifferenceKind {
        self.kind
    }

    /// The payment's id in the books, or the caller whose balance differs.
    pub fn subject(&self) -> &str {
        &self.subject
    }

    /// What each side says.
    pub fn detail(&self) -> &str {
        &self.detail
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}: {}", self.subject, self.kind.as_str(), self.detail)
    }
}
