//! The outcome of the identity checks.

use std::fmt;
use std::sync::Arc;

use http::Extensions;

use super::request_signature::RequestSignature;
use crate::proto::{Did, DidDocument, Token};
use crate::{Code, Refusal};

/// The caller, once its signature has been checked and it has been found trusted.
///
/// Only the identity checks make one. Take it as a handler's argument, or read it with
/// [`from_extensions`](Self::from_extensions). As an `Option` it is `None` only when an
/// [optional](super::AckIdLayer::optional) layer saw no proof, or the caller is a
/// [bot](super::VerifiedBot).
///
/// As a handler's argument it needs the feature `axum`, which `ack-axum` always has.
///
/// ```
/// # use ack_tower::VerifiedPeer;
/// async fn whoami(peer: VerifiedPeer) -> String {
///     format!("{} is owned by {:?}", peer.did(), peer.controller())
/// }
/// ```
#[derive(Clone)]
pub struct VerifiedPeer(pub(super) Arc<Facts>);

#[derive(Clone)]
pub(super) struct Facts {
    /// The agent that checked.
    pub(super) verifier: Did,
    pub(super) did: Did,
    pub(super) controller: Option<Did>,
    /// As it was shown, so that a second layer can judge it by its own trust.
    pub(super) credential: Option<Token>,
    pub(super) document: DidDocument,
    pub(super) signature: Option<RequestSignature>,
}

/// In a request's extensions: a layer ran, and let the caller in without a DID.
#[derive(Clone)]
pub(super) struct Anonymous;

impl VerifiedPeer {
    /// The peer's DID. Key your records by [`Did::canonical`].
    pub fn did(&self) -> &Did {
        &self.0.did
    }

    /// The peer's owner, as a trusted issuer vouches. It is known only under
    /// [`Trust::issuers`](super::Trust::issuers).
    pub fn controller(&self) -> Option<&Did> {
        self.0.controller.as_ref()
    }

    /// The credential that names the [`controller`](Self::controller).
    pub fn credential(&self) -> Option<&Token> {
        self.0.controller.as_ref().and(self.0.credential.as_ref())
    }

    /// The caller of the request that has these extensions.
    pub fn from_extensions(extensions: &Extensions) -> Result<Self, Refusal> {
        Self::find(extensions)?
            .ok_or_else(|| Refusal::new(Code::ProofMissing, "this route needs a proof of identity"))
    }

    /// `None` if the peer signed only an A2A message, which covers no header.
    pub(crate) fn request_signature(&self) -> Option<&RequestSignature> {
        self.0.signature.as_ref()
    }

    pub(super) fn with_signature(mut self, signature: Option<RequestSignature>) -> Self {
        Arc::make_mut(&mut self.0).signature = signature;
        self
    }

    pub(crate) fn find(extensions: &Extensions) -> Result<Option<Self>, Refusal> {
        let peer = extensions.get::<Self>().cloned();
        if peer.is_none() && extensions.get::<Anonymous>().is_none() {
            let detail = "the caller has not been identified: add `AckIdLayer` around this route, \
                          outside its policy and payment layers";
            return Err(Refusal::new(Code::Misconfigured, detail));
        }
        Ok(peer)
    }
}

#[cfg(feature = "axum")]
crate::gate::extractor!(VerifiedPeer);

impl fmt::Debug for VerifiedPeer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("VerifiedPeer").field("did", self.did()))
            .field("controller", &self.controller())
            .finish_non_exhaustive()
    }
}
