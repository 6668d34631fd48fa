//! Reads whole bodies, within limits on size, time and the memory of all of them together.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use http::header::CONTENT_LENGTH;
use http::{Extensions, HeaderMap};
use http_body::{Body as _, Frame};
use http_body_util::{BodyExt, BodyStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Body;
use crate::{Code, Limits, Refusal};

/// What any request may buffer outside the shared budget, so that large bodies cannot crowd out
/// small ones.
const FREE_BYTES: usize = 64 * 1024;

#[derive(Debug)]
pub(crate) struct Reader {
    max_bytes: usize,
    max_time: Duration,
    /// One permit for each KiB.
    budget: Arc<Semaphore>,
    budget_bytes: usize,
}

/// In a request's extensions: the part of the budget that its parsed JSON takes.
#[derive(Clone, Default)]
struct Trees(Vec<Arc<OwnedSemaphorePermit>>);

/// Bytes that count against the budget for as long as anybody holds them.
#[derive(Default)]
struct Counted {
    bytes: Vec<u8>,
    permit: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Reader {
    pub(crate) fn new(limits: &Limits) -> Self {
        let budget_bytes = limits.all_body_bytes.max(limits.body_bytes);
        let permits = budget_bytes.div_ceil(1024);
        let budget = Arc::new(Semaphore::new(permits.min(Semaphore::MAX_PERMITS)));
        Self { max_bytes: limits.body_bytes, max_time: limits.body_time, budget, budget_bytes }
    }

    /// Refuses a body that says it is too large, without waiting for it.
    pub(crate) fn check_declared(&self, headers: &HeaderMap, body: &Body) -> Result<(), Refusal> {
        let stated = headers.get(CONTENT_LENGTH).and_then(|v| v.to_str().ok()?.parse().ok());
        if stated.unwrap_or(0).max(body.size_hint().lower()) > self.max_bytes as u64 {
            return Err(self.too_large());
        }
        Ok(())
    }

    pub(crate) async fn read(&self, headers: &HeaderMap, body: Body) -> Result<Bytes, Refusal> {
        self.check_declared(headers, &body)?;
        let mut reading = std::pin::pin!(self.collect(body));
        // Most bodies are here already, and need no timer.
        if let Some(done) = reading.as_mut().now_or_never() {
            return done;
        }
        tokio::time::timeout(self.max_time, reading).await.unwrap_or_else(|_| {
            let detail = format!("the body did not arrive within {:?}", self.max_time);
            Err(Refusal::new(Code::BodyTimeout, detail))
        })
    }

    /// Counts JSON of this weight against the budget, before it is parsed and for as long as the
    /// request has these extensions.
    pub(crate) fn admit_tree(&self, weight: usize, held: &mut Extensions) -> Result<(), Refusal> {
        if weight > self.budget_bytes {
            return Err(Refusal::new(Code::TooLarge, "the JSON has too many values to be read"));
        }
        let mut permit = None;
        self.reserve(&mut permit, weight)?;
        if let Some(permit) = permit {
            held.get_or_insert_default::<Trees>().0.push(Arc::new(permit));
        }
        Ok(())
    }

    async fn collect(&self, mut body: Body) -> Result<Bytes, Refusal> {
        let mut buffer = Counted::default();
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| Refusal::unreadable("the body broke off"))?;
            let Ok(chunk) = frame.into_data() else { continue };
            let size = buffer.bytes.len() + chunk.len();
            if size > self.max_bytes {
                return Err(self.too_large());
            }
            if buffer.bytes.is_empty() && body.is_end_stream() {
                return Ok(chunk);
            }
            self.reserve(&mut buffer.permit, size)?;
            buffer.bytes.extend_from_slice(&chunk);
        }
        Ok(Bytes::from_owner(buffer))
    }

    fn reserve(&self, held: &mut Option<OwnedSemaphorePermit>, size: usize) -> Result<(), Refusal> {
        let needed = size.saturating_sub(FREE_BYTES).div_ceil(1024);
        let more = needed.saturating_sub(held.as_ref().map_or(0, |held| held.num_permits()));
        if more == 0 {
            return Ok(());
        }
        let permit = (u32::try_from(more).ok())
            .and_then(|more| self.budget.clone().try_acquire_many_owned(more).ok())
            .ok_or_else(|| Refusal::new(Code::Overloaded, "too many large bodies are arriving"))?;
        match held {
            Some(held) => held.merge(permit),
            None => *held = Some(permit),
        }
        Ok(())
    }

    fn too_large(&self) -> Refusal {
        let detail = format!("the body is over the limit of {} bytes", self.max_bytes);
        Refusal::new(Code::TooLarge, detail)
    }
}

/// The outcome of [`Body::peek`].
pub(crate) enum Peeked {
    Whole(Bytes),
    /// It is longer than the limit, or it fails. Nothing of it is lost.
    Other(Body),
}

impl Body {
    /// Reads a handler's answer, unless it is long.
    pub(crate) async fn peek(mut self, max_bytes: usize) -> Peeked {
        let mut start = Vec::new();
        let last = loop {
            match self.frame().await.map(|frame| frame.map(Frame::into_data)) {
                None => return Peeked::Whole(start.into()),
                Some(Ok(Ok(chunk))) if start.len() + chunk.len() > max_bytes => {
                    break Ok(Frame::data(chunk));
                }
                Some(Ok(Ok(chunk))) if start.is_empty() && self.is_end_stream() => {
                    return Peeked::Whole(chunk);
                }
                Some(Ok(Ok(chunk))) => start.extend_from_slice(&chunk),
                Some(Ok(Err(trailers))) => break Ok(trailers),
                Some(Err(error)) => break Err(error),
            }
        };
        let read = stream::iter([Ok(Frame::data(start.into())), last]);
        Peeked::Other(Self::from_frames(read.chain(BodyStream::new(self))))
    }
}

impl From<Peeked> for Body {
    fn from(peeked: Peeked) -> Self {
        match peeked {
            Peeked::Whole(bytes) => bytes.into(),
            Peeked::Other(body) => body,
        }
    }
}
