//! Names of records.

use aws_lc_rs::digest::{Context, SHA256};

/// The name of a record: 128 bits of a hash, so its size does not depend on what a caller sent.
///
/// ```
/// # use ack_tower::store::Key;
/// assert_ne!(Key::new(&["my-app", "ab"]), Key::new(&["my-app", "a", "b"]));
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    name: Name,
    home: Name,
}

pub(super) type Name = [u8; 16];

impl Key {
    /// The key for a list of names. Stored records depend on this mapping, so it never changes.
    pub fn new(parts: &[&str]) -> Self {
        let mut hash = Context::new(&SHA256);
        for part in parts {
            hash.update(&(part.len() as u64).to_be_bytes());
            hash.update(part.as_bytes());
        }
        let mut name = Name::default();
        name.copy_from_slice(&hash.finish().as_ref()[..16]);
        Self { name, home: name }
    }

    /// The key of a value that can change in one step with the purchase that has this key.
    pub(crate) fn beside(self, parts: &[&str]) -> Self {
        let name = Self::new(&[&["beside", &hex::encode(self.name)], parts].concat()).name;
        Self { name, home: self.home }
    }

    /// The key's bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.name
    }

    pub(super) fn name(self) -> Name {
        self.name
    }

    /// Records with one home are on one node of a cluster.
    pub(super) fn home(self) -> Name {
        self.home
    }
}
