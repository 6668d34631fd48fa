//! A request as a pricer sees it.

use std::fmt;

use bytes::Bytes;
use http::request::Parts;
use http::{Extensions, HeaderMap, Method, Uri};

use crate::VerifiedPeer;
use crate::gate::endpoint::A2aCall;
use crate::gate::sent_uri;
use crate::proto::a2a::Message;

/// What a [pricer](super::AckPayLayer::dynamic) sees of a request.
///
/// A quote is bound to the method, the URL, the caller, and the body or an A2A message's parts. If
/// the price depends on anything else, name that in [`Price::variant`](super::Price::variant).
///
/// ```
/// # use ack_tower::{Error, Price, pay::PriceRequest};
/// async fn price(request: PriceRequest) -> Result<Price, Error> {
///     let is_urgent = request.headers().contains_key("x-urgent");
///     let (amount, variant) = if is_urgent { ("1 USD", "urgent") } else { ("0.05 USD", "usual") };
///     Ok(Price::new(amount, "did:web:receipts.example.com")?.variant(variant))
/// }
/// ```
pub struct PriceRequest {
    pub(super) head: Parts,
    pub(super) body: Bytes,
}

impl PriceRequest {
    /// The method.
    pub fn method(&self) -> &Method {
        &self.head.method
    }

    /// The URI as it arrived, before any nested router shortened it.
    pub fn uri(&self) -> &Uri {
        sent_uri(&self.head)
    }

    /// The headers.
    pub fn headers(&self) -> &HeaderMap {
        &self.head.headers
    }

    /// What outer layers have added.
    pub fn extensions(&self) -> &Extensions {
        &self.head.extensions
    }

    /// The body.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The caller, unless it is anonymous.
    pub fn peer(&self) -> Option<&VerifiedPeer> {
        self.head.extensions.get()
    }

    /// The A2A message, if one is being sent.
    pub fn message(&self) -> Option<&Message> {
        self.head.extensions.get::<A2aCall>()?.0.message.as_deref()
    }
}

impl fmt::Debug for PriceRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("PriceRequest").field("method", self.method()))
            .field("path", &self.uri().path())
            .finish_non_exhaustive()
    }
}
