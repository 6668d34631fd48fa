//! Keeps calls away from the agent's payment service. It takes a signed request for the agent's own
//! order, and would pay that outside the budget and without asking the owner.

use std::sync::{Mutex, PoisonError};

use ack_axum::Agent;
use ack_axum::proto::Did;
use url::{Origin, Url};

use super::failure::{Failure, NOT_ALLOWED, UNAVAILABLE};

#[derive(Debug)]
pub(super) struct PaymentService {
    did: Did,
    /// Its document's latest word, so that calls which need no payment outlast its outages.
    last_known: Mutex<Option<Vec<Origin>>>,
}

impl PaymentService {
    pub(super) fn new(did: Did) -> Self {
        Self { did, last_known: Mutex::default() }
    }

    /// A redirect to another origin is not signed, so the first URL is the only one that counts.
    pub(super) async fn check(&self, agent: &Agent, url: &Url) -> Result<(), Failure> {
        let document = agent.resolve(&self.did).await;
        let mut known = self.last_known.lock().unwrap_or_else(PoisonError::into_inner);
        match document {
            Ok(document) => {
                let listed = document.service("PaymentService").and_then(|url| url.parse().ok());
                let urls = listed.into_iter().chain(self.did.base_url());
                *known = Some(urls.map(|url: Url| url.origin()).collect());
            }
            Err(refusal) if known.is_none() => {
                let why = format_args!("cannot look up the payment service: {}", refusal.detail());
                return Err(Failure::new(UNAVAILABLE, why));
            }
            Err(_) => {}
        }
        if known.iter().flatten().any(|origin| *origin == url.origin()) {
            return Err(Failure::new(NOT_ALLOWED, "only the wallet calls its payment service"));
        }
        Ok(())
    }
}
