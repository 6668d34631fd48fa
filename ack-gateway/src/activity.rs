//! Tells when a connection or an exchange has made no progress for too long.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use ack_axum::{Body, BoxError};
use bytes::Bytes;
use http_body::{Frame, SizeHint};
use tokio::time::Instant;

/// The time of the last progress, and how many waits are under way that are not the peer's fault.
#[derive(Clone)]
pub(crate) struct Activity(Arc<Mutex<(Instant, usize)>>);

/// While one exists, the peer does not count as idle.
pub(crate) struct Excused(Activity);

impl Activity {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Mutex::new((Instant::now(), 0))))
    }

    fn state(&self) -> MutexGuard<'_, (Instant, usize)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn touch(&self) {
        self.state().0 = Instant::now();
    }

    pub(crate) fn excuse(&self) -> Excused {
        self.state().1 += 1;
        Excused(self.clone())
    }

    /// Ends once nothing has happened for `limit`.
    pub(crate) async fn idle_for(&self, limit: Duration) {
        loop {
            let (last, excused) = *self.state();
            let since = if excused > 0 { Instant::now() } else { last };
            if since.elapsed() >= limit {
                return;
            }
            tokio::time::sleep_until(since + limit).await;
        }
    }

    /// A body for the peer. Each piece that it takes is progress, and it is excused while there is
    /// none to take.
    pub(crate) fn watch(&self, body: Body) -> Body {
        Body::new(Watched { body, activity: self.clone(), excused: None })
    }
}

impl Drop for Excused {
    fn drop(&mut self) {
        let mut state = self.0.state();
        *state = (Instant::now(), state.1 - 1);
    }
}

struct Watched {
    body: Body,
    activity: Activity,
    excused: Option<Excused>,
}

impl http_body::Body for Watched {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let polled = Pin::new(&mut self.body).poll_frame(context);
        self.excused = polled.is_pending().then(|| self.activity.excuse());
        self.activity.touch();
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// Ends a body with an error when its source has kept it waiting for `limit`.
pub(crate) fn limit_silence(body: Body, limit: Duration) -> Body {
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
