//! A final answer for a payer who is not trusted.
//!
//! The identity layer's refusal speaks for one request alone. The payer may have sent the order
//! before, while it was trusted, and would never learn whether it was charged. So the request goes
//! once more to a route that takes any DID. Trust is tried first, so that a flood of strangers does
//! not hold up the look-up of a trusted payer's document.

use std::sync::{Arc, Mutex};

use ack_axum::Refusal;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::MethodRouter;
use futures_util::{StreamExt, stream};
use tower::ServiceExt;

/// Gives a request that `next` does not trust to `others`, with the [`Refusal`] as an extension.
pub(super) async fn reroute(
    State(others): State<MethodRouter>,
    request: Request,
    next: Next,
) -> Response {
    let (mut head, body) = request.into_parts();
    let unread = Arc::new(Mutex::new(Some(body)));
    let response = next.run(Request::from_parts(head.clone(), on_first_read(&unread))).await;
    let refusal = response.extensions().get::<Refusal>().cloned();
    let Some(refusal) = refusal.filter(|refusal| refusal.code().status() == StatusCode::FORBIDDEN)
    else {
        return response;
    };
    head.extensions.insert(refusal);
    others.oneshot(Request::from_parts(head, on_first_read(&unread))).await.into_response()
}

/// A body that leaves the real one where it is until somebody reads it.
fn on_first_read(unread: &Arc<Mutex<Option<Body>>>) -> Body {
    let unread = Arc::clone(unread);
    let take = async move {
        let body = unread.lock().ok().and_then(|mut body| body.take());
        body.unwrap_or_default().into_data_stream()
    };
    Body::from_stream(stream::once(take).flatten())
}
