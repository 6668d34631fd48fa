//! The headers that end at an intermediary, by RFC 9110, section 7.6.1.

use std::borrow::Cow;

use http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName};

const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

/// The items of a header that is a list, over all its lines.
pub(crate) fn items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    let lines = headers.get_all(name).into_iter();
    lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b',')).map(<[u8]>::trim_ascii)
}

pub(crate) fn lists(headers: &HeaderMap, name: HeaderName, item: &str) -> bool {
    items(headers, name).any(|listed| listed.eq_ignore_ascii_case(item.as_bytes()))
}

pub(crate) fn is_hop_by_hop(name: &str) -> bool {
    HOP_BY_HOP.contains(&name)
}

pub(crate) fn remove_hop_by_hop(headers: &mut HeaderMap) {
    // The body was read by its chunks, so a length beside them says nothing.
    if headers.contains_key(TRANSFER_ENCODING) {
        headers.remove(CONTENT_LENGTH);
    }
    remove_connection_options(headers);
    remove_where(headers, is_hop_by_hop);
}

/// Removes the headers that are hop-by-hop only because `Connection` names them.
pub(crate) fn remove_connection_options(headers: &mut HeaderMap) {
    let named = items(headers, CONNECTION).filter_map(|name| HeaderName::from_bytes(name).ok());
    for name in named.filter(|name| !is_hop_by_hop(name.as_str())).collect::<Vec<_>>() {
        headers.remove(name);
    }
}

/// A name as the loosest server reads it. CGI, WSGI and PHP turn `-`, `_` and `.` into one sign.
pub(crate) fn folded(name: &HeaderName) -> Cow<'_, str> {
    let (name, is_sign) = (name.as_str(), |c: char| !c.is_ascii_alphanumeric() && c != '-');
    if name.contains(is_sign) { name.replace(is_sign, "-").into() } else { name.into() }
}

/// Removes the headers whose [`folded`] name is unwanted.
pub(crate) fn remove_where(headers: &mut HeaderMap, is_unwanted: impl Fn(&str) -> bool) {
    let unwanted = headers.keys().filter(|name| is_unwanted(&folded(name)));
    for name in unwanted.cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}
