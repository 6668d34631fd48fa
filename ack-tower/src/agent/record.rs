//! Writing to the agent's books.

use super::Agent;
use crate::books::{Books, BooksError, Entry, Kind, Query};
use crate::{Code, Refusal};

impl Agent {
    /// The agent's books, if it keeps any.
    pub fn books(&self) -> Option<&dyn Books> {
        self.0.books.as_deref()
    }

    /// Writes all of these entries or none, durably. Without books it does nothing.
    ///
    /// An entry that lets a payment be served is refused if the seller has returned that payment,
    /// and a top-up if the payment stands as a sale, which the seller may return.
    /// The books are read after the write, so that a refund that races with it is seen.
    pub(crate) async fn record(&self, entries: &[Entry]) -> Result<(), Refusal> {
        let Some(books) = self.books() else { return Ok(()) };
        let entries: Vec<_> = entries.iter().map(|e| e.clone().with_seller(self.did())).collect();
        books.record(&entries).await.map_err(books_failed)?;
        for entry in &entries {
            let Some((payment, (kind, code, detail))) =
                entry.payment().zip(barred_by(entry.kind()))
            else {
                continue;
            };
            let query = Query::new().of_payment(payment).of_kinds([kind]);
            if !books.read(&query).await.map_err(books_failed)?.is_empty() {
                return Err(Refusal::new(code, detail));
            }
        }
        Ok(())
    }
}

/// The entry of the same payment that bars one of this kind, and what the caller is then told.
fn barred_by(kind: Kind) -> Option<(Kind, Code, &'static str)> {
    match kind {
        Kind::Sale | Kind::Answered => {
            Some((Kind::Refunding, Code::ReceiptRevoked, "the seller has refunded this payment"))
        }
        Kind::TopUp => {
            let detail = "the top-up settled too late to be credited; ask the seller for a refund";
            Some((Kind::Sale, Code::SaleUnanswered, detail))
        }
        _ => None,
    }
}

/// Logs the cause, which the caller does not get to see.
fn books_failed(error: BooksError) -> Refusal {
    tracing::error!(%error, "the books failed");
    Refusal::new(Code::BooksUnavailable, "the server cannot keep its books; try again")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::books::MemoryBooks;
    use crate::proto::{Algorithm, PrivateKey};

    #[tokio::test]
    async fn a_late_top_up_is_credited_or_can_be_refunded_and_never_both() {
        for stands in [Kind::Sale, Kind::TopUp] {
            let (books, key) =
                (MemoryBooks::new(), PrivateKey::generate(Algorithm::EdDsa).unwrap());
            let agent = Agent::builder(key).books(books.clone()).build().unwrap();
            let (now, amount) = (agent.now(), "1 USD".parse().unwrap());
            let top_up = Entry::of_payment(Kind::TopUp, "p", now, amount).with_balance("default");
            let swept = [top_up.then(Kind::Settling, now).then(Kind::Sale, now)];
            if stands == Kind::Sale {
                books.record(&swept).await.unwrap();
            }
            let refused = agent.record(&[top_up]).await.err().map(|refusal| refusal.code());
            books.record(&swept).await.unwrap();
            let [entry] = &books.entries()[..] else { panic!("the payment is there twice") };
            let expected = match stands {
                Kind::Sale => (Some(Code::SaleUnanswered), None),
                _ => (None, Some("default")),
            };
            assert_eq!((entry.kind(), (refused, entry.balance())), (stands, expected));
        }
    }
}
