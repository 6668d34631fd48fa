//! The owners whose grants count at a server.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock, RwLockWriteGuard};

use super::Owner;
use crate::proto::{Did, PublicKey};

/// The owners whose grants count. Clones share one set, and a change holds from the next request.
/// It lives in this process alone.
///
/// ```
/// # use ack_tower::grant::{Owner, Owners};
/// # fn example(acme: Owner) {
/// let owners = Owners::new();
/// owners.pin(acme.clone());
/// // Later, when its key has leaked:
/// owners.unpin(acme.did());
/// # }
/// ```
#[derive(Debug, Clone, Default)]
pub struct Owners {
    pinned: Arc<RwLock<HashMap<Did, Arc<Owner>>>>,
    takes_any_did_key: bool,
}

impl Owners {
    /// A set with nobody in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// A set in which each did:key counts as an owner, beside those that are pinned. Anybody can
    /// make one, so this keeps nobody out. It is for development.
    pub fn any_did_key() -> Self {
        Self { takes_any_did_key: true, ..Self::default() }
    }

    /// Lets the owner's grants count. What was pinned for that DID before no longer does, so
    /// this also unpins one key of several.
    pub fn pin(&self, owner: Owner) {
        self.write().insert(owner.did().clone(), Arc::new(owner));
    }

    /// Voids all that the owner has signed, and says whether it was pinned.
    pub fn unpin(&self, owner: &Did) -> bool {
        self.write().remove(owner).is_some()
    }

    /// Pins these owners and unpins all others, in one step.
    pub fn replace(&self, owners: impl IntoIterator<Item = Owner>) {
        let owners = owners.into_iter().map(|owner| (owner.did().clone(), Arc::new(owner)));
        let owners = owners.collect();
        *self.write() = owners;
    }

    /// Whether this owner's grants count.
    pub fn contains(&self, owner: &Did) -> bool {
        self.find(owner).is_some()
    }

    pub(super) fn find(&self, did: &Did) -> Option<Arc<Owner>> {
        let pinned = self.pinned.read().unwrap_or_else(PoisonError::into_inner).get(did).cloned();
        pinned.or_else(|| {
            let key = self.takes_any_did_key.then(|| PublicKey::of_did_key(did))??;
            Owner::new(did.clone(), key).ok().map(Arc::new)
        })
    }

    fn write(&self) -> RwLockWriteGuard<'_, HashMap<Did, Arc<Owner>>> {
        self.pinned.write().unwrap_or_else(PoisonError::into_inner)
    }
}
