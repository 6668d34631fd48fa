//! Tells the caller what has become of its money.

use http::Extensions;

use super::transport::Outcome;
use super::{ClientError, ClientErrorKind, Purchase};

/// In a response's extensions: what the same call would do if it were made again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    /// The seller served it with a success. If the answer has not arrived, it is asked for again.
    Served,
    /// It has ended, with a failure that the seller charges for or that cost nothing.
    Ended,
    /// It goes on with the same payment.
    Open,
    /// The seller will not serve it for this payment, probably for this reason.
    TurnedDown(&'static str),
}

const GOES_ON: &str = "the same call goes on with the same payment";

/// Adds to an error what the extensions of its response say of a payment.
pub(super) fn blame(extensions: &Extensions, error: ClientError) -> ClientError {
    let error = error.with_purchase(extensions.get::<Purchase>());
    match extensions.get::<Fate>() {
        Some(Fate::Served) => incomplete(error),
        Some(Fate::Open) => error.with_advice(GOES_ON),
        Some(Fate::TurnedDown(cause)) => error.turned_down(cause),
        Some(Fate::Ended) | None => error,
    }
}

/// Writes the purchase and its fate into a response or an error.
pub(super) fn tell(outcome: Outcome, purchase: Option<Purchase>, fate: Fate) -> Outcome {
    let mut facts = Extensions::new();
    if let Some(purchase) = purchase {
        facts.insert(purchase);
        facts.insert(fate);
    } else if matches!(fate, Fate::TurnedDown(_)) {
        facts.insert(fate);
    }
    match outcome {
        Ok(mut response) => {
            response.extensions_mut().extend(facts);
            Ok(response)
        }
        Err(error) => Err(blame(&facts, error)),
    }
}

/// The same failure, after the server has served the request that was paid for.
pub(super) fn incomplete(error: ClientError) -> ClientError {
    error.with_kind(ClientErrorKind::Incomplete, "paid for and served, but not completed")
}
