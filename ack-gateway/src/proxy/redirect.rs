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
    let location = answer.headers.get(LOCATION).filter(|_| keeps_request)?.to_str().ok()?;
    let location = location.strip_prefix(origin).unwrap_or(location);
    let target: Uri = Some(location).filter(|it| it.starts_with('/'))?.parse().ok()?;
    let (old, new) = (request.uri.path(), target.path());
    let is_respelling = old.strip_suffix('/') == Some(new) || new.strip_suffix('/') == Some(old);
    let is_same = is_respelling && !new.contains("//") && target.query() == request.uri.query();
    is_same.then_some(target)
}
