//! The hosts and ranges that are fetched from although they are not public.

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

use crate::Error;

#[derive(Debug, Clone, Default)]
pub(super) struct Hosts(Vec<Entry>);

#[derive(Debug, Clone)]
enum Entry {
    Range(IpNet),
    /// With its dot in front.
    Suffix(String),
    Host {
        name: String,
        port: Option<u16>,
        is_plain: bool,
    },
}

impl Hosts {
    pub(super) fn add(&mut self, text: &str) -> Result<(), Error> {
        // The text is not repeated: it could be a URL with a password.
        self.0.push(Entry::parse(text.trim()).ok_or_else(|| {
            Error::invalid(
                "an allowed host looks like id.corp.example, *.corp.example, 10.20.0.0/16 or \
                 https://id.corp.example:8443, with no user, path or query",
            )
        })?);
        Ok(())
    }

    /// Whether the URL itself shows that it is listed.
    pub(super) fn cover(&self, url: &Url) -> bool {
        let (host, is_https) = (name_of(url), url.scheme() == "https");
        let is_covered = |entry: &Entry| match entry {
            Entry::Range(range) => is_https && ip_of(url).is_some_and(|ip| range.contains(&ip)),
            Entry::Suffix(suffix) => is_https && url.domain().is_some() && host.ends_with(suffix),
            Entry::Host { name, port, is_plain } => {
                name == host
                    && port.is_none_or(|port| url.port_or_known_default() == Some(port))
                    && (is_https || (*is_plain && url.scheme() == "http"))
            }
        };
        url.username().is_empty() && url.password().is_none() && self.0.iter().any(is_covered)
    }

    pub(super) fn have_address(&self, address: IpAddr) -> bool {
        self.0.iter().any(|entry| matches!(entry, Entry::Range(range) if range.contains(&address)))
    }
}

impl Entry {
    fn parse(text: &str) -> Option<Self> {
        if let Ok(range) = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)) {
            return Some(Self::Range(range));
        }
        if let Some(name) = text.strip_prefix("*.").or_else(|| text.strip_prefix('.')) {
            let Host::Domain(name) = Host::parse(name).ok()? else { return None };
            return is_name(&name)
                .then(|| Self::Suffix(format!(".{}", name.trim_end_matches('.'))));
        }
        let is_url = text.contains("://");
        let url = Url::parse(&if is_url { text.into() } else { format!("https://{text}") }).ok()?;
        let is_bare = matches!(url.scheme(), "https" | "http")
            && url.as_str().strip_suffix('/') == Some(&url.origin().ascii_serialization())
            && url.domain().is_none_or(is_name);
        let has_port = is_url || text.rsplit(']').next()?.contains(':');
        is_bare.then(|| Self::Host {
            name: name_of(&url).into(),
            port: url.port_or_known_default().filter(|_| has_port),
            is_plain: url.scheme() == "http",
        })
    }
}

fn is_name(name: &str) -> bool {
    !name.starts_with('.')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}

fn name_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_end_matches('.')
}

fn ip_of(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Domain(_) => None,
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
    }
}
