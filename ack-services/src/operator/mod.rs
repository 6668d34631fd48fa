//! Human oversight of the payment service: an API, and a page for the browser.

mod api;
mod html;
pub(crate) mod login;
mod page;

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use serde::Deserialize;

use crate::Error;
use crate::payment::{Listing, Payment, PaymentService};

const PAGE_SIZE: u16 = 50;

pub(crate) fn routes() -> Router<PaymentService> {
    api::routes().merge(page::routes()).route_layer(axum::middleware::map_response(harden))
}

async fn harden(mut response: Response) -> Response {
    const POLICY: &str = "default-src 'none'; style-src 'self'; form-action 'self'; \
                          frame-ancestors 'none'; base-uri 'none'";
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

/// One page of one list.
#[derive(Deserialize)]
struct Selection {
    #[serde(default)]
    list: Listing,
    before: Option<String>,
}

impl Selection {
    /// The payments, and the `before` of the next page if there is one.
    async fn read(
        &self,
        service: &PaymentService,
    ) -> Result<(Vec<Payment>, Option<String>), Error> {
        let mut payments =
            service.payments(self.list, self.before.as_deref(), PAGE_SIZE + 1).await?;
        let has_more = payments.len() > PAGE_SIZE.into();
        payments.truncate(PAGE_SIZE.into());
        let next = payments.last().filter(|_| has_more).map(|last| last.id().to_owned());
        Ok((payments, next))
    }
}
