//! Axum's extractor traits. They only read what the layers left in the request.

use std::fmt;

use axum::extract::{FromRequestParts, OptionalFromRequestParts};
use axum::response::{IntoResponse, IntoResponseParts, Response, ResponseParts};
use http::request::Parts;

use super::Framing;
use super::served::Charge;
use crate::{PaidReceipt, Refusal, Reply, VerifiedMessage, VerifiedPeer};

/// Why a handler's argument could not be had. It answers in the caller's protocol.
///
/// ```
/// # use ack_tower::{Rejection, VerifiedPeer};
/// async fn whoami(peer: Result<VerifiedPeer, Rejection>) -> String {
///     peer.map_or_else(|why| why.refusal().code().to_string(), |peer| peer.did().to_string())
/// }
/// ```
#[derive(Debug)]
pub struct Rejection(Box<(Refusal, Framing)>);

impl Rejection {
    pub(crate) fn new(refusal: Refusal, head: &Parts) -> Self {
        Self(Box::new((refusal, Framing::of(&head.extensions).clone())))
    }

    /// The reason.
    pub fn refusal(&self) -> &Refusal {
        &self.0.0
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.refusal().fmt(f)
    }
}

impl std::error::Error for Rejection {}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let (refusal, framing) = *self.0;
        framing.refuse(refusal).into_response()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        Framing::Http.refuse(self).into_response()
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        http::Response::<crate::Body>::from(self).into_response()
    }
}

impl IntoResponseParts for Charge {
    type Error = std::convert::Infallible;

    fn into_response_parts(self, mut parts: ResponseParts) -> Result<ResponseParts, Self::Error> {
        parts.extensions_mut().insert(self);
        Ok(parts)
    }
}

/// Each type has `from_extensions`, and `find`, which is `None` when its layer rightly left nothing.
macro_rules! extractors {
    ($($name:ident),*) => {$(
        impl<S: Sync> OptionalFromRequestParts<S> for $name {
            type Rejection = Rejection;

            async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Option<Self>, Rejection> {
                Self::find(&head.extensions).map_err(|refusal| Rejection::new(refusal, head))
            }
        }

        impl<S: Sync> FromRequestParts<S> for $name {
            type Rejection = Rejection;

            async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, Rejection> {
                Self::from_extensions(&head.extensions).map_err(|refusal| Rejection::new(refusal, head))
            }
        }
    )*};
}

extractors!(VerifiedPeer, VerifiedMessage, PaidReceipt);
