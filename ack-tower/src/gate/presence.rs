//! Lets a request go on after its caller has hung up.

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tracing::Instrument;

/// In a request's extensions: whether the caller still waits, and whether that matters.
#[derive(Clone, Default)]
pub(crate) struct Presence(Arc<Shared>);

#[derive(Default)]
struct Shared {
    goes_on_for: OnceLock<Duration>,
    has_left: AtomicBool,
}

impl Presence {
    /// From now on, the request runs for up to `time` after its caller has left.
    pub(crate) fn go_on_without_caller(&self, time: Duration) {
        self.0.goes_on_for.get_or_init(|| time);
    }

    pub(crate) fn has_left(&self) -> bool {
        self.0.has_left.load(Ordering::Relaxed)
    }

    /// The work stays in the caller's task, with its task-local values, for as long as that lasts.
    pub(super) fn attend<T: Send + 'static>(self, work: BoxFuture<'static, T>) -> Attended<T> {
        Attended { work: Some(work), presence: self }
    }
}

pub(super) struct Attended<T: Send + 'static> {
    work: Option<BoxFuture<'static, T>>,
    presence: Presence,
}

impl<T: Send + 'static> Future for Attended<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        // It is out of its place meanwhile, so that work which panics is not taken up again.
        let Some(mut work) = self.work.take() else { return Poll::Pending };
        let polled = work.as_mut().poll(context);
        self.work = polled.is_pending().then_some(work);
        polled
    }
}

impl<T: Send + 'static> Drop for Attended<T> {
    fn drop(&mut self) {
        let Shared { goes_on_for, has_left } = &*self.presence.0;
        if let (Some(work), Some(&time)) = (self.work.take(), goes_on_for.get()) {
            has_left.store(true, Ordering::Relaxed);
            in_background(async move { drop(tokio::time::timeout(time, work).await) });
        }
    }
}

/// Runs `work` by itself. It can be called from a destructor: once the runtime is gone, the work
/// is left undone, as it would be in a crash.
pub(crate) fn in_background(work: impl Future<Output = ()> + Send + 'static) {
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(work.in_current_span());
    }
}
