//! The event with which a layer ends a stream that its handler had not finished.

use bytes::Bytes;
use http::Extensions;
use serde_json::json;

use super::framing::Framing;
use super::served::ErrorForm;
use crate::Refusal;
use crate::proto::a2a::Dialect;
use crate::proto::a2a::call::Frame;
use crate::proto::a2a::sse::Event;
use crate::proto::json::{self, splice};

/// How one request's caller expects an error in an event stream.
pub(crate) struct LastEvent(Option<Frame>);

impl LastEvent {
    pub(crate) fn new(extensions: &Extensions, form: ErrorForm, body: &[u8]) -> Self {
        Self(match (Framing::of(extensions), form) {
            (Framing::A2a(frame), _) => Some(frame.clone()),
            (_, ErrorForm::JsonRpc) => {
                let id = splice::member(body, "id").and_then(|id| json::parse(id).ok());
                let id = id.unwrap_or_default();
                Some(Frame { dialect: Dialect::JsonRpc1, streams: true, id })
            }
            _ => None,
        })
    }

    /// A JSON-RPC or A2A error, or else an `error` event in the form that OpenAI's clients raise.
    pub(crate) fn of(&self, refusal: &Refusal) -> Bytes {
        if let Some(frame) = &self.0 {
            return Event::with_data(json::to_vec(&frame.error(refusal))).into_bytes();
        }
        let error =
            json!({"error": {"code": refusal.code().as_str(), "message": refusal.detail()}});
        format!("event: error\ndata: {error}\n\n").into()
    }
}
