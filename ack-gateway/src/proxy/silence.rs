//! Ends a body whose source has gone quiet.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use ack_axum::{Body, BoxError};
use bytes::Bytes;
use http_body::{Frame, SizeHint};

/// Ends a body with an error when its source has kept it waiting for `limit`.
pub(super) fn limit_silence(body: Body, limit: Duration) -> Body {
    Body::new(Timed { body, limit, timer: None })
}

struct Timed {
    body: Body,
    limit: Duration,
    timer: Option<Pin<Box<tokio::time::Sleep>>>,
}

impl http_body::Body for Timed {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(context) {
            self.timer = None;
            return Poll::Ready(frame);
        }
        let limit = self.limit;
        let timer = self.timer.get_or_insert_with(|| Box::pin(tokio::time::sleep(limit)));
        let silent = |()| Some(Err(format!("the body's source was silent for {limit:?}").into()));
        timer.as_mut().poll(context).map(silent)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
