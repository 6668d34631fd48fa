//! Writing to the agent's books.

use super::Agent;
use crate::books::{self, Books, BooksError, Entry, Kind};
use crate::{Code, Refusal};

impl Agent {
    /// The agent's books, if it keeps any.
    pub fn books(&self) -> Option<&dyn Books> {
        self.0.books.as_deref()
    }

    /// Writes all of these entries or none, durably. Without books it does nothing.
    ///
    /// An entry that lets a payment be served is refused if the seller has returned that payment.
    /// The books are read after the write, so that a refund that races with it is seen.
    pub(crate) async fn record(&self, entries: &[Entry]) -> Result<(), Refusal> {
        let Some(books) = self.books() else { return Ok(()) };
        let entries: Vec<_> = entries.iter().map(|e| e.clone().with_seller(self.did())).collect();
        books.record(&entries).await.map_err(books_failed)?;
        let serves = |kind| matches!(kind, Kind::Sale | Kind::TopUp | Kind::Answered);
        for entry in entries.iter().filter(|entry| serves(entry.kind())) {
            let Some(payment) = entry.payment() else { continue };
            if books::is_refunded(books, payment).await.map_err(books_failed)? {
                let detail = "the seller has refunded this payment";
                return Err(Refusal::new(Code::ReceiptRevoked, detail));
            }
        }
        Ok(())
    }
}

/// Logs the cause, which the caller does not get to see.
pub(crate) fn books_failed(error: BooksError) -> Refusal {
    tracing::error!(%error, "the books failed");
    Refusal::new(Code::BooksUnavailable, "the server cannot keep its books; try again")
}
