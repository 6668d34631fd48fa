//! The `Content-Digest` header.

use aws_lc_rs::digest::{SHA256, SHA512, digest};
use http::HeaderMap;

use super::{bare_item, dictionary};
use crate::proto::encoding::{base64, sha256};
use crate::proto::headers::CONTENT_DIGEST;
use crate::proto::refusal::Refusal;

pub(crate) fn header_value(body: &[u8]) -> String {
    format!("sha-256=:{}:", base64(sha256(body)))
}

/// Every digest of a known algorithm must match, and there must be one.
pub(crate) fn check(headers: &HeaderMap, body: &[u8]) -> Result<(), Refusal> {
    let digests = dictionary(headers, &CONTENT_DIGEST)?;
    let mut checked = false;
    for (name, algorithm) in [("sha-256", &SHA256), ("sha-512", &SHA512)] {
        let Some(entry) = digests.get(name) else { continue };
        let stated = bare_item(entry).and_then(|item| item.as_byte_sequence());
        if stated != Some(digest(algorithm, body).as_ref()) {
            return Err(Refusal::proof_invalid("the body does not match its `Content-Digest`"));
        }
        checked = true;
    }
    if !checked {
        return Err(Refusal::proof_invalid("`Content-Digest` has no sha-256 or sha-512"));
    }
    Ok(())
}
