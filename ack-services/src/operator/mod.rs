//! Human oversight of the payment service: an API, and a page for the browser.

mod accounts;
mod api;
mod export;
mod html;
mod login;
mod page;
mod selection;
mod session;
mod totals;

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::response::Response;

use crate::payment::PaymentService;

impl PaymentService {
    /// The operators' page and API, under `/operator`. They can be served on an inner network.
    pub fn operator_router(&self) -> Router {
        let routes = api::routes().merge(page::routes());
        routes.route_layer(axum::middleware::map_response(harden)).with_state(self.clone())
    }
}

async fn harden(mut response: Response) -> Response {
    const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; \
                          connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
