//! The headers that activate an extension. As gRPC metadata they have the same names.

use http::{HeaderMap, HeaderName, HeaderValue};

use super::URI;
use crate::proto::headers::{A2A_EXTENSIONS, X_A2A_EXTENSIONS};

pub(super) const NAMES: [HeaderName; 2] = [A2A_EXTENSIONS, X_A2A_EXTENSIONS];

/// Whether any line of the header lists the extension.
pub(super) fn is_listed(headers: &HeaderMap, name: &HeaderName) -> bool {
    (headers.get_all(name).iter())
        .flat_map(|line| line.as_bytes().split(|byte| *byte == b','))
        .any(|uri| uri.trim_ascii() == URI.as_bytes())
}

/// Adds the extension to those that are listed, on one line, since some readers take just one.
pub(super) fn list(headers: &mut HeaderMap, name: HeaderName) {
    if is_listed(headers, &name) {
        return;
    }
    let lines = headers.get_all(&name).iter().map(HeaderValue::as_bytes);
    let uris: Vec<_> = lines.filter(|line| !line.is_empty()).chain([URI.as_bytes()]).collect();
    if let Ok(line) = HeaderValue::from_bytes(&uris.join(&b',')) {
        headers.insert(name, line);
    }
}
