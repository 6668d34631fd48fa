//! Reads a body as server-sent events, one at a time.

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body::Frame;
use http_body_util::{BodyExt, BodyStream};

use super::Body;
use crate::BoxError;
use crate::proto::a2a::sse::{Decoder, Event, EventTooLarge};

pub(crate) const MEDIA_TYPE: &str = "text/event-stream";

#[derive(Debug)]
pub(crate) struct Events {
    body: Body,
    decoder: Decoder,
}

impl Events {
    pub(crate) fn new(body: Body, max_event_bytes: usize) -> Self {
        Self { body, decoder: Decoder::new(max_event_bytes) }
    }

    /// The next event. One that the stream's end cuts short is dropped, as readers of SSE do.
    pub(crate) async fn next(&mut self) -> Result<Option<Event>, BoxError> {
        loop {
            if let Some(event) = self.decoder.next()? {
                return Ok(Some(event));
            }
            let Some(frame) = self.body.frame().await else { return Ok(None) };
            if let Some(chunk) = frame?.data_ref() {
                self.decoder.push(chunk);
            }
        }
    }

    /// The stream with each event's data edited. From an event over the limit on, it is left as it is.
    pub(crate) fn edited(self, edit: impl Fn(Vec<u8>) -> Vec<u8> + Send + 'static) -> Body {
        let parts = stream::unfold(Some((self, edit)), async |state| {
            let (mut events, edit) = state?;
            let (start, rest, state): (Result<Bytes, _>, _, _) = match events.next().await {
                Ok(event) => {
                    let mut event = event?;
                    event.data = event.data.take().map(&edit);
                    (Ok(event.into_bytes()), Body::default(), Some((events, edit)))
                }
                Err(error) if error.is::<EventTooLarge>() => {
                    (Ok(events.decoder.into_rest()), events.body, None)
                }
                Err(error) => (Err(error), Body::default(), None),
            };
            Some((stream::iter([start.map(Frame::data)]).chain(BodyStream::new(rest)), state))
        });
        Body::from_frames(parts.flatten())
    }
}
