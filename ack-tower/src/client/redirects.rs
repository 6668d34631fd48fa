//! Follows redirects, and keeps proofs and money with the origin that was called.

use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_LANGUAGE, CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use http::header::{RANGE, USER_AGENT};
use http::{HeaderName, Method, Request, StatusCode};
use url::Url;

use super::fate::{Fate, tell};
use super::marks::{FollowsRedirects, HasPaid};
use super::pay::Pending;
use super::transport::{Guarded, Outcome, parse_url};
use super::{Client, ClientError, ClientErrorKind, Purchase};
use crate::Body;

const MAX_REDIRECTS: usize = 10;
/// The headers that go along to another origin. Any other could be a secret.
const HARMLESS: [HeaderName; 5] = [ACCEPT, ACCEPT_LANGUAGE, CONTENT_TYPE, RANGE, USER_AGENT];

/// A paid call that is answered with a redirect ends only when that has led to a success.
pub(super) async fn follow(client: &Client, url: Url, request: Request<Bytes>) -> Outcome {
    let mut paid = None;
    let mut outcome = hop_by_hop(client, url, request, &mut paid).await;
    let (purchase, pending) = paid.unzip();
    match (pending.flatten(), &mut outcome) {
        (Some(pending), Ok(response)) if response.status().as_u16() < 400 => {
            let is_empty = response.body().known_size() == Some(0);
            pending.hand_over(response, is_empty).await;
        }
        (Some(pending), _) => pending.break_off().await,
        (None, Ok(response)) => {
            // A redirect that cannot be followed is the answer.
            if let Some(pending) = response.extensions_mut().remove::<Pending>() {
                pending.hand_over(response, true).await;
            }
        }
        (None, Err(_)) => {}
    }
    if purchase.is_some() { tell(outcome, purchase, Fate::Served) } else { outcome }
}

/// Sets `paid` when a paid request has been answered with a redirect that is followed.
async fn hop_by_hop(
    client: &Client,
    mut url: Url,
    mut request: Request<Bytes>,
    paid: &mut Option<(Purchase, Option<Pending>)>,
) -> Result<http::Response<Body>, ClientError> {
    // A response's signature does not cover `Location`.
    let (follows, mut has_left) = (!client.0.checks_responses, false);
    if follows {
        request.extensions_mut().insert(FollowsRedirects);
    }
    for _ in 0..=MAX_REDIRECTS {
        *request.uri_mut() = url.as_str().parse().map_err(ClientError::request)?;
        let stack = if has_left { &client.0.transport } else { &client.0.stack };
        let mut response = stack.clone().send(request.clone()).await?;
        let next = redirect(&url, &response).filter(|_| follows);
        let Some(next) = next else { return Ok(response) };
        if let Some(purchase) = response.extensions_mut().remove().filter(|_| !has_left) {
            *paid = Some((purchase, response.extensions_mut().remove()));
            request.extensions_mut().insert(HasPaid);
        }
        if next.origin() != url.origin() {
            has_left = true;
            let headers = HARMLESS
                .iter()
                .filter_map(|name| request.headers().get(name).map(|v| (name.clone(), v.clone())));
            *request.headers_mut() = headers.collect();
            request.extensions_mut().insert(Guarded);
        }
        let keeps_body = matches!(response.status().as_u16(), 307 | 308)
            || (response.status() != StatusCode::SEE_OTHER && request.method() != Method::POST);
        if !keeps_body && request.method() != Method::HEAD {
            (*request.method_mut(), *request.body_mut()) = (Method::GET, Bytes::new());
            for name in [CONTENT_LENGTH, CONTENT_TYPE] {
                request.headers_mut().remove(name);
            }
        }
        url = next;
    }
    Err(ClientError::new(ClientErrorKind::Transport, "the server redirects too often"))
}

fn redirect(from: &Url, response: &http::Response<Body>) -> Option<Url> {
    let is_redirect = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
    let location = response.headers().get(LOCATION).filter(|_| is_redirect)?;
    parse_url(from.join(location.to_str().ok()?).ok()?.as_str()).ok()
}
