//! The way of a request that shows a grant. It never reaches the account of the agent itself.

use std::sync::Arc;

use ack_axum::proto::headers::GRANT;
use ack_axum::{Code, Refusal};
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::MethodRouter;
use tower::ServiceExt;

use crate::payment::processor::Processor;
use crate::problem::Problem;

/// Gives a request with a grant to `granted`.
pub(super) async fn divert(
    State(granted): State<MethodRouter>,
    request: Request,
    next: Next,
) -> Response {
    if request.headers().contains_key(GRANT) {
        return granted.oneshot(request).await.into_response();
    }
    next.run(request).await
}

/// `route` for those with an allowance. Others get a refusal that says why, as a layer's does.
pub(super) fn checked(
    service: &Processor,
    route: MethodRouter<Arc<Processor>>,
) -> MethodRouter<Arc<Processor>> {
    match &service.allowances {
        Some(allowances) => route.route_layer(allowances.layer(&service.agent)),
        None => route.route_layer(from_fn(refuse)),
    }
}

async fn refuse(_: Request, _: Next) -> Response {
    let (code, detail) = (Code::GrantInvalid, "this payment service honours no allowances");
    let mut response = Problem::new(code.status(), code.as_str(), detail).into_response();
    response.extensions_mut().insert(Refusal::new(code, detail));
    response
}
