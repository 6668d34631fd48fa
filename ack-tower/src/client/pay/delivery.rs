//! The last step of a purchase: the answer is on its way to the caller.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::{Stream, StreamExt, stream};

use super::held::Held;
use super::record::Stage;
use crate::proto::Timestamp;

/// A call that has been served, and ends when its answer has arrived. If the answer breaks off, the
/// record stays, and the repeated call asks for the answer again under the same key.
pub(in crate::client) struct Delivery {
    held: Mutex<Option<Held>>,
    /// How long a call that its caller has named is remembered.
    kept_until: Timestamp,
    /// Whether dropping the answer now would be the caller's choice not to read on.
    is_optional: AtomicBool,
}

impl Delivery {
    pub(super) fn new(held: Held, kept_until: Timestamp) -> Arc<Self> {
        Arc::new(Self { held: Mutex::new(Some(held)), kept_until, is_optional: false.into() })
    }

    fn take(&self) -> Option<Held> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    pub(super) async fn complete(&self) {
        if let Some(held) = self.take() {
            complete(held, self.kept_until).await;
        }
    }

    /// Leaves the call to be repeated.
    pub(in crate::client) async fn break_off(&self) {
        if let Some(held) = self.take() {
            held.keep().await;
        }
    }

    /// Passes the rest of the answer on, and notes how it ends.
    pub(in crate::client) fn follow<T: Send, E: Send>(
        self: Arc<Self>,
        rest: impl Stream<Item = Result<T, E>> + Send + Unpin,
        how: Following<E>,
    ) -> impl Stream<Item = Result<T, E>> + Send {
        let Following { ends_call, is_event_stream, is_break } = how;
        self.is_optional.store(ends_call, Ordering::Relaxed);
        stream::unfold((self, rest), move |(delivery, mut rest)| async move {
            // To give up waiting for a body is a timeout. To leave a stream of events is a choice.
            delivery.is_optional.store(ends_call && is_event_stream, Ordering::Relaxed);
            let next = rest.next().await;
            delivery.is_optional.store(ends_call, Ordering::Relaxed);
            let (is_broken, has_ended) = match &next {
                Some(Ok(_)) => (false, false),
                Some(Err(error)) => (is_break(error), true),
                None => (false, true),
            };
            if is_broken {
                delivery.break_off().await;
            } else if has_ended && ends_call {
                delivery.complete().await;
            }
            Some((next?, (delivery, rest)))
        })
    }
}

/// How an answer is [followed](Delivery::follow).
pub(in crate::client) struct Following<E> {
    /// Whether its end is the end of the call. If not, the caller confirms that.
    pub(in crate::client) ends_call: bool,
    pub(in crate::client) is_event_stream: bool,
    /// Whether an error means that some of it was lost, and is not part of the answer.
    pub(in crate::client) is_break: fn(&E) -> bool,
}

async fn complete(mut held: Held, kept_until: Timestamp) {
    if held.is_listed() {
        return held.remove().await;
    }
    (held.record.stage, held.record.until) = (Stage::Served, Some(kept_until.unix()));
    held.keep().await;
}

impl Drop for Delivery {
    fn drop(&mut self) {
        let held = self.take().filter(|_| *self.is_optional.get_mut());
        if let (Some(held), Ok(runtime)) = (held, tokio::runtime::Handle::try_current()) {
            runtime.spawn(complete(held, self.kept_until));
        }
    }
}
