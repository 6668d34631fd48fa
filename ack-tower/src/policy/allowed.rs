//! The outcome of the policy checks.

use std::fmt;
use std::sync::Arc;

use http::Extensions;
use serde_json::{Map, Value};

use super::Decision;
use crate::proto::Did;
use crate::{Code, Refusal};

/// Proof that a policy has allowed this request.
///
/// Only [`PolicyLayer`](super::PolicyLayer) and [`IronBookLayer`](super::IronBookLayer) make one.
/// Take it as a handler's argument, or read it with [`from_extensions`](Self::from_extensions). As
/// an `Option` it is `None` only when [`messages_only`](super::IronBookLayer::messages_only) let
/// the request by.
///
/// As a handler's argument it needs the feature `axum`, which `ack-axum` always has.
///
/// ```
/// # use ack_tower::policy::Allowed;
/// async fn report(allowed: Allowed) -> String {
///     format!("allowed, because {:?}", allowed.decision().reason())
/// }
/// ```
#[derive(Clone)]
pub struct Allowed(Arc<Facts>);

struct Facts {
    decision: Decision,
    context: Map<String, Value>,
    iron_book_did: Option<Did>,
}

/// In a request's extensions: a layer ran, and had nothing to decide.
#[derive(Clone)]
pub(super) struct Exempt;

impl Allowed {
    pub(super) fn new(
        decision: Decision,
        context: Map<String, Value>,
        iron_book_did: Option<Did>,
    ) -> Self {
        Self(Arc::new(Facts { decision, context, iron_book_did }))
    }

    /// The decision. Of several layers, it is that of the innermost.
    pub fn decision(&self) -> &Decision {
        &self.0.decision
    }

    /// The context that the policy saw. What the server did not set is the caller's own word.
    pub fn context(&self) -> &Map<String, Value> {
        &self.0.context
    }

    /// The agent whose one-shot token was accepted, if the request needed one.
    pub fn iron_book_did(&self) -> Option<&Did> {
        self.0.iron_book_did.as_ref()
    }

    /// The decision on the request that has these extensions.
    pub fn from_extensions(extensions: &Extensions) -> Result<Self, Refusal> {
        Self::find(extensions)?.ok_or_else(|| {
            let detail = "this request needed no decision, so the handler must take \
                          `Option<Allowed>`";
            Refusal::new(Code::Misconfigured, detail)
        })
    }

    fn find(extensions: &Extensions) -> Result<Option<Self>, Refusal> {
        let allowed = extensions.get::<Self>().cloned();
        if allowed.is_none() && extensions.get::<Exempt>().is_none() {
            let detail = "no policy has been asked: add `PolicyLayer` or `IronBookLayer` to this \
                          route";
            return Err(Refusal::new(Code::Misconfigured, detail));
        }
        Ok(allowed)
    }
}

impl fmt::Debug for Allowed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Allowed").field("decision", self.decision()))
            .field("iron_book_did", &self.iron_book_did())
            .finish_non_exhaustive()
    }
}

#[cfg(feature = "axum")]
mod extract {
    use axum::extract::{FromRequestParts, OptionalFromRequestParts};
    use http::request::Parts;

    use super::Allowed;
    use crate::Rejection;

    impl<S: Sync> OptionalFromRequestParts<S> for Allowed {
        type Rejection = Rejection;

        async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Option<Self>, Rejection> {
            Self::find(&head.extensions).map_err(|refusal| Rejection::new(refusal, head))
        }
    }

    impl<S: Sync> FromRequestParts<S> for Allowed {
        type Rejection = Rejection;

        async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, Rejection> {
            Self::from_extensions(&head.extensions).map_err(|refusal| Rejection::new(refusal, head))
        }
    }
}
