//! Tells the upstream where a request came from: `Via` (RFC 9110), `Forwarded` (RFC 7239), and the
//! `X-Forwarded-` headers that most frameworks read instead.

use std::net::IpAddr;

use ack_axum::Agent;
use ack_axum::server::Connection;
use http::header::{FORWARDED, VIA};
use http::request::Parts;
use http::{Extensions, HeaderMap, HeaderName, HeaderValue, Uri, Version};
use ipnet::IpNet;

use crate::headers::{items, remove_where};

const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

/// In a request's extensions: the addresses that it has passed, the caller's first.
#[derive(Clone)]
struct Hops(Vec<IpAddr>);

/// Whether a header says where a request came from, or which URL it was really meant for.
pub(super) fn is_claim(name: &str) -> bool {
    name.starts_with("x-forwarded-")
        || name.starts_with("x-original-")
        || matches!(name, "forwarded" | "x-real-ip" | "x-rewrite-url" | "script-name")
}

/// Follows `X-Forwarded-For` backwards, for as long as the one who says it is trusted.
pub(super) fn trace(headers: &HeaderMap, extensions: &mut Extensions, trusted: &[IpNet]) {
    let Some(Connection { peer, .. }) = extensions.get() else { return };
    let mut claimed: Vec<_> = items(headers, FORWARDED_FOR).collect();
    let earlier = |hop: &IpAddr| {
        let claim = claimed.pop().filter(|_| trusted.iter().any(|net| net.contains(hop)))?;
        str::from_utf8(claim).ok()?.parse().ok()
    };
    let mut hops: Vec<_> = std::iter::successors(Some(*peer), earlier).collect();
    hops.reverse();
    extensions.insert(Hops(hops));
}

/// The caller's address.
pub(super) fn client(extensions: &Extensions) -> Option<IpAddr> {
    extensions.get::<Hops>()?.0.first().copied()
}

/// Replaces all that the request claims. The scheme and the host are the agent's origin's.
pub(super) fn write(agent: &Agent, head: &mut Parts) {
    remove_where(&mut head.headers, is_claim);
    head.headers.append(VIA, via(head.version));
    let origin: Uri = agent.origin().and_then(|origin| origin.parse().ok()).unwrap_or_default();
    let (Some(scheme), Some(host), Some(Hops(hops))) =
        (origin.scheme_str(), origin.authority(), head.extensions.get())
    else {
        return;
    };
    let element = |hop: &IpAddr| match hop {
        IpAddr::V4(hop) => format!("for={hop};host=\"{host}\";proto={scheme}"),
        IpAddr::V6(hop) => format!("for=\"[{hop}]\";host=\"{host}\";proto={scheme}"),
    };
    let list =
        |item: &dyn Fn(&IpAddr) -> String| hops.iter().map(item).collect::<Vec<_>>().join(", ");
    for (name, value) in [
        (FORWARDED, list(&element)),
        (FORWARDED_FOR, list(&IpAddr::to_string)),
        (HeaderName::from_static("x-forwarded-host"), host.to_string()),
        (HeaderName::from_static("x-forwarded-proto"), scheme.to_owned()),
    ] {
        head.headers.extend(HeaderValue::try_from(value).map(|value| (name, value)));
    }
}

/// The proxy's entry in `Via`, for a message that it received in this version.
pub(super) fn via(version: Version) -> HeaderValue {
    HeaderValue::from_static(match version {
        Version::HTTP_10 => "1.0 ack",
        Version::HTTP_2 => "2 ack",
        _ => "1.1 ack",
    })
}
