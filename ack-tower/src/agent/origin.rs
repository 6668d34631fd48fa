//! The public URL of a server.

use http::request::Parts;
use url::{Position, Url};

use crate::Error;
use crate::proto::did::is_loopback;

/// The URI as the client sent it, before a nested router took its prefix off.
pub(crate) fn sent_uri(head: &Parts) -> &http::Uri {
    #[cfg(feature = "axum")]
    if let Some(original) = head.extensions.get::<axum::extract::OriginalUri>() {
        return &original.0;
    }
    &head.uri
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

    pub(super) fn target(&self, uri: &http::Uri) -> String {
        let base = &self.url[..self.base_length];
        match uri.query() {
            Some(query) => [base, uri.path(), "?", query].concat(),
            None => [base, uri.path()].concat(),
        }
    }
}
