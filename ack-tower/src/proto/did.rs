//! Decentralized identifiers, and the URLs that did:web and did:jwks stand for.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use url::{Host, Url};

use super::error::{Error, quoted};

const MAX_LENGTH: usize = 512;

/// A decentralized identifier, such as `did:web:api.example.com`.
///
/// It prints as it was written. Two spellings of one DID are equal: the letter case of a host, of
/// a percent escape or of an Ethereum address does not count.
///
/// ```
/// # use ack_tower::proto::Did;
/// let did: Did = "did:web:Example.com%3a8443".parse()?;
/// assert_eq!(did, Did::from_url("https://example.com:8443")?);
/// assert_eq!(did.canonical(), "did:web:example.com%3A8443");
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Clone)]
pub struct Did {
    written: Arc<str>,
    canonical: Option<Arc<str>>,
}

impl Did {
    /// Reads what a person typed, in a command or a settings file: a DID, or a URL that stands for
    /// its did:web.
    pub fn from_input(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        if text.contains("://") {
            return Self::from_url(text);
        }
        let hint =
            |error| Error::invalid(format!("{error}, and a URL starts with https:// or http://"));
        text.parse().map_err(hint)
    }

    /// The did:web of a site or of a folder on it.
    pub fn from_url(url: &str) -> Result<Self, Error> {
        let wrong = |why| Error::invalid(format!("the URL has no did:web: {why}"));
        let parsed = Url::parse(url).map_err(|_| wrong("it must look like https://example.com"))?;
        if parsed.scheme() != "https" && !(parsed.scheme() == "http" && is_loopback(&parsed)) {
            return Err(wrong("it must use https, or http on loopback"));
        }
        let has_user = !parsed.username().is_empty() || parsed.password().is_some();
        if has_user || parsed.query().is_some() || parsed.fragment().is_some() {
            return Err(wrong("it has a user, a query or a fragment"));
        }
        let host = parsed.host_str().unwrap_or_default();
        let port = parsed.port().map(|port| format!("%3A{port}")).unwrap_or_default();
        let path = parsed.path().trim_end_matches('/').replace(':', "%3A").replace('/', ":");
        let did: Self = format!("did:web:{host}{port}{path}").parse()?;
        did.base_url()?;
        Ok(did)
    }

    pub(crate) fn from_key_text(base58: &str) -> Self {
        Self { written: format!("did:key:z{base58}").into(), canonical: None }
    }

    /// The DID as it was written.
    pub fn as_str(&self) -> &str {
        &self.written
    }

    /// The one spelling that all equal DIDs share. Use it as a key in a database.
    pub fn canonical(&self) -> &str {
        self.canonical.as_deref().unwrap_or(&self.written)
    }

    /// The method: `web` in `did:web:example.com`.
    pub fn method(&self) -> &str {
        self.written.split(':').nth(1).unwrap_or_default()
    }

    /// All that follows the method.
    pub(crate) fn specific_id(&self) -> &str {
        self.canonical().splitn(3, ':').nth(2).unwrap_or_default()
    }

    /// The site or folder that a did:web or did:jwks names, ending in a slash. It is `https`,
    /// except on loopback.
    pub fn base_url(&self) -> Result<Url, Error> {
        let wrong = |why| Error::invalid(format!("{self} names no URL: {why}"));
        if !matches!(self.method(), "web" | "jwks") {
            return Err(wrong("only did:web and did:jwks do"));
        }
        let mut segments = self.specific_id().split(':');
        let authority = segments.next().unwrap_or_default().replacen("%3A", ":", 1);
        if authority.is_empty() || authority.contains('%') {
            return Err(wrong("its host is empty or holds an escape other than one %3A"));
        }
        let mut path = String::new();
        for segment in segments {
            let plain = percent_decode_str(segment).collect::<Vec<u8>>();
            let climbs = matches!(plain.as_slice(), b"" | b"." | b"..");
            if climbs || plain.iter().any(|byte| b"/\\".contains(byte)) {
                return Err(wrong("a path segment is empty, a dot segment, or holds a slash"));
            }
            path.extend([segment, "/"]);
        }
        let parse = |scheme| {
            Url::parse(&format!("{scheme}://{authority}/{path}"))
                .map_err(|_| wrong("its host or port is not valid"))
        };
        let url = parse("https")?;
        if is_loopback(&url) { parse("http") } else { Ok(url) }
    }
}

/// Whether the URL's host is `localhost` or a loopback address, as written.
pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

fn well_formed(method: &str, id: &str) -> bool {
    let escapes_are_whole = id.split('%').skip(1).all(|rest| {
        rest.as_bytes().get(..2).is_some_and(|pair| pair.iter().all(u8::is_ascii_hexdigit))
    });
    !method.is_empty()
        && method.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
        && !id.is_empty()
        && !id.ends_with(':')
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_~:%".contains(&byte))
        && escapes_are_whole
}

fn canonical_id(method: &str, id: &str) -> Option<String> {
    match method {
        "web" | "jwks" => {
            let (host, path) = id.split_at(id.find(':').unwrap_or(id.len()));
            let mut text = host.to_ascii_lowercase() + path;
            for (at, _) in id.match_indices('%') {
                text.get_mut(at..at + 3)?.make_ascii_uppercase();
            }
            Some(text)
        }
        "pkh" if id.starts_with("eip155:") => Some(id.to_ascii_lowercase()),
        _ => None,
    }
}

impl FromStr for Did {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.len() > MAX_LENGTH {
            return Err(Error::invalid(format!("a DID has at most {MAX_LENGTH} characters")));
        }
        let (method, id) = (text.strip_prefix("did:"))
            .and_then(|rest| rest.split_once(':'))
            .filter(|(method, id)| well_formed(method, id))
            .ok_or_else(|| {
                Error::invalid(format!("{} is not a DID such as did:web:example.com", quoted(text)))
            })?;
        let canonical = canonical_id(method, id).filter(|canonical| canonical != id);
        Ok(Self {
            written: text.into(),
            canonical: canonical.map(|id| format!("did:{method}:{id}").into()),
        })
    }
}

impl PartialEq for Did {
    fn eq(&self, other: &Self) -> bool {
        self.canonical() == other.canonical()
    }
}

impl Eq for Did {}

impl Hash for Did {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.canonical().hash(state);
    }
}

impl AsRef<str> for Did {
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}

impl fmt::Display for Did {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Did {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl Serialize for Did {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Did {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
