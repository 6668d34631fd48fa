//! What a handler reports its usage to.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use http::Extensions;
use tokio::sync::watch;

use super::rate::Unit;
use crate::proto::balance::Sum;
use crate::proto::error::quoted;
use crate::proto::{Money, Tariff};
use crate::{Code, Error, Refusal};

/// Counts what one call uses. Take it as a handler's argument, or read it with
/// [`from_extensions`](Self::from_extensions). Only [`AckMeterLayer`](super::AckMeterLayer) makes one.
///
/// Clones count together, so a stream can take one along. All that is reported until the response's
/// body has ended or been dropped is charged, up to the rate's ceiling.
///
/// As a handler's argument it needs the feature `axum`, which `ack-axum` always has.
///
/// ```
/// # use ack_tower::Meter;
/// async fn shout(meter: Meter, text: String) -> String {
///     meter.add(text.len() as u64);
///     text.to_uppercase()
/// }
/// ```
#[derive(Clone)]
pub struct Meter(Arc<Usage>);

struct Usage {
    tariff: Arc<Tariff>,
    counts: Vec<Count>,
    is_unknown: AtomicBool,
    /// Each [`OpenMeter`] holds a receiver.
    open: watch::Sender<()>,
}

struct Count {
    each: Sum,
    used: AtomicU64,
}

/// Puts a call's charge off until this is dropped. [`Meter::keep_open`] has an example.
#[derive(Debug)]
#[must_use = "the meter closes when this is dropped"]
pub struct OpenMeter {
    _open: watch::Receiver<()>,
}

impl Meter {
    pub(super) fn new(tariff: &Arc<Tariff>, units: &[Unit]) -> Self {
        let count = |unit: &Unit| Count { each: unit.each, used: unit.initial.into() };
        Self(Arc::new(Usage {
            tariff: tariff.clone(),
            counts: units.iter().map(count).collect(),
            is_unknown: AtomicBool::new(false),
            open: watch::Sender::new(()),
        }))
    }

    /// Reports `count` more of the rate's first unit.
    pub fn add(&self, count: u64) {
        if let Some(first) = self.0.counts.first() {
            first.add(count);
        }
    }

    /// Reports `count` more of this unit. Fails if the rate has no such unit.
    pub fn add_of(&self, unit: &str, count: u64) -> Result<(), Error> {
        self.count(unit).map(|known| known.add(count))
    }

    /// Reports that the call has used `total` of this unit, in place of what was reported before.
    pub fn set_of(&self, unit: &str, total: u64) -> Result<(), Error> {
        self.count(unit).map(|known| known.used.store(total, Ordering::Relaxed))
    }

    /// Says that the usage cannot be known, so that the call costs its ceiling unless it fails. This
    /// does not end a stream.
    pub fn charge_ceiling(&self) {
        self.0.is_unknown.store(true, Ordering::Relaxed);
    }

    /// How many more of this unit fit under the ceiling, as for a model's `max_tokens`.
    pub fn left_of(&self, unit: &str) -> Result<u64, Error> {
        let left = self.0.tariff.ceiling.saturating_sub(self.used());
        self.count(unit).map(|known| left.count_of(known.each))
    }

    /// What the call costs so far.
    pub fn cost(&self) -> Money {
        self.due().as_money(&self.0.tariff.zero)
    }

    /// Lets usage be reported after the response has ended, for up to
    /// [`Limits::body_time`](crate::Limits::body_time). The answer then cannot tell its charge.
    ///
    /// ```
    /// # use ack_tower::Meter;
    /// # async fn tokens_used() -> u64 { 7 }
    /// async fn start(meter: Meter) -> &'static str {
    ///     let open = meter.keep_open();
    ///     tokio::spawn(async move {
    ///         meter.add(tokens_used().await);
    ///         drop(open);
    ///     });
    ///     "started"
    /// }
    /// ```
    pub fn keep_open(&self) -> OpenMeter {
        OpenMeter { _open: self.0.open.subscribe() }
    }

    /// The meter of the request that has these extensions.
    pub fn from_extensions(extensions: &Extensions) -> Result<Self, Refusal> {
        extensions.get().cloned().ok_or_else(|| {
            let detail = "nothing is being metered: add `AckMeterLayer` to this route";
            Refusal::new(Code::Misconfigured, detail)
        })
    }

    #[cfg(feature = "axum")]
    fn find(extensions: &Extensions) -> Result<Option<Self>, Refusal> {
        Ok(extensions.get().cloned())
    }

    pub(super) fn tariff(&self) -> &Tariff {
        &self.0.tariff
    }

    /// What the reported units cost, even past the ceiling.
    pub(super) fn used(&self) -> Sum {
        self.0.counts.iter().map(|count| count.each.saturating_mul(count.get())).sum()
    }

    /// What is to be charged.
    pub(super) fn due(&self) -> Sum {
        let ceiling = self.0.tariff.ceiling;
        if self.0.is_unknown.load(Ordering::Relaxed) { ceiling } else { self.used().min(ceiling) }
    }

    pub(super) fn units(&self) -> BTreeMap<String, u64> {
        let used = self.named().filter(|(_, count)| count.get() > 0);
        used.map(|(unit, count)| (unit.to_owned(), count.get())).collect()
    }

    pub(super) fn is_open(&self) -> bool {
        !self.0.open.is_closed()
    }

    pub(super) async fn closed(&self) {
        self.0.open.closed().await;
    }

    fn named(&self) -> impl Iterator<Item = (&str, &Count)> {
        self.0.tariff.rates.iter().map(|rate| rate.unit.as_str()).zip(&self.0.counts)
    }

    fn count(&self, unit: &str) -> Result<&Count, Error> {
        self.named().find_map(|(name, count)| (name == unit).then_some(count)).ok_or_else(|| {
            let known = self.named().map(|(name, _)| name).collect::<Vec<_>>().join(", ");
            Error::invalid(format!("the rate has no unit {}, only {known}", quoted(unit)))
        })
    }
}

#[cfg(feature = "axum")]
crate::gate::extractor!(Meter);

impl Count {
    fn add(&self, count: u64) {
        self.used.update(Ordering::Relaxed, Ordering::Relaxed, |used| used.saturating_add(count));
    }

    fn get(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }
}

impl fmt::Debug for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Meter").field("units", &self.units()).finish_non_exhaustive()
    }
}
