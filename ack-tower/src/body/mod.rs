//! The body type that the layers hand on and answer with.

pub(crate) mod events;
mod read;

use std::any::Any;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use http::HeaderMap;
use http_body::{Frame, SizeHint};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};

use crate::BoxError;

pub(crate) use read::{Peeked, Reader};

/// The body of the requests that the layers hand on, and of the responses that they return.
///
/// A check may have to read a body before the handler does, so a layer takes any body and passes
/// on this one.
///
/// ```
/// # use ack_tower::Body;
/// let response = http::Response::new(Body::from("hello"));
/// ```
pub struct Body(Source);

enum Source {
    Whole(Bytes),
    Other(UnsyncBoxBody<Bytes, BoxError>),
}

impl Body {
    /// Wraps any body.
    pub fn new<B>(body: B) -> Self
    where
        B: http_body::Body<Data = Bytes> + Send + 'static,
        B::Error: Into<BoxError>,
    {
        if body.is_end_stream() {
            return Self::default();
        }
        let mut body = Some(body);
        let own = (&mut body as &mut dyn Any).downcast_mut::<Option<Self>>().and_then(Option::take);
        let boxed = || Some(Self(Source::Other(body?.map_err(Into::into).boxed_unsync())));
        own.or_else(boxed).unwrap_or_default()
    }

    pub(crate) fn from_frames(
        frames: impl Stream<Item = Result<Frame<Bytes>, BoxError>> + Send + 'static,
    ) -> Self {
        Self::new(StreamBody::new(frames.fuse()))
    }

    /// The size, if it is known before reading.
    pub(crate) fn known_size(&self) -> Option<usize> {
        http_body::Body::size_hint(self).exact()?.try_into().ok()
    }
}

impl Default for Body {
    fn default() -> Self {
        Bytes::new().into()
    }
}

impl From<Bytes> for Body {
    fn from(bytes: Bytes) -> Self {
        Self(Source::Whole(bytes))
    }
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        Bytes::from(bytes).into()
    }
}

impl From<String> for Body {
    fn from(text: String) -> Self {
        Bytes::from(text).into()
    }
}

impl From<&'static str> for Body {
    fn from(text: &'static str) -> Self {
        Bytes::from(text).into()
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        match &mut self.0 {
            Source::Whole(bytes) if bytes.is_empty() => Poll::Ready(None),
            Source::Whole(bytes) => Poll::Ready(Some(Ok(Frame::data(std::mem::take(bytes))))),
            Source::Other(body) => Pin::new(body).poll_frame(context),
        }
    }

    fn is_end_stream(&self) -> bool {
        match &self.0 {
            Source::Whole(bytes) => bytes.is_empty(),
            Source::Other(body) => body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.0 {
            Source::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Source::Other(body) => body.size_hint(),
        }
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Body(..)")
    }
}

/// Whether `Content-Type` starts with `media_type`, in any letter case.
pub(crate) fn has_type(headers: &HeaderMap, media_type: &str) -> bool {
    let value = headers.get(http::header::CONTENT_TYPE).map(|value| value.as_bytes());
    (value.and_then(|value| value.get(..media_type.len())))
        .is_some_and(|start| start.eq_ignore_ascii_case(media_type.as_bytes()))
}
