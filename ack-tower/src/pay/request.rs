//! A request as a pricer sees it.

use std::fmt;

use bytes::Bytes;
use http::request::Parts;
use http::{Extensions, HeaderMap, Method, Uri};

use crate::gate::call::{Call, Message};
use crate::gate::sent_uri;
use crate::proto::mcp::ToolCall;
use crate::{Refusal, VerifiedPeer};

/// What a [pricer](super::AckPayLayer::dynamic) sees of a request.
///
/// A quote is bound to the method, the URL, the caller, and the body, a message's parts or a
/// tool's name and arguments. If the price depends on anything else,
/// name that in [`Price::variant`](super::Price::variant).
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
    head: Parts,
    body: Bytes,
    call: Call,
}

impl PriceRequest {
    pub(super) fn new(head: &Parts, body: &Bytes) -> Self {
        Self { head: head.clone(), body: body.clone(), call: Call::of(&head.extensions) }
    }

    /// The HTTP method, to which the quote will be bound.
    pub fn method(&self) -> &Method {
        &self.head.method
    }

    /// The URI as it arrived, before any nested router shortened it.
    pub fn uri(&self) -> &Uri {
        sent_uri(&self.head)
    }

    /// The request's headers. A quote is not bound to them, so name those that set the price in a
    /// [variant](super::Price::variant).
    pub fn headers(&self) -> &HeaderMap {
        &self.head.headers
    }

    /// What outer layers have added.
    pub fn extensions(&self) -> &Extensions {
        &self.head.extensions
    }

    /// The whole body, which the layer has read already.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The caller, unless it is anonymous.
    pub fn peer(&self) -> Option<&VerifiedPeer> {
        self.head.extensions.get()
    }

    /// The A2A message, if one is being sent.
    pub fn message(&self) -> Option<&Message> {
        self.call.message()
    }

    /// At an MCP endpoint, the tool that is called. It is `None` for an empty body and for any
    /// other message. A body in which the server might find another tool, such as a batch, is an
    /// error, which the pricer should return.
    pub fn mcp_tool(&self) -> Result<Option<String>, Refusal> {
        ToolCall::name_in(&self.body)
    }
}

impl fmt::Debug for PriceRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("PriceRequest").field("method", self.method()))
            .field("path", &self.uri().path())
            .finish_non_exhaustive()
    }
}
