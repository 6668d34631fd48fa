//! Hashes of outside text, for use as keys.

use aws_lc_rs::constant_time;
use aws_lc_rs::digest::{Context, SHA256};

/// Stored keys depend on this mapping, so it never changes.
pub(crate) fn digest(parts: &[&str]) -> String {
    let mut hash = Context::new(&SHA256);
    for part in parts {
        hash.update(format!("{}:{part}", part.len()).as_bytes());
    }
    hex::encode(hash.finish())
}

/// Compares secrets in a time that tells nothing of them.
pub(crate) fn same(left: &str, right: &str) -> bool {
    constant_time::verify_slices_are_equal(digest(&[left]).as_bytes(), digest(&[right]).as_bytes())
        .is_ok()
}
