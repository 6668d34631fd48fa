//! Reads a body as server-sent events, one at a time.

use http_body_util::BodyExt;

use super::Body;
use crate::BoxError;
use crate::proto::a2a::sse::{Decoder, Event};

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
}
