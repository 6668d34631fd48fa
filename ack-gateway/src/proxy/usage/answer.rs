//! The body of a metered answer, which is searched for counts as it passes.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use ack_axum::proto::a2a::sse::Decoder;
use ack_axum::{Body, BoxError};
use bytes::Bytes;
use http::HeaderMap;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, TRAILER};
use http_body::{Body as _, Frame, SizeHint};
use http_body_util::BodyExt;

use super::openai;
use super::report::Report;

/// The most that is searched of one JSON answer or one event.
const MAX_JSON_BYTES: usize = 16 << 20;
/// How long an answer is read on for its usage after the caller has left. The meter waits 30 s.
const READ_ON: Duration = Duration::from_secs(25);

pub(super) struct Counted {
    body: Body,
    /// Gone once the answer has ended or broken off.
    report: Option<Report>,
    search: Search,
    if_dropped: IfDropped,
}

/// What is done when the answer is dropped before its end.
#[derive(Clone, Copy)]
enum IfDropped {
    /// The answer's head has told all counts.
    Nothing,
    /// A count so far may be only the first of several.
    ReadOn,
    /// Reading on has taken too long.
    ChargeCeiling,
}

#[derive(Default)]
enum Search {
    #[default]
    Nothing,
    Json(Vec<u8>),
    Events {
        decoder: Decoder,
        hides_usage: bool,
    },
}

impl Counted {
    pub(super) fn wrap(
        report: Report,
        hides_usage: bool,
        headers: &mut HeaderMap,
        body: Body,
    ) -> Body {
        if body.is_end_stream() {
            report.close();
            return body;
        }
        let media_type =
            headers.get(CONTENT_TYPE).map(|value| value.as_bytes().to_ascii_lowercase());
        let search = if !report.reads_json() {
            Search::Nothing
        } else if media_type.is_some_and(|media_type| media_type.starts_with(b"text/event-stream"))
        {
            headers.remove(CONTENT_LENGTH);
            Search::Events { decoder: Decoder::new(MAX_JSON_BYTES), hides_usage }
        } else {
            Search::Json(Vec::new())
        };
        let is_told = report.is_complete() && !headers.contains_key(TRAILER);
        let if_dropped = if is_told { IfDropped::Nothing } else { IfDropped::ReadOn };
        Body::new(Self { body, report: Some(report), search, if_dropped })
    }

    /// What the caller gets in place of `frame`.
    fn pass(&mut self, mut frame: Frame<Bytes>) -> Result<Frame<Bytes>, BoxError> {
        let Some(report) = &mut self.report else { return Ok(frame) };
        if let Some(trailers) = frame.trailers_mut() {
            report.read_fields(trailers);
        }
        match (frame.data_ref(), &mut self.search) {
            (Some(chunk), Search::Json(json)) if json.len() + chunk.len() <= MAX_JSON_BYTES => {
                json.extend_from_slice(chunk);
            }
            (Some(_), Search::Json(_)) => self.search = Search::Nothing,
            (Some(chunk), Search::Events { decoder, hides_usage }) => {
                decoder.push(chunk);
                let mut passed = Vec::new();
                // A caller may be able to make the event with the usage too long.
                while let Some(event) =
                    decoder.next().inspect_err(|_| report.meter.charge_ceiling())?
                {
                    let data = event.data().unwrap_or_default();
                    report.read_event(data);
                    if !(*hides_usage && openai::is_only_usage(data)) {
                        passed.extend(event.into_bytes());
                    }
                }
                frame = Frame::data(passed.into());
            }
            _ => {}
        }
        // Nothing is polled after trailers, or after the last byte of a stated length.
        if frame.is_trailers() || self.body.is_end_stream() {
            self.end();
        }
        Ok(frame)
    }

    fn end(&mut self) {
        let Some(mut report) = self.report.take() else { return };
        if let Search::Json(json) = &self.search {
            report.read_json(json);
        }
        report.close();
    }
}

impl http_body::Body for Counted {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        let frame = frame.map(|frame| self.pass(frame?));
        match &frame {
            None => self.end(),
            // The fault is the upstream's, so only what it has reported is charged.
            Some(Err(_)) => self.report = None,
            Some(Ok(_)) => {}
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        match self.search {
            Search::Events { .. } => SizeHint::default(),
            _ => self.body.size_hint(),
        }
    }
}

/// A caller that hangs up before the usage has come pays for it all the same.
impl Drop for Counted {
    fn drop(&mut self) {
        let Some(report) = self.report.take().filter(Report::can_cost_more) else { return };
        let runtime = match (self.if_dropped, tokio::runtime::Handle::try_current()) {
            (IfDropped::Nothing, _) => return,
            (IfDropped::ReadOn, Ok(runtime)) => runtime,
            _ => return report.meter.charge_ceiling(),
        };
        let open = report.meter.keep_open();
        let (body, search) = (std::mem::take(&mut self.body), std::mem::take(&mut self.search));
        let mut rest =
            Self { body, report: Some(report), search, if_dropped: IfDropped::ChargeCeiling };
        runtime.spawn(async move {
            let reading = async { while let Some(Ok(_)) = rest.frame().await {} };
            tokio::time::timeout(READ_ON, reading).await.ok();
            drop((rest, open));
        });
    }
}
