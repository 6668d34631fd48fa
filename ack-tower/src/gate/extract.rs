//! Axum's extractor traits. They only read what the layers left in the request.

use std::fmt;

use axum::response::{IntoResponse, IntoResponseParts, Response, ResponseParts};
use http::request::Parts;

use super::Framing;
use super::served::Charge;
use crate::Refusal;

/// Why a handler's argument could not be had. It answers in the caller's protocol.
///
/// Needs the feature `axum`, which `ack-axum` always has.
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

    /// The check that failed, with its code and its message.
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

impl IntoResponseParts for Charge {
    type Error = std::convert::Infallible;

    fn into_response_parts(self, mut parts: ResponseParts) -> Result<ResponseParts, Self::Error> {
        parts.extensions_mut().insert(self);
        Ok(parts)
    }
}

/// Makes a type a handler's argument. It has `from_extensions`, and `find`, which is `None` when
/// its layer rightly left nothing.
macro_rules! extractor {
    ($name:ident) => {
        impl<S: Sync> axum::extract::OptionalFromRequestParts<S> for $name {
            type Rejection = $crate::gate::Rejection;

            async fn from_request_parts(
                head: &mut http::request::Parts,
                _: &S,
            ) -> Result<Option<Self>, Self::Rejection> {
                Self::find(&head.extensions).map_err(|why| Self::Rejection::new(why, head))
            }
        }

        impl<S: Sync> axum::extract::FromRequestParts<S> for $name {
            type Rejection = $crate::gate::Rejection;

            async fn from_request_parts(
                head: &mut http::request::Parts,
                _: &S,
            ) -> Result<Self, Self::Rejection> {
                let found = Self::from_extensions(&head.extensions);
                found.map_err(|why| Self::Rejection::new(why, head))
            }
        }
    };
}

pub(crate) use extractor;
