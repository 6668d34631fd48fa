//! A URL after which a request's path is put.

use url::{Position, Url};

/// `None` unless it is `http` or `https`, with no user, query or fragment.
pub(crate) fn parse(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| {
        matches!(url.scheme(), "http" | "https")
            && url[Position::BeforeUsername..Position::BeforeHost].is_empty()
            && url[Position::AfterPath..].is_empty()
    })
}
