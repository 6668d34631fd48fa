//! Decides from a paid request's response whether the use stays spent.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream;
use http::header::CACHE_CONTROL;
use http::{HeaderMap, HeaderValue, Response};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::spend::Spend;
use crate::body::{Peeked, events, has_type};
use crate::gate::Undo;
use crate::proto::a2a::call::is_error;
use crate::proto::a2a::sse::Decoder;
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

/// Whether a request's body is one JSON-RPC call, whose failure would come in a 200.
pub(super) fn is_json_rpc(body: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Envelope {
        #[serde(rename = "jsonrpc")]
        _version: IgnoredAny,
    }
    body.trim_ascii_start().starts_with(b"{") && serde_json::from_slice::<Envelope>(body).is_ok()
}

fn reports_error(json: &[u8]) -> bool {
    serde_json::from_slice(json).is_ok_and(|answer| is_error(&answer))
}

pub(super) async fn settle(
    spend: Arc<Spend>,
    is_rpc: bool,
    response: Response<Body>,
) -> Response<Body> {
    let (mut head, mut body) = response.into_parts();
    make_private(&mut head.headers);
    let charge = head.extensions.get::<Charge>().copied();
    let mut has_failed = charge.map_or(head.status.as_u16() >= 400, |c| c == Charge::GiveBack);
    if is_rpc && charge.is_none() && !has_failed {
        if has_type(&head.headers, events::MEDIA_TYPE) {
            body = watch_first_event(spend.clone(), body);
        } else {
            let peeked = body.peek(MAX_ERROR_BYTES).await;
            has_failed = matches!(&peeked, Peeked::Whole(json) if reports_error(json));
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
fn watch_first_event(spend: Arc<Spend>, body: Body) -> Body {
    let watch = Some((spend, Decoder::new(MAX_ERROR_BYTES)));
    Body::from_frames(stream::try_unfold((body, watch), async |(mut body, mut watch)| {
        let Some(frame) = body.frame().await.transpose()? else { return Ok::<_, BoxError>(None) };
        if let (Some(chunk), Some((spend, decoder))) = (frame.data_ref(), &mut watch)
            && let Some(has_failed) = first_event_fails(decoder, chunk)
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
fn first_event_fails(decoder: &mut Decoder, chunk: &Bytes) -> Option<bool> {
    decoder.push(chunk);
    loop {
        let Ok(event) = decoder.next() else { return Some(false) };
        if let Some(data) = event?.data.filter(|data| !data.is_empty()) {
            return Some(reports_error(&data));
        }
    }
}

/// Keeps a paid response out of shared caches, and leaves the rest of the handler's wishes alone.
fn make_private(headers: &mut HeaderMap) {
    let is_shared = |directive: &str| {
        let name = directive.split('=').next().unwrap_or_default().trim();
        directive.eq_ignore_ascii_case("private")
            || ["", "public", "s-maxage"].iter().any(|shared| name.eq_ignore_ascii_case(shared))
    };
    let lines = headers.get_all(CACHE_CONTROL).iter().filter_map(|line| line.to_str().ok());
    let kept = lines.flat_map(|line| line.split(',')).map(str::trim).filter(|d| !is_shared(d));
    let value = ["private"].into_iter().chain(kept).collect::<Vec<_>>().join(", ");
    headers.insert(CACHE_CONTROL, value.try_into().unwrap_or(HeaderValue::from_static("private")));
    // CDNs obey these in place of `Cache-Control`.
    for name in ["cdn-cache-control", "cloudflare-cdn-cache-control", "surrogate-control"] {
        headers.remove(name);
    }
}
