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
const FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
const FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");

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

/// What the upstream is told of the URL that callers use.
pub(super) struct Origin {
    host: HeaderValue,
    scheme: HeaderValue,
    /// The end of each element of `Forwarded`.
    pairs: String,
}

impl Origin {
    pub(super) fn of(agent: &Agent) -> Option<Self> {
        let origin: Uri = agent.origin()?.parse().ok()?;
        let (scheme, host) = (origin.scheme_str()?, origin.authority()?.as_str());
        let pairs = format!(";host=\"{host}\";proto={scheme}");
        Some(Self { host: host.parse().ok()?, scheme: scheme.parse().ok()?, pairs })
    }
}

/// Replaces all that the request claims.
pub(super) fn write(origin: Option<&Origin>, head: &mut Parts) {
    remove_where(&mut head.headers, is_claim);
    head.headers.append(VIA, via(head.version));
    let Some((origin, Hops(hops))) = origin.zip(head.extensions.get()) else { return };
    let (mut elements, mut addresses) = (String::with_capacity(128), String::with_capacity(48));
    for hop in hops {
        let (comma, address) = (if addresses.is_empty() { "" } else { ", " }, hop.to_string());
        let (open, close) = if hop.is_ipv6() { ("\"[", "]\"") } else { ("", "") };
        elements.extend([comma, "for=", open, &address, close, &origin.pairs]);
        addresses.extend([comma, &address]);
    }
    for (name, list) in [(FORWARDED, elements), (FORWARDED_FOR, addresses)] {
        head.headers.extend(HeaderValue::try_from(list).map(|list| (name, list)));
    }
    head.headers.insert(FORWARDED_HOST, origin.host.clone());
    head.headers.insert(FORWARDED_PROTO, origin.scheme.clone());
}

/// The proxy's entry in `Via`, for a message that it received in this version.
pub(super) fn via(version: Version) -> HeaderValue {
    HeaderValue::from_static(match version {
        Version::HTTP_10 => "1.0 ack",
        Version::HTTP_2 => "2 ack",
        _ => "1.1 ack",
    })
}
