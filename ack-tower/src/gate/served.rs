//! Decides whether a response counts as served. Sellers and buyers both ask here.

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderMap, HeaderValue, Response, response};
use http_body_util::{BodyExt, BodyStream};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::body::{Body, Peeked, events, has_type};
use crate::proto::a2a::call::is_error;
use crate::proto::a2a::sse::Decoder;
use crate::proto::headers::ACK_USE;
use crate::proto::json::Tree;

/// An error is short, so a longer answer or first event is taken for a success.
const MAX_ERROR_BYTES: usize = 64 * 1024;

/// The values of `ACK-Use`.
pub(crate) const SPENT: HeaderValue = HeaderValue::from_static("spent");
pub(crate) const RETURNED: HeaderValue = HeaderValue::from_static("returned");

/// A handler's word on whether its response is to be paid for. Put it in the response's extensions.
///
/// Without it, a 4xx, a 5xx and a JSON-RPC error give the use back, and all else keeps it. Uses are
/// given back only [so often](crate::Limits::give_backs). The buyer learns the outcome from the
/// header `ACK-Use`.
///
/// ```
/// # use ack_tower::{Body, Charge};
/// // The search was made, so it costs the same.
/// let response = http::Response::builder().status(404).extension(Charge::Keep).body(Body::default());
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Charge {
    /// The buyer has been served, so its receipt's use stays spent.
    Keep,
    /// The receipt can be used again.
    GiveBack,
    /// The same, however often it happens. It is for a failure of the seller's own, such as an
    /// upstream that is down. If a caller can bring it about, one payment buys work without end.
    Waive,
}

/// How a failure can show in a 200.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ErrorForm {
    /// It cannot.
    StatusOnly,
    /// The caller can make any request look like JSON-RPC, so only the exact error form counts.
    JsonRpc,
    A2a,
}

/// What is known of a response.
pub(crate) struct Verdict {
    pub(crate) is_served: bool,
    /// The error that a 200 holds.
    pub(crate) error: Option<Value>,
}

impl ErrorForm {
    /// For a request that is not an A2A call.
    pub(crate) fn of_request(body: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Envelope {
            #[serde(rename = "jsonrpc")]
            _version: IgnoredAny,
        }
        let is_object = body.trim_ascii_start().starts_with(b"{");
        let is_call = is_object && serde_json::from_slice::<Envelope>(body).is_ok();
        if is_call { Self::JsonRpc } else { Self::StatusOnly }
    }

    /// For a sale whose failures cost nothing however often. There a caller could have a model write
    /// its answer as the text of an error, so only what is sent as JSON or as events can be one.
    pub(crate) fn strict(self, response: &HeaderMap) -> Self {
        let types = [events::MEDIA_TYPE, "application/json"];
        let is_text = !types.iter().any(|media_type| has_type(response, media_type));
        if self == Self::JsonRpc && is_text { Self::StatusOnly } else { self }
    }

    /// Whether the response is served, if its head alone decides. The handler's word counts first,
    /// then the seller's, and then the status.
    pub(crate) fn by_head(self, head: &response::Parts) -> Option<bool> {
        let by_status = head.status.as_u16() < 400;
        word_on(head).or((!by_status || self == Self::StatusOnly).then_some(by_status))
    }

    /// Reads as much of the body as it takes, and loses none of it. For an event stream that means
    /// waiting for its first event.
    pub(crate) async fn judge(self, response: Response<Body>) -> (Verdict, Response<Body>) {
        let (head, mut body) = response.into_parts();
        let mut error = None;
        let may_hold_error = self != Self::StatusOnly && head.status.as_u16() < 400;
        if may_hold_error && word_on(&head) != Some(true) {
            if has_type(&head.headers, events::MEDIA_TYPE) {
                (error, body) = self.first_event(body).await;
            } else if has_type(&head.headers, "application/json") || body.known_size().is_some() {
                let peeked = body.peek(MAX_ERROR_BYTES).await;
                if let Peeked::Whole(json) = &peeked {
                    error = self.error_in(json);
                }
                body = peeked.into();
            }
        }
        let is_served = self.by_head(&head).unwrap_or(error.is_none());
        (Verdict { is_served, error }, Response::from_parts(head, body))
    }

    fn error_in(self, json: &[u8]) -> Option<Value> {
        serde_json::from_slice(json).ok().filter(|answer: &Value| match self {
            Self::StatusOnly => false,
            Self::JsonRpc => {
                answer["jsonrpc"] == "2.0"
                    && answer["error"].is_object()
                    && answer["result"].is_null()
            }
            Self::A2a => is_error(Tree::from(answer).root()),
        })
    }

    async fn first_event(self, mut body: Body) -> (Option<Value>, Body) {
        let (mut watch, mut frames, mut size) = (FirstEvent::new(self), Vec::new(), 0);
        let mut verdict = None;
        while verdict.is_none() && size <= MAX_ERROR_BYTES {
            let Some(frame) = body.frame().await else {
                body = Body::default();
                break;
            };
            let chunk = frame.as_ref().ok().and_then(|frame| frame.data_ref().cloned());
            frames.push(frame);
            let Some(chunk) = chunk else { break };
            size += chunk.len().max(1);
            verdict = watch.push(&chunk);
        }
        let body = Body::from_frames(stream::iter(frames).chain(BodyStream::new(body)));
        (verdict.and_then(|verdict| verdict.error), body)
    }
}

fn word_on(head: &response::Parts) -> Option<bool> {
    let by_handler = head.extensions.get::<Charge>().map(|charge| *charge == Charge::Keep);
    by_handler.or_else(|| {
        let said = head.headers.get(ACK_USE)?.as_bytes().trim_ascii();
        let is = |word: HeaderValue| said.eq_ignore_ascii_case(word.as_bytes());
        (is(SPENT) || is(RETURNED)).then(|| is(SPENT))
    })
}

/// Judges an event stream by its first event, while the stream is passed on.
pub(crate) struct FirstEvent(ErrorForm, Decoder);

impl FirstEvent {
    pub(crate) fn new(form: ErrorForm) -> Self {
        Self(form, Decoder::new(MAX_ERROR_BYTES))
    }

    /// `None` until the first event with data is whole.
    pub(crate) fn push(&mut self, chunk: &Bytes) -> Option<Verdict> {
        self.1.push(chunk);
        let error = loop {
            let Ok(event) = self.1.next() else { break None };
            if let Some(data) = event?.data.filter(|data| !data.is_empty()) {
                break self.0.error_in(&data);
            }
        };
        Some(Verdict { is_served: error.is_none(), error })
    }
}
