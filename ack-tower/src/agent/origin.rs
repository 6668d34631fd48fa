//! The public URL of a server.

use std::sync::Once;

use http::request::Parts;
use url::{Position, Url};

use crate::proto::Did;
use crate::proto::did::is_loopback;
use crate::proto::signed::OTHER_CONTENT;
use crate::{Code, Error, Refusal};

/// The URI as the client sent it, before a nested router took its prefix off.
pub(crate) fn sent_uri(head: &Parts) -> &http::Uri {
    #[cfg(feature = "axum")]
    if let Some(original) = head.extensions.get::<axum::extract::OriginalUri>() {
        return &original.0;
    }
    &head.uri
}

/// Names the usual cause when a request's signature is over something else than `target`.
pub(crate) fn blame_url(refusal: Refusal, target: &str) -> Refusal {
    if refusal.code() != Code::SignatureInvalid || !refusal.detail().contains(OTHER_CONTENT) {
        return refusal;
    }
    // A query can hold secrets.
    let url: String = target.chars().take_while(|c| *c != '?').take(300).collect();
    let detail = format!(
        "{}; the server took the URL to be {url}. If that is not what was signed, its origin is \
         set wrong or a proxy has changed the path, as nginx decodes %40 when `proxy_pass` has a path",
        refusal.detail()
    );
    Refusal::new(Code::SignatureInvalid, detail)
}

/// did:web and did:jwks forbid an IP address. Such a DID works with this crate, so it is only
/// warned of, once.
pub(super) fn warn_of_address(did: &Did) {
    static WARNED: Once = Once::new();
    if did.base_url().is_ok_and(|url| url.domain().is_none() && !is_loopback(&url)) {
        WARNED.call_once(|| {
            tracing::warn!(
                "{did} has an IP address, which did:{} forbids, so other software may refuse it; \
                 use a host name in the origin",
                did.method()
            );
        });
    }
}

#[derive(Debug)]
pub(super) struct Origin {
    /// Without a slash at the end.
    url: String,
    /// How much of `url` stands before the path of a request as it arrives.
    base_length: usize,
}

impl Origin {
    pub(super) fn new(text: &str, keeps_prefix: bool) -> Result<Self, Error> {
        let is_served = |url: &Url| {
            (url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url)))
                && url[Position::BeforeUsername..Position::BeforeHost].is_empty()
                && url[Position::AfterPath..].is_empty()
        };
        let parsed = Url::parse(text).ok().filter(is_served).ok_or_else(|| {
            Error::invalid(
                "the origin must look like https://example.com or https://example.com/v1; \
                 http is for loopback only",
            )
        })?;
        let url = parsed.as_str().trim_end_matches('/').to_owned();
        let base_length =
            if keeps_prefix { parsed[..Position::BeforePath].len() } else { url.len() };
        Ok(Self { url, base_length })
    }

    pub(super) fn as_str(&self) -> &str {
        &self.url
    }

    /// The host that a request was sent to, if it and the origin are two names for this machine.
    pub(super) fn other_local_name(&self, head: &Parts) -> Option<String> {
        let header = || head.headers.get(http::header::HOST)?.to_str().ok();
        let host = head.uri.authority().map(http::uri::Authority::as_str).or_else(header)?;
        let (ours, called) =
            (Url::parse(&self.url).ok()?, Url::parse(&format!("http://{host}")).ok()?);
        let is_alias = is_loopback(&ours) && is_loopback(&called) && ours.host() != called.host();
        called.host_str().filter(|_| is_alias).map(str::to_owned)
    }

    pub(super) fn target(&self, uri: &http::Uri) -> String {
        let base = &self.url[..self.base_length];
        match uri.query() {
            Some(query) => [base, uri.path(), "?", query].concat(),
            None => [base, uri.path()].concat(),
        }
    }
}
