//! A server that follows OpenAI's API tells the usage of a streamed completion only when asked to,
//! in a last event without choices. Callers that did not ask expect a choice in every event.

use std::collections::BTreeMap;

use ack_axum::proto::headers::CONTENT_DIGEST;
use http::header::CONTENT_LENGTH;
use http::request::Parts;
use http::{HeaderMap, Method};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

/// The data of a stream's last event.
pub(super) const DONE: &[u8] = b"[DONE]";

pub(super) fn is_completion(head: &Parts) -> bool {
    head.method == Method::POST && head.uri.path().ends_with("/completions")
}

/// The body with `stream_options.include_usage`, if it asks for a stream and lacks that.
pub(super) fn ask_for_usage(headers: &mut HeaderMap, body: &[u8]) -> Option<Vec<u8>> {
    let mut call: BTreeMap<String, &RawValue> = serde_json::from_slice(body).ok()?;
    call.get("stream").filter(|stream| stream.get() == "true")?;
    let options = call.get("stream_options").and_then(|raw| serde_json::from_str(raw.get()).ok());
    let mut options: Map<String, Value> = options.unwrap_or_default();
    if options.insert("include_usage".into(), true.into()) == Some(true.into()) {
        return None;
    }
    let options = to_raw_value(&options).ok()?;
    call.insert("stream_options".into(), &options);
    let body = serde_json::to_vec(&call).ok()?;
    headers.insert(CONTENT_LENGTH, body.len().into());
    headers.remove(CONTENT_DIGEST);
    Some(body)
}

pub(super) fn is_only_usage(event: &[u8]) -> bool {
    serde_json::from_slice(event).is_ok_and(|event: Value| {
        event["usage"].is_object() && event["choices"].as_array().is_none_or(Vec::is_empty)
    })
}

/// A server that has sent its 200 can tell of a failure only in an event.
pub(super) fn is_error(event: &[u8]) -> bool {
    serde_json::from_slice(event)
        .is_ok_and(|event: Value| !event["error"].is_null() && event["choices"].is_null())
}
