//! From a metered handler's response to the answer: charge it, tell the charge, and keep it.

use std::sync::Arc;

use http::{HeaderMap, Response};

use super::account::Outcome;
use super::keyed::KeyedRun;
use super::reservation::Reservation;
use super::shortfall::Shortfall;
use super::stream::{self, Metered};
use crate::Body;
use crate::body::{Peeked, events, has_type};
use crate::gate::last_event::LastEvent;
use crate::gate::served::{Charge, ErrorForm};
use crate::gate::{Undo, caching};
use crate::proto::Standing;
use crate::proto::headers::{ACK_BALANCE, ACK_USE, IDEMPOTENT_REPLAYED};

/// A metered call whose handler is running.
pub(super) struct Delivery {
    pub(super) reservation: Reservation,
    /// The record of its key, if it has one.
    pub(super) run: Option<KeyedRun>,
    pub(super) top_up_headers: HeaderMap,
    pub(super) error_form: ErrorForm,
    pub(super) last_event: LastEvent,
    /// The size of a body that is read whole, and of an event.
    pub(super) max_bytes: usize,
    /// `None` if the whole ceiling is reserved.
    pub(super) shortfall: Option<Shortfall>,
}

impl Delivery {
    pub(super) async fn finish(mut self, response: Response<Body>) -> Response<Body> {
        let top_up_headers = std::mem::take(&mut self.top_up_headers);
        let (mut head, body) = response.into_parts();
        caching::make_private(&mut head.headers);
        // A handler that passes another seller's answer on does not speak for this balance.
        for name in [ACK_BALANCE, ACK_USE, IDEMPOTENT_REPLAYED] {
            head.headers.remove(name);
        }
        let is_events = has_type(&head.headers, events::MEDIA_TYPE);
        let form = self.error_form.strict(&head.headers);
        let is_open = is_events && form.by_head(&head).is_none();
        let mut response = Response::from_parts(head, body);
        if is_open {
            // Its first event decides, and is not waited for.
            response = self.serve(response, false).await;
        } else {
            let verdict;
            (verdict, response) = form.judge(response).await;
            if verdict.is_served {
                response = self.serve(response, true).await;
            } else {
                self.fail().await.add_to(response.headers_mut());
            }
        }
        response.headers_mut().extend(top_up_headers);
        response
    }

    /// Releases the reservation, and frees the key.
    pub(super) async fn fail(self) -> Standing {
        self.reservation.settle(false).await
    }

    async fn serve(self, response: Response<Body>, may_be_whole: bool) -> Response<Body> {
        let (undo, (mut head, body)) = (self.undo(), response.into_parts());
        let Self { mut reservation, run, error_form, last_event, max_bytes, shortfall, .. } = self;
        let peeked = match body.known_size() {
            Some(size) if may_be_whole && size <= max_bytes => body.peek(max_bytes).await,
            _ => Peeked::Other(body),
        };
        let mut response = match peeked {
            Peeked::Whole(bytes) => {
                let covered = reservation.cover().await;
                if let Some(shortfall) = shortfall
                    && !matches!(covered, Ok(Outcome::Done(_)))
                {
                    let mut response = shortfall.answer(covered).await;
                    reservation.settle(false).await.add_to(response.headers_mut());
                    return response;
                }
                reservation.standing().add_to(&mut head.headers);
                let mut response = Response::from_parts(head, bytes.into());
                if let Some(run) = &run {
                    response = run.keep_ahead(response).await;
                }
                reservation.settle(true).await.add_to(response.headers_mut());
                response
            }
            Peeked::Other(body) => {
                let (meter, reservation) = (reservation.meter().clone(), Some(reservation));
                let call = Metered {
                    meter,
                    reservation,
                    error_form,
                    last_event,
                    max_event_bytes: max_bytes,
                };
                stream::meter(call, Response::from_parts(head, body))
            }
        };
        if let Some(run) = run {
            response = run.keep(response).await;
        }
        if response.extensions().get::<Charge>().is_none() {
            response.extensions_mut().insert(undo);
        }
        response
    }

    /// An answer that is not charged must not stay kept either.
    fn undo(&self) -> Undo {
        let (void, run) = (self.reservation.undo(), self.run.clone());
        Undo(Arc::new(move || {
            let (voiding, run) = (void.0(), run.clone());
            Box::pin(async move {
                voiding.await;
                if let Some(run) = run {
                    run.forget().await;
                }
            })
        }))
    }
}
