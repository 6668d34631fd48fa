//! Tells when a connection or an exchange has made no progress for too long.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use ack_tower::{Body, BoxError};
use axum::body::Bytes;
use http_body::{Frame, SizeHint};
use tokio::time::Instant;

/// The time of the last progress, and how many waits are under way that are not the peer's fault.
#[derive(Debug, Clone)]
pub struct Activity(Arc<Mutex<(Instant, usize)>>);

/// While one exists, the peer does not count as idle.
pub(super) struct Excused(Activity);

impl Default for Activity {
    fn default() -> Self {
        Self(Arc::new(Mutex::new((Instant::now(), 0))))
    }
}

impl Activity {
    fn state(&self) -> MutexGuard<'_, (Instant, usize)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes progress.
    pub fn touch(&self) {
        self.state().0 = Instant::now();
    }

    /// Since when the peer has been waited for, if it is.
    pub(super) fn idle_since(&self) -> Option<Instant> {
        let (last, excused) = *self.state();
        (excused == 0).then_some(last)
    }

    pub(super) fn excuse(&self) -> Excused {
        self.state().1 += 1;
        Excused(self.clone())
    }

    /// Ends once nothing has happened for `limit`.
    pub async fn idle_for(&self, limit: Duration) {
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
    pub fn watch(&self, body: Body) -> Body {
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
