//! Hashes of outside text, for use as keys.

use aws_lc_rs::constant_time;
use aws_lc_rs::digest::{Context, Digest, SHA256};

/// Stored keys depend on this mapping, so it never changes.
pub(crate) fn hash(parts: &[&str]) -> Digest {
    let mut hash = Context::new(&SHA256);
    for part in parts {
        hash.update(format!("{}:", part.len()).as_bytes());
        hash.update(part.as_bytes());
    }
    hash.finish()
}

/// The [`hash`] as text.
pub(crate) fn digest(parts: &[&str]) -> String {
    hex::encode(hash(parts))
}

/// Compares secrets in a time that tells nothing of them.
pub(crate) fn same(left: &str, right: &str) -> bool {
    constant_time::verify_slices_are_equal(digest(&[left]).as_bytes(), digest(&[right]).as_bytes())
        .is_ok()
}
