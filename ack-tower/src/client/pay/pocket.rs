//! What has been paid for, or may have been, and is not used up. It is kept in memory.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use moka::policy::EvictionPolicy;

use super::spending::Share;
use super::{Order, Purchase};
use crate::proto::Timestamp;

const MAX_RESOURCES: u64 = 10_000;
/// How long a receipt is tried when its quote does not say.
const USUALLY_REDEEMABLE: Duration = Duration::from_secs(86_400);

/// A shelf for each resource.
#[derive(Debug)]
pub(super) struct Pocket(moka::sync::Cache<String, Arc<Shelf>>);

impl Pocket {
    pub(super) fn new() -> Self {
        let cache = moka::sync::Cache::builder().eviction_policy(EvictionPolicy::lru());
        Self(cache.max_capacity(MAX_RESOURCES).build())
    }

    pub(super) fn find(&self, resource: &str) -> Option<Arc<Shelf>> {
        self.0.get(resource)
    }

    pub(super) fn shelf(&self, resource: &str) -> Arc<Shelf> {
        self.0.get_with_by_ref(resource, Arc::default)
    }
}

#[derive(Debug, Default)]
pub(super) struct Shelf {
    things: Mutex<Things>,
    /// Held while a pass is bought, so that calls made at once buy one between them.
    pub(super) buying: tokio::sync::Mutex<()>,
}

#[derive(Debug, Default)]
struct Things {
    /// A pass that the server has honoured. All calls share it.
    pass: Option<Purchase>,
    /// Each is for the one call that takes it.
    unfinished: Vec<Payment>,
}

/// An order that counts against the budget.
#[derive(Debug)]
pub(super) struct Payment {
    pub(super) order: Order,
    pub(super) share: Share,
    pub(super) purchase: Option<Purchase>,
}

/// A payment in the hands of a call. It goes back on the shelf unless it is finished, also when
/// the call is dropped.
pub(super) struct InHand {
    pub(super) shelf: Arc<Shelf>,
    pub(super) payment: Option<Payment>,
}

impl Drop for InHand {
    fn drop(&mut self) {
        self.shelf.lock().unfinished.extend(self.payment.take());
    }
}

impl Shelf {
    fn lock(&self) -> MutexGuard<'_, Things> {
        self.things.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn take_unfinished(self: &Arc<Self>, now: Timestamp) -> Option<InHand> {
        let mut things = self.lock();
        let is_live = |purchase: &Purchase| {
            let stated = purchase.quote().terms.as_ref().map(|t| Timestamp::from_unix(t.redeem_by));
            now <= stated.unwrap_or(purchase.paid_at() + USUALLY_REDEEMABLE)
        };
        things.unfinished.retain(|payment| payment.purchase.as_ref().is_none_or(is_live));
        Some(InHand { payment: Some(things.unfinished.pop()?), shelf: self.clone() })
    }

    pub(super) fn has_anything(&self) -> bool {
        let things = self.lock();
        things.pass.is_some() || !things.unfinished.is_empty()
    }

    pub(super) fn pass(&self) -> Option<Purchase> {
        self.lock().pass.clone()
    }

    pub(super) fn keep_pass(&self, pass: Purchase) {
        self.lock().pass = Some(pass);
    }

    /// Another call may have bought a new pass meanwhile, and that one stays.
    pub(super) fn forget_pass(&self, pass: &Purchase) {
        self.lock().pass.take_if(|kept| kept.receipt() == pass.receipt());
    }
}
