//! From a handler's response to the paid answer: settle it, keep it, or give the use back.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::stream;
use http::{HeaderMap, Response};
use http_body::Frame;
use http_body_util::BodyExt;

use super::checkout::Checkout;
use super::kept;
use super::sale::{Attempt, Sale};
use crate::body::{events, has_type};
use crate::gate::served::{Charge, ErrorForm, FirstEvent, RETURNED, SPENT};
use crate::gate::{Framing, Undo, caching};
use crate::proto::headers::{ACK_USE, IDEMPOTENT_REPLAYED};
use crate::{Body, BoxError, Code, Refusal};

/// A sale whose handler is running.
pub(crate) struct Delivery {
    pub(super) sale: Arc<Sale>,
    pub(super) error_form: ErrorForm,
    pub(super) framing: Framing,
    /// For a transfer, which is acknowledged or else answered with a new offer.
    pub(super) request: Option<Box<(Checkout, HeaderMap)>>,
}

impl Delivery {
    pub(super) async fn finish(self, response: Response<Body>) -> Response<Body> {
        let delivered = self.deliver(response).await;
        delivered.unwrap_or_else(|refusal| self.framing.refuse(refusal))
    }

    async fn deliver(&self, response: Response<Body>) -> Result<Response<Body>, Refusal> {
        let (sale, (mut head, mut body)) = (&self.sale, response.into_parts());
        caching::make_private(&mut head.headers);
        // A handler that passes another seller's answer on does not speak for this sale.
        head.headers.remove(ACK_USE);
        head.headers.remove(IDEMPOTENT_REPLAYED);
        let charge = head.extensions.get::<Charge>().copied();
        let (is_paid, mut form) = (sale.payment.unsettled().is_none(), self.error_form);
        let has_broken = (!is_paid).then(Arc::<AtomicBool>::default);
        if let Some(has_broken) = &has_broken {
            form = form.strict(&head.headers);
            body = note_break(body, has_broken.clone());
        }
        let is_events = has_type(&head.headers, events::MEDIA_TYPE);
        // Money that has moved can be given back later, so only an unpaid stream is waited for.
        let is_open = is_events && is_paid && form.by_head(&head).is_none();
        let mut response = Response::from_parts(head, body);
        if !is_open {
            let verdict;
            (verdict, response) = form.judge(response).await;
            if !verdict.is_served {
                return Ok(self.fail(response, charge == Some(Charge::Waive)).await);
            }
            response.headers_mut().insert(ACK_USE, SPENT);
        }

        if let (Some(run), Some(request)) = (&sale.run, &self.request) {
            let answer;
            (answer, response) = kept::snapshot(run, response).await;
            if charge.is_none() && has_broken.is_some_and(|it| it.load(Ordering::Relaxed)) {
                let detail = "the answer broke off, and nothing was charged";
                let refusal = self.framing.refuse(Refusal::new(Code::ReplyInvalid, detail));
                return Ok(self.fail(refusal, false).await);
            }
            if let Err(unpaid) = Box::pin(sale.settle(answer)).await {
                return Box::pin(request.0.reject(&request.1, unpaid.into())).await;
            }
        }
        if is_open || is_events && response.body().known_size().is_none() {
            let form = if is_open { form } else { ErrorForm::StatusOnly };
            response = response.map(|body| watch_first_event(sale.clone(), form, body));
        } else {
            sale.answered().await?;
        }
        if let Some(run) = &sale.run {
            response = kept::keep(run.clone(), response, Some(sale.on_loss())).await;
        }
        if let Some(request) = &self.request {
            response = Box::pin(sale.payment.acknowledge(&request.0.call, response)).await;
        }
        if charge.is_none() && sale.attempt == Attempt::First {
            let sale = sale.clone();
            response.extensions_mut().insert(Undo(Arc::new(move || {
                let sale = sale.clone();
                Box::pin(async move { _ = sale.give_back(false).await })
            })));
        }
        Ok(response)
    }

    async fn fail(&self, mut response: Response<Body>, is_waived: bool) -> Response<Body> {
        let is_back = self.sale.give_back(is_waived).await;
        // A run that may be tried again, and a transfer that was never settled, are neither.
        let is_spent =
            self.sale.attempt == Attempt::First && self.sale.payment.unsettled().is_none();
        if is_back || is_spent {
            response.headers_mut().insert(ACK_USE, if is_back { RETURNED } else { SPENT });
        }
        response
    }
}

/// Sets `has_broken` if the body fails while it is read.
fn note_break(body: Body, has_broken: Arc<AtomicBool>) -> Body {
    Body::new(body.map_err(move |error| {
        has_broken.store(true, Ordering::Relaxed);
        error
    }))
}

/// Passes a stream on as it comes, and concludes the sale by its first event before the caller can
/// see that. If it is an error, the use goes back.
fn watch_first_event(sale: Arc<Sale>, form: ErrorForm, body: Body) -> Body {
    let watch = Some((sale, FirstEvent::new(form)));
    Body::from_frames(stream::try_unfold((body, watch), async |(mut body, mut watch)| {
        let frame = body.frame().await.transpose()?;
        if let Some((sale, first)) = &mut watch
            && let Some(is_served) = match frame.as_ref().and_then(Frame::data_ref) {
                Some(chunk) => first.push(chunk).map(|verdict| verdict.is_served),
                None => Some(true),
            }
        {
            match is_served {
                true => sale.answered().await?,
                false => _ = sale.give_back(false).await,
            }
            watch = None;
        }
        Ok::<_, BoxError>(frame.map(|frame| (frame, (body, watch))))
    }))
}
