//! Which URLs and addresses may be fetched on a stranger's word.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{Ipv4Net, Ipv6Net};
use url::{Host, Url};

use super::FetchError;
use crate::proto::did::is_loopback;

const fn v4(a: u8, b: u8, c: u8, prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, 0), prefix)
}

const fn v6(a: u16, b: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), prefix)
}

/// IANA's special-purpose blocks, multicast and the reserved rest.
const SPECIAL_V4: [Ipv4Net; 15] = [
    v4(0, 0, 0, 8),
    v4(10, 0, 0, 8),
    v4(100, 64, 0, 10),
    v4(127, 0, 0, 8),
    v4(169, 254, 0, 16),
    v4(172, 16, 0, 12),
    v4(192, 0, 0, 24),
    v4(192, 0, 2, 24),
    v4(192, 88, 99, 24),
    v4(192, 168, 0, 16),
    v4(198, 18, 0, 15),
    v4(198, 51, 100, 24),
    v4(203, 0, 113, 24),
    v4(224, 0, 0, 3),
    // Azure's platform address looks public and is not.
    Ipv4Net::new_assert(Ipv4Addr::new(168, 63, 129, 16), 32),
];

const GLOBAL_V6: Ipv6Net = v6(0x2000, 0, 3);
/// Protocol assignments with Teredo, documentation, and 6to4.
const SPECIAL_V6: [Ipv6Net; 4] =
    [v6(0x2001, 0, 23), v6(0x2001, 0xdb8, 32), v6(0x2002, 0, 16), v6(0x3fff, 0, 20)];
/// On a network without IPv4, every IPv4 host has an address in here.
const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);

/// Names that no public DNS has: those of RFC 6761, 6762 and 8375, of ICANN, and of Kubernetes.
const INTERNAL_ENDINGS: [&str; 5] = [".localhost", ".local", ".home.arpa", ".internal", ".svc"];

/// Whether the host, as it is written, cannot be one on the internet.
pub(super) fn is_internal(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => {
            let name = name.trim_end_matches('.');
            !name.contains('.') || INTERNAL_ENDINGS.iter().any(|ending| name.ends_with(ending))
        }
        Some(Host::Ipv4(address)) => !is_public(address.into()),
        Some(Host::Ipv6(address)) => !is_public(address.into()),
        None => false,
    }
}

pub(super) fn not_public() -> FetchError {
    FetchError::not_allowed("the host's address is not public, and not on the allow list")
}

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => !SPECIAL_V4.iter().any(|net| net.contains(&address)),
        IpAddr::V6(address) if NAT64.contains(&address) => {
            is_public(Ipv4Addr::from(address.to_bits() as u32).into())
        }
        IpAddr::V6(address) => {
            GLOBAL_V6.contains(&address) && !SPECIAL_V6.iter().any(|net| net.contains(&address))
        }
    }
}

/// Checks all that the URL itself shows. The addresses of a name are checked when connecting.
pub(super) fn check(url: &Url, allows_loopback: bool) -> Result<(), FetchError> {
    let refuse = |why| Err(FetchError::not_allowed(why));
    if !url.username().is_empty() || url.password().is_some() {
        return refuse("the URL holds a user name");
    }
    match (url.scheme(), url.host()) {
        ("http" | "https", _) if is_loopback(url) && allows_loopback => Ok(()),
        _ if is_loopback(url) => refuse("loopback is fetched only with `allow_loopback`"),
        ("https", Some(Host::Domain(_))) => Ok(()),
        ("https", Some(Host::Ipv4(address))) if is_public(address.into()) => Ok(()),
        ("https", Some(Host::Ipv6(address))) if is_public(address.into()) => Ok(()),
        ("https", _) => Err(not_public()),
        _ => refuse("only HTTPS is fetched"),
    }
}

/// Checks what a name resolved to. Only `localhost` may mean loopback, and [`check`] lets that
/// name through only on opt-in.
pub(super) fn check_resolved(name: &str, address: IpAddr) -> Result<(), FetchError> {
    match if name == "localhost" { address.is_loopback() } else { is_public(address) } {
        true => Ok(()),
        false => Err(not_public()),
    }
}
