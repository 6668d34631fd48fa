//! What has been paid for, or may have been, and is not used up. It is kept in memory.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::spending::Share;
use super::{Order, Purchase};
use crate::Code;
use crate::proto::{Quote, Timestamp};

/// How long a receipt is tried when its quote does not say.
const USUALLY_REDEEMABLE: Duration = Duration::from_secs(86_400);
/// How long an unused receipt is tried at least, so that a quote's terms cannot make each retry pay.
const ALWAYS_KEPT: Duration = Duration::from_secs(3600);

/// A shelf for each resource. Nothing of value is evicted, since that would mean paying again; the
/// budget bounds how much there can be.
#[derive(Debug, Default)]
pub(super) struct Pocket(Mutex<Shelves>);

#[derive(Debug, Default)]
struct Shelves {
    by_resource: HashMap<String, Arc<Shelf>>,
    /// At this count the empty ones are cleared away.
    sweep_at: usize,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pocket {
    pub(super) fn find(&self, resource: &str) -> Option<Arc<Shelf>> {
        lock(&self.0).by_resource.get(resource).cloned()
    }

    pub(super) fn shelf(&self, resource: &str, now: Timestamp) -> Arc<Shelf> {
        let Shelves { by_resource, sweep_at } = &mut *lock(&self.0);
        if by_resource.len() >= *sweep_at {
            by_resource.retain(|_, shelf| {
                let is_in_use = Arc::strong_count(shelf) > 1;
                let things = shelf.things(now);
                is_in_use || !things.passes.is_empty() || !things.unfinished.is_empty()
            });
            *sweep_at = 2 * by_resource.len() + 1;
        }
        by_resource.entry(resource.to_owned()).or_default().clone()
    }
}

#[derive(Debug, Default)]
pub(super) struct Shelf {
    things: Mutex<Things>,
    /// Held until a new pass has been honoured, so that calls made at once buy one between them.
    pub(super) buying: tokio::sync::Mutex<()>,
}

#[derive(Debug, Default)]
struct Things {
    /// Passes that the server has honoured, by variant. All calls share them.
    passes: HashMap<Option<String>, Purchase>,
    /// Each is for the one call that takes it.
    unfinished: Vec<Payment>,
}

/// An order that counts against the budget.
#[derive(Debug)]
pub(super) struct Payment {
    pub(super) order: Order,
    pub(super) share: Share,
    pub(super) purchase: Option<Purchase>,
    /// How often the server may have taken a use of the receipt.
    pub(super) maybe_used: u32,
    /// Why the receipt was turned down when it was last shown.
    pub(super) last_refusal: Option<Code>,
}

impl Payment {
    /// A receipt that was answered with a new quote stands for every variant. Otherwise a server
    /// that always asks could be paid on each retry, by naming another one.
    fn is_for(&self, variant: &Option<String>) -> bool {
        variant_of(&self.order.quote) == *variant
            || self.last_refusal == Some(Code::PaymentRequired)
    }

    /// Whether this is a pass that calls which failed can have used up.
    pub(super) fn may_have_run_out(&self, now: Timestamp) -> bool {
        let (Some(terms), Some(paid)) = (&self.order.quote.terms, &self.purchase) else {
            return false;
        };
        match (terms.uses, terms.period.map(Duration::from_secs)) {
            (Some(uses), _) => uses.get() > 1 && self.maybe_used >= uses.get(),
            (None, Some(period)) => self.maybe_used > 0 && now >= paid.paid_at() + period,
            (None, None) => false,
        }
    }
}

/// A payment in the hands of a call. It goes back on the shelf unless it is finished, also when
/// the call is dropped.
pub(super) struct InHand {
    pub(super) shelf: Arc<Shelf>,
    pub(super) payment: Option<Payment>,
}

impl Drop for InHand {
    fn drop(&mut self) {
        lock(&self.shelf.things).unfinished.extend(self.payment.take());
    }
}

/// Whether one payment of the quote buys more than one request.
pub(super) fn is_pass(quote: &Quote) -> bool {
    quote.terms.as_ref().is_some_and(|terms| terms.uses.is_none_or(|count| count.get() > 1))
}

pub(super) fn variant_of(quote: &Quote) -> Option<String> {
    quote.terms.as_ref()?.variant.clone()
}

impl Shelf {
    /// What is on the shelf, less the receipts that are too old to be redeemed.
    fn things(&self, now: Timestamp) -> MutexGuard<'_, Things> {
        let is_live = |purchase: &Purchase| {
            let stated = purchase.quote().terms.as_ref().map(|terms| {
                Timestamp::from_unix(terms.redeem_by.saturating_add(terms.period.unwrap_or(0)))
            });
            now <= stated.unwrap_or(purchase.paid_at() + USUALLY_REDEEMABLE)
        };
        let mut things = lock(&self.things);
        things.passes.retain(|_, pass| is_live(pass));
        let is_kept = |paid: &Purchase| is_live(paid) || now <= paid.paid_at() + ALWAYS_KEPT;
        things.unfinished.retain(|payment| payment.purchase.as_ref().is_none_or(is_kept));
        things
    }

    /// `None` if no payment for the variant is unfinished, or else whether the next is for a pass.
    pub(super) fn next_is_pass(&self, variant: &Option<String>, now: Timestamp) -> Option<bool> {
        let things = self.things(now);
        let next = things.unfinished.iter().rfind(|payment| payment.is_for(variant));
        next.map(|payment| is_pass(&payment.order.quote))
    }

    pub(super) fn take_unfinished(
        self: &Arc<Self>,
        variant: &Option<String>,
        now: Timestamp,
    ) -> Option<InHand> {
        let mut things = self.things(now);
        let index = things.unfinished.iter().rposition(|payment| payment.is_for(variant))?;
        let payment = things.unfinished.remove(index);
        Some(InHand { payment: Some(payment), shelf: self.clone() })
    }

    pub(super) fn pass(&self, variant: &Option<String>, now: Timestamp) -> Option<Purchase> {
        self.things(now).passes.get(variant).cloned()
    }

    pub(super) fn keep_pass(&self, pass: Purchase) {
        lock(&self.things).passes.insert(variant_of(pass.quote()), pass);
    }

    /// Another call may have bought a new pass meanwhile, and that one stays.
    pub(super) fn forget_pass(&self, pass: &Purchase) {
        lock(&self.things).passes.retain(|_, kept| kept.receipt() != pass.receipt());
    }
}
