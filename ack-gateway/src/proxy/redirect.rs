//! The upstream's redirects.

use http::header::LOCATION;
use http::{Method, Uri, request, response};

/// A `Location` that names the upstream, as callers reach it. Both URLs lack a final slash.
pub(super) fn public_url(location: &str, upstream: &str, origin: &str) -> Option<String> {
    let (_, address) = upstream.split_once("://")?;
    let rest = if location.starts_with('/') {
        location.strip_prefix(address.get(address.find('/')?..)?)?
    } else {
        // A server that believes `X-Forwarded-Proto` writes the proxy's scheme before its address.
        let (scheme, url) = location.split_once("://")?;
        url.strip_prefix(address).filter(|_| matches!(scheme, "http" | "https"))?
    };
    (rest.is_empty() || rest.starts_with(['/', '?', '#'])).then(|| format!("{origin}{rest}"))
}

/// The request's target with its final slash added or removed, if all that the answer does is to
/// send the same request there. FastAPI, Flask, Django and nginx answer so before any handler runs.
pub(super) fn to_other_slash(
    request: &request::Parts,
    answer: &response::Parts,
    origin: &str,
) -> Option<Uri> {
    let keeps_request = match answer.status.as_u16() {
        301 => request.method == Method::GET,
        status => matches!(status, 307 | 308),
    };
    let target = target_within(origin, answer).filter(|_| keeps_request)?;
    let (old, new) = (request.uri.path(), target.path());
    let is_respelling = old.strip_suffix('/') == Some(new) || new.strip_suffix('/') == Some(old);
    let is_same = is_respelling && !new.contains("//") && target.query() == request.uri.query();
    is_same.then_some(target)
}

/// Whether the answer sends the request back to its own URL, as that of a server does which is
/// asked over HTTP and wants HTTPS. After a form's POST, a 302 or 303 there is a success.
pub(super) fn is_loop(request: &request::Parts, answer: &response::Parts, origin: &str) -> bool {
    let is_repeated = match answer.status.as_u16() {
        302 | 303 => request.method == Method::GET,
        status => matches!(status, 301 | 307 | 308),
    };
    let is_same = |target: Uri| target.path_and_query() == request.uri.path_and_query();
    is_repeated && target_within(origin, answer).is_some_and(is_same)
}

/// The path and query of a `Location` that leads to the proxy.
fn target_within(origin: &str, answer: &response::Parts) -> Option<Uri> {
    let location = answer.headers.get(LOCATION)?.to_str().ok()?;
    let location = location.strip_prefix(origin).unwrap_or(location);
    Some(location).filter(|it| it.starts_with('/'))?.parse().ok()
}
