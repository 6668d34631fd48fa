//! Where a credential's status is published.

use std::fmt;

use serde_json::{Value, json};
use url::Url;

use super::error::Error;
use super::json::Json;
use super::refusal::Refusal;

const MAX_ENTRIES: usize = 4;

/// A credential's place in a status list.
///
/// ```
/// # use ack_tower::proto::{NewCredential, StatusEntry};
/// # let (subject, owner) = ("did:web:bot.example".parse()?, "did:web:example.com".parse()?);
/// let entry = StatusEntry::new("https://id.example/status/1", 9)?;
/// let revocable = NewCredential::new(&subject, &owner).status(entry);
/// # Ok::<(), ack_tower::BoxError>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StatusEntry {
    url: Url,
    index: u64,
}

impl StatusEntry {
    /// The bit `index` of the list published at `url`.
    pub fn new(url: &str, index: u64) -> Result<Self, Error> {
        Ok(Self { url: list_url(url)?, index })
    }

    /// Where the list is published.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The bit in the list.
    pub fn index(&self) -> u64 {
        self.index
    }

    /// Reads `credentialStatus`. An entry that cannot be checked makes the credential unusable.
    pub(crate) fn read_all(status: Json<'_>) -> Result<Vec<Self>, Refusal> {
        let wrong = |why: &dyn fmt::Display| Refusal::proof_invalid(format!("its status {why}"));
        if status.items().count() > MAX_ENTRIES {
            return Err(wrong(&format_args!("has over {MAX_ENTRIES} entries")));
        }
        let read = |entry: Json<'_>| {
            if !entry.get("type").lists("BitstringStatusListEntry")
                || entry.get("statusPurpose").as_str() != Some("revocation")
                || !has_one_bit(entry)
            {
                return Err(wrong(&"is not a one-bit BitstringStatusListEntry for revocation"));
            }
            let index = entry.get("statusListIndex");
            let digits = index.as_str().filter(|text| text.bytes().all(|b| b.is_ascii_digit()));
            let index = (digits.and_then(|digits| digits.parse().ok()).or(index.as_u64()))
                .ok_or_else(|| wrong(&"has a `statusListIndex` that is not a whole number"))?;
            Self::new(entry.get("statusListCredential").as_str().unwrap_or_default(), index)
                .map_err(|_| wrong(&"has a `statusListCredential` that is not an HTTP URL"))
        };
        status.items().map(read).collect()
    }

    pub(crate) fn to_json(&self) -> Value {
        json!({
            "id": format!("{}#{}", self.url, self.index),
            "type": "BitstringStatusListEntry",
            "statusPurpose": "revocation",
            "statusListIndex": self.index.to_string(),
            "statusListCredential": self.url.as_str(),
        })
    }
}

pub(super) fn has_one_bit(entry_or_list: Json<'_>) -> bool {
    entry_or_list.find("statusSize").is_none_or(|size| size.as_u64() == Some(1))
}

pub(super) fn list_url(text: &str) -> Result<Url, Error> {
    (Url::parse(text).ok().filter(|url| matches!(url.scheme(), "https" | "http")))
        .ok_or_else(|| Error::invalid("a status list needs an HTTP URL"))
}
