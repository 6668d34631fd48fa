//! Passes a metered stream on for as long as it is paid for, and tells its charge at the end.

use std::collections::VecDeque;

use bytes::Bytes;
use futures_util::stream;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, TRAILER};
use http::{HeaderMap, Response};
use http_body::Frame;
use http_body_util::BodyExt;

use super::account::Outcome;
use super::charging::count;
use super::meter::Meter;
use super::reservation::Reservation;
use crate::body::{events, has_type};
use crate::gate::last_event::LastEvent;
use crate::gate::served::{ErrorForm, FirstEvent};
use crate::proto::a2a::sse::Decoder;
use crate::proto::headers::ACK_BALANCE;
use crate::{Body, BoxError, Code, Refusal};

/// What a stream needs to know of its call.
pub(super) struct Metered {
    pub(super) meter: Meter,
    /// `None` if the call has been paid for at a fixed price.
    pub(super) reservation: Option<Reservation>,
    pub(super) error_form: ErrorForm,
    pub(super) last_event: LastEvent,
    pub(super) max_event_bytes: usize,
}

struct Stream {
    /// It stands first so that it is dropped first: what it reports then still counts.
    body: Option<Body>,
    call: Metered,
    /// An event stream is passed on in whole events, so that one of ours can follow at any time.
    events: Option<Decoder>,
    first_event: Option<FirstEvent>,
    /// What follows the handler's part.
    tail: VecDeque<Result<Frame<Bytes>, BoxError>>,
}

/// Why the handler's part is over.
enum End {
    Whole(HeaderMap),
    Cut(Refusal),
    Broken(BoxError),
}

/// `response` is one whose head does not say that it has failed.
pub(super) fn meter(call: Metered, response: Response<Body>) -> Response<Body> {
    let (mut head, body) = response.into_parts();
    let is_events =
        has_type(&head.headers, events::MEDIA_TYPE) && !head.headers.contains_key(CONTENT_ENCODING);
    if is_events {
        head.headers.remove(CONTENT_LENGTH);
    }
    if let Some(reservation) = &call.reservation {
        reservation.standing().add_to(&mut head.headers);
        if !is_events {
            head.headers.append(TRAILER, ACK_BALANCE.into());
        }
    }
    let is_undecided = is_events && call.error_form.by_head(&head).is_none();
    let stream = Stream {
        body: Some(body),
        events: is_events.then(|| Decoder::new(call.max_event_bytes)),
        first_event: is_undecided.then(|| FirstEvent::new(call.error_form)),
        tail: VecDeque::new(),
        call,
    };
    let frames = stream::unfold(stream, async |mut stream| Some((stream.next().await?, stream)));
    Response::from_parts(head, Body::from_frames(frames))
}

impl Stream {
    async fn next(&mut self) -> Option<Result<Frame<Bytes>, BoxError>> {
        if self.body.is_some() {
            match self.next_chunk().await {
                Ok(chunk) => {
                    self.call.reservation.iter_mut().for_each(|held| held.has_sent = true);
                    return Some(Ok(Frame::data(chunk)));
                }
                Err(end) => self.finish(end).await,
            }
        }
        self.tail.pop_front()
    }

    async fn next_chunk(&mut self) -> Result<Bytes, End> {
        loop {
            self.cover().await.and_then(|()| self.check_ceiling()).map_err(End::Cut)?;
            let frame = match &mut self.body {
                Some(body) => body.frame().await.transpose().map_err(End::Broken)?,
                None => None,
            };
            let chunk = match frame.map(Frame::into_data) {
                Some(Ok(chunk)) => self.whole_events(chunk).map_err(End::Broken)?,
                Some(Err(last)) => {
                    return Err(End::Whole(last.into_trailers().unwrap_or_default()));
                }
                None => return Err(End::Whole(HeaderMap::new())),
            };
            if !chunk.is_empty() {
                return self.cover().await.map(|()| chunk).map_err(End::Cut);
            }
        }
    }

    fn whole_events(&mut self, chunk: Bytes) -> Result<Bytes, BoxError> {
        let Some(decoder) = &mut self.events else { return Ok(chunk) };
        decoder.push(&chunk);
        let mut whole = Vec::with_capacity(chunk.len());
        while let Some(event) = decoder.next()? {
            let has_data = event.data().is_some_and(|data| !data.is_empty());
            let event = event.into_bytes();
            if let Some(reservation) = self.call.reservation.as_mut().filter(|_| has_data) {
                // An error is a failure only as the first event and the last.
                let verdict = self.first_event.take().and_then(|mut first| first.push(&event));
                reservation.set_failed(verdict.is_some_and(|verdict| !verdict.is_served));
            }
            whole.extend_from_slice(&event);
        }
        Ok(whole.into())
    }

    /// Nothing is sent, and nothing more is taken from the handler, until what it used is reserved.
    async fn cover(&mut self) -> Result<(), Refusal> {
        let Some(reservation) = &mut self.call.reservation else { return Ok(()) };
        let detail = match reservation.cover().await? {
            Outcome::Done(_) => return Ok(()),
            Outcome::NoHold => "the call's reservation has lapsed",
            _ => "the balance has run out; call again to top it up",
        };
        Err(Refusal::new(Code::BalanceExhausted, detail))
    }

    fn check_ceiling(&self) -> Result<(), Refusal> {
        let tariff = self.call.meter.tariff();
        if self.call.meter.used() > tariff.ceiling {
            let detail = format!("one call may use no more than {}", tariff.ceiling());
            return Err(Refusal::new(Code::CeilingReached, detail));
        }
        Ok(())
    }

    async fn finish(&mut self, end: End) {
        self.body = None;
        let standing = match self.call.reservation.take() {
            Some(reservation) => {
                // A stream that stops before its first byte has failed.
                let is_served = reservation.has_sent || matches!(end, End::Whole(_));
                Some(reservation.settle(is_served).await)
            }
            None => None,
        };
        if matches!(end, End::Cut(_)) {
            count("cut");
        }
        let is_events = self.events.is_some();
        let (event, last) = match end {
            End::Whole(mut trailers) => {
                standing.iter().filter(|_| !is_events).for_each(|it| it.add_to(&mut trailers));
                (None, (!trailers.is_empty()).then(|| Ok(Frame::trailers(trailers))))
            }
            End::Cut(refusal) if is_events => (Some(self.call.last_event.of(&refusal)), None),
            End::Cut(refusal) => (None, Some(Err(refusal.into()))),
            End::Broken(error) => (None, Some(Err(error))),
        };
        let comment = standing.filter(|_| is_events).map(|standing| standing.to_comment().into());
        self.tail.extend(event.into_iter().chain(comment).map(|data| Ok(Frame::data(data))));
        self.tail.extend(last);
    }
}
