//! Keeps guarded responses out of shared caches.

use http::header::CACHE_CONTROL;
use http::{HeaderMap, HeaderName, HeaderValue};

const PRIVATE: HeaderValue = HeaderValue::from_static("private");
/// CDNs obey these in place of `Cache-Control`.
static FOR_CDNS: [HeaderName; 3] = [
    HeaderName::from_static("cdn-cache-control"),
    HeaderName::from_static("cloudflare-cdn-cache-control"),
    HeaderName::from_static("surrogate-control"),
];

fn directives(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(CACHE_CONTROL).iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).map(str::trim).filter(|directive| !directive.is_empty())
}

fn allows_sharing(directive: &str) -> bool {
    let name = directive.split('=').next().unwrap_or_default().trim();
    name.eq_ignore_ascii_case("public") || name.eq_ignore_ascii_case("s-maxage")
}

/// What RFC 9111 has caches do by themselves for a request with `Authorization`, and not for one
/// with a signature: share the response only if the handler says so.
pub(crate) fn private_by_default(headers: &mut HeaderMap) {
    let settles = |directive: &str| {
        allows_sharing(directive)
            || ["private", "no-store"].iter().any(|known| directive.eq_ignore_ascii_case(known))
    };
    if !directives(headers).any(settles) {
        make_private(headers);
    }
}

/// Overrules any wish for sharing, and leaves the handler's other wishes alone.
pub(crate) fn make_private(headers: &mut HeaderMap) {
    let kept =
        directives(headers).filter(|d| !allows_sharing(d) && !d.eq_ignore_ascii_case("private"));
    let kept: String = kept.flat_map(|directive| [", ", directive]).collect();
    let value = (!kept.is_empty()).then(|| format!("private{kept}").try_into().ok()).flatten();
    headers.insert(CACHE_CONTROL, value.unwrap_or(PRIVATE));
    for name in &FOR_CDNS {
        headers.remove(name);
    }
}
