//! What later layers may know of a request's verified signature, and what they may ask of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::{HeaderMap, HeaderName};

use crate::Agent;
use crate::proto::headers::GRANT;
use crate::proto::httpsig::{HttpSignature, Nonce};

/// The RFC 9421 signature with which a peer proved its DID.
#[derive(Debug, Clone)]
pub(crate) struct RequestSignature {
    thumbprint: String,
    fields: Vec<HeaderName>,
}

impl RequestSignature {
    /// `verified` has been checked, so its `keyid` is the thumbprint of the key that made it.
    pub(super) fn new(verified: &HttpSignature) -> Self {
        Self { thumbprint: verified.keyid().to_owned(), fields: verified.fields().collect() }
    }

    /// The RFC 7638 thumbprint of the key that signed.
    pub(crate) fn thumbprint(&self) -> &str {
        &self.thumbprint
    }

    /// Whether all of this header is covered, as it was sent or as a structured field.
    pub(crate) fn covers(&self, name: &HeaderName) -> bool {
        self.fields.contains(name)
    }
}

#[derive(Debug, Default)]
struct NonceWaived(AtomicBool);

/// Has the identity layers of `agent` accept a signature without a `nonce` on a request that carries
/// a grant, as the draft of grants allows. They run before a route is chosen, so this holds for all
/// of the agent's routes.
pub(crate) fn accept_signatures_without_nonce(agent: &Agent) {
    agent.part::<NonceWaived>().0.store(true, Ordering::Relaxed);
}

/// An agent's rule on nonces, which may change after its identity layers are made.
#[derive(Debug, Clone)]
pub(super) struct NonceRule(Arc<NonceWaived>);

impl NonceRule {
    pub(super) fn of(agent: &Agent) -> Self {
        Self(agent.part())
    }

    pub(super) fn for_request(&self, headers: &HeaderMap) -> Nonce {
        let is_waived = self.0.0.load(Ordering::Relaxed) && headers.contains_key(GRANT);
        if is_waived { Nonce::Optional } else { Nonce::Required }
    }
}
