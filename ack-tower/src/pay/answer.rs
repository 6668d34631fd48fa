//! Decides from a paid request's response whether the use stays spent.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream;
use http::Response;
use http_body_util::BodyExt;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::spend::Spend;
use crate::body::{Peeked, events, has_type};
use crate::gate::{Undo, caching};
use crate::proto::a2a::call::is_error;
use crate::proto::a2a::sse::Decoder;
use crate::proto::json::Tree;
use crate::{Body, BoxError};

/// An error is short, so a longer answer or first event is taken for a success.
const MAX_ERROR_BYTES: usize = 64 * 1024;

/// A handler's word on whether its response is to be paid for. Put it in the response's extensions.
///
/// Without it, a 4xx, a 5xx and a JSON-RPC error give the use back, and all else keeps it. Uses are
/// given back only [so often](crate::Limits::give_backs).
///
/// ```
/// # use ack_tower::{Body, Charge};
/// // The search was made, so it costs the same.
/// let response = http::Response::builder().status(404).extension(Charge::Keep).body(Body::default());
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Charge {
    /// The use stays spent.
    Keep,
    /// The receipt can be used again.
    GiveBack,
}

/// How a failure can show in a 200.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum InBand {
    Never,
    /// The caller can make any request look like JSON-RPC, so only the exact error form counts.
    JsonRpc,
    A2a,
}

impl InBand {
    /// For a request that is not an A2A call.
    pub(super) fn of(body: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Envelope {
            #[serde(rename = "jsonrpc")]
            _version: IgnoredAny,
        }
        let is_object = body.trim_ascii_start().starts_with(b"{");
        let is_call = is_object && serde_json::from_slice::<Envelope>(body).is_ok();
        if is_call { Self::JsonRpc } else { Self::Never }
    }

    fn is_failure(self, json: &[u8]) -> bool {
        serde_json::from_slice(json).is_ok_and(|answer: Value| match self {
            Self::Never => false,
            Self::JsonRpc => {
                answer["jsonrpc"] == "2.0"
                    && answer["error"].is_object()
                    && answer["result"].is_null()
            }
            Self::A2a => is_error(Tree::from(&answer).root()),
        })
    }
}

pub(super) async fn settle(
    spend: Arc<Spend>,
    in_band: InBand,
    response: Response<Body>,
) -> Response<Body> {
    let (mut head, mut body) = response.into_parts();
    caching::make_private(&mut head.headers);
    let charge = head.extensions.get::<Charge>().copied();
    let mut has_failed = charge.map_or(head.status.as_u16() >= 400, |c| c == Charge::GiveBack);
    if in_band != InBand::Never && charge.is_none() && !has_failed {
        if has_type(&head.headers, events::MEDIA_TYPE) {
            body = watch_first_event(spend.clone(), in_band, body);
        } else if has_type(&head.headers, "application/json") || body.known_size().is_some() {
            let peeked = body.peek(MAX_ERROR_BYTES).await;
            has_failed = matches!(&peeked, Peeked::Whole(json) if in_band.is_failure(json));
            body = peeked.into();
        }
    }
    if has_failed {
        spend.give_back().await;
        return Response::from_parts(head, body);
    }
    spend.answered();
    if charge.is_none() {
        head.extensions.insert(Undo(Arc::new(move || {
            let spend = spend.clone();
            Box::pin(async move { spend.give_back().await })
        })));
    }
    Response::from_parts(head, body)
}

/// Passes a stream on as it comes. If it starts with an error, the use is back before the caller
/// can see that.
fn watch_first_event(spend: Arc<Spend>, in_band: InBand, body: Body) -> Body {
    let watch = Some((spend, Decoder::new(MAX_ERROR_BYTES)));
    Body::from_frames(stream::try_unfold((body, watch), move |(mut body, mut watch)| async move {
        let Some(frame) = body.frame().await.transpose()? else { return Ok::<_, BoxError>(None) };
        if let (Some(chunk), Some((spend, decoder))) = (frame.data_ref(), &mut watch)
            && let Some(has_failed) = first_event_fails(decoder, chunk, in_band)
        {
            if has_failed {
                spend.give_back().await;
            }
            watch = None;
        }
        Ok(Some((frame, (body, watch))))
    }))
}

/// `None` until the first event with data is whole.
fn first_event_fails(decoder: &mut Decoder, chunk: &Bytes, in_band: InBand) -> Option<bool> {
    decoder.push(chunk);
    loop {
        let Ok(event) = decoder.next() else { return Some(false) };
        if let Some(data) = event?.data.filter(|data| !data.is_empty()) {
            return Some(in_band.is_failure(&data));
        }
    }
}
