//! The answer to a call that its balance does not cover.

use http::request::Parts;
use http::{HeaderMap, Response};

use super::account::Outcome;
use crate::gate::Framing;
use crate::pay::checkout::Checkout;
use crate::ways::selling::Rejected;
use crate::{Body, Code, Refusal};

/// What that answer needs to know of the request.
pub(super) struct Shortfall {
    checkout: Checkout,
    headers: HeaderMap,
    framing: Framing,
}

impl Shortfall {
    pub(super) fn new(checkout: Checkout, head: &Parts) -> Self {
        let (headers, framing) = (head.headers.clone(), Framing::of(&head.extensions).clone());
        Self { checkout, headers, framing }
    }

    /// A quote for a top-up if that would help, and else a refusal.
    pub(super) async fn answer(&self, why: Result<Outcome, Refusal>) -> Response<Body> {
        self.quote(why).await.unwrap_or_else(|refusal| self.framing.refuse(refusal))
    }

    async fn quote(&self, why: Result<Outcome, Refusal>) -> Result<Response<Body>, Refusal> {
        let why = match why? {
            Outcome::Crowded => {
                let detail = "too many calls are running on this balance";
                return Err(Refusal::new(Code::Overloaded, detail));
            }
            Outcome::Unbooked => {
                let detail = "the server cannot keep its books; try again";
                return Err(Refusal::new(Code::BooksUnavailable, detail));
            }
            Outcome::NoHold => {
                let detail = "the call's reservation has lapsed; try again";
                return Err(Refusal::new(Code::StoreUnavailable, detail));
            }
            Outcome::Held => "calls that are still running have reserved the balance",
            _ => "the balance is too small for a call",
        };
        self.checkout.reject(&self.headers, Rejected::declined(why)).await
    }
}
