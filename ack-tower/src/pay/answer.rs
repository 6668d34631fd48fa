//! Decides from a paid request's response whether the use stays spent.

use std::sync::Arc;

use futures_util::stream;
use http::Response;
use http_body_util::BodyExt;

use super::spend::Spend;
use crate::body::{events, has_type};
use crate::gate::served::{Charge, ErrorForm, FirstEvent};
use crate::gate::{Undo, caching};
use crate::{Body, BoxError};

pub(super) async fn settle(
    spend: Arc<Spend>,
    in_band: ErrorForm,
    response: Response<Body>,
) -> Response<Body> {
    let (mut head, mut body) = response.into_parts();
    caching::make_private(&mut head.headers);
    let charge = head.extensions.get::<Charge>().copied();
    head.headers.remove(crate::proto::headers::ACK_USE);
    let mut has_failed = in_band.by_head(&head) == Some(false);
    if in_band.by_head(&head).is_none() && has_type(&head.headers, events::MEDIA_TYPE) {
        body = watch_first_event(spend.clone(), in_band, body);
    } else if in_band.by_head(&head).is_none() {
        let (verdict, response) = in_band.judge(Response::from_parts(head, body)).await;
        (has_failed, (head, body)) = (!verdict.is_served, response.into_parts());
    }
    if has_failed {
        spend.give_back().await;
        return Response::from_parts(head, body);
    }
    spend.answered();
    if charge.is_none() {
        head.extensions.insert(Undo(Arc::new(move || {
            let spend = spend.clone();
            Box::pin(async move { spend.give_back().await })
        })));
    }
    Response::from_parts(head, body)
}

/// Passes a stream on as it comes. If it starts with an error, the use is back before the caller
/// can see that.
fn watch_first_event(spend: Arc<Spend>, in_band: ErrorForm, body: Body) -> Body {
    let watch = Some((spend, FirstEvent::new(in_band)));
    Body::from_frames(stream::try_unfold((body, watch), move |(mut body, mut watch)| async move {
        let Some(frame) = body.frame().await.transpose()? else { return Ok::<_, BoxError>(None) };
        if let (Some(chunk), Some((spend, decoder))) = (frame.data_ref(), &mut watch)
            && let Some(verdict) = decoder.push(chunk)
        {
            if !verdict.is_served {
                spend.give_back().await;
            }
            watch = None;
        }
        Ok(Some((frame, (body, watch))))
    }))
}
