//! Deciding whether a payment may go ahead.

use std::sync::{Arc, PoisonError, RwLock};

use ack_axum::proto::{Did, Money};
use async_trait::async_trait;
use serde::Deserialize;

use super::view::Payment;
use crate::Error;
use crate::money::Sum;

/// Looks at each payment before any money moves.
///
/// It may be asked about one payment more than once. After an `Err` the payment waits, and it is
/// asked again until the payment expires.
///
/// ```
/// # use ack_services::Error;
/// # use ack_services::payment::{Compliance, Payment, Verdict};
/// struct KnownOwners;
///
/// #[ack_axum::async_trait]
/// impl Compliance for KnownOwners {
///     async fn review(&self, payment: &Payment) -> Result<Verdict, Error> {
///         Ok(match payment.owner() {
///             Some(_) => Verdict::Allow,
///             None => Verdict::Hold("the payer showed no owner".into()),
///         })
///     }
/// }
/// ```
#[async_trait]
pub trait Compliance: Send + Sync + 'static {
    /// What to do with the payment.
    async fn review(&self, payment: &Payment) -> Result<Verdict, Error>;
}

/// The result of a review. Operators see the reason; the payer does not.
///
/// [`Compliance`] has an example.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// The payment may go ahead.
    Allow,
    /// Wait for an operator.
    Hold(String),
    /// Do not pay.
    Deny(String),
}

/// Thresholds on what a payer is charged, and parties with whom no business is done.
///
/// Give a threshold once per currency. Once there is one of a kind, a charge in a currency that
/// has none of that kind is held, so that another currency is no way round.
///
/// ```
/// # use ack_services::payment::Limits;
/// let limits = Limits::default()
///     .hold_above("100 USD".parse()?)
///     .hold_above_per_day("500 USD".parse()?)
///     .deny_above("10000 USD".parse()?);
/// # Ok::<(), ack_axum::Error>(())
/// ```
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    #[serde(deserialize_with = "crate::typed::amounts")]
    hold_above: Vec<Sum>,
    #[serde(deserialize_with = "crate::typed::amounts")]
    hold_above_per_day: Vec<Sum>,
    #[serde(deserialize_with = "crate::typed::amounts")]
    deny_above: Vec<Sum>,
    #[serde(deserialize_with = "crate::typed::parties")]
    blocked: Vec<Did>,
}

impl Limits {
    /// Holds a payment that charges more.
    pub fn hold_above(mut self, limit: Money) -> Self {
        self.hold_above.push(Sum(limit));
        self
    }

    /// Holds a payment that takes its payer's total for the day, in UTC, above this.
    pub fn hold_above_per_day(mut self, limit: Money) -> Self {
        self.hold_above_per_day.push(Sum(limit));
        self
    }

    /// Denies a payment that charges more.
    pub fn deny_above(mut self, limit: Money) -> Self {
        self.deny_above.push(Sum(limit));
        self
    }

    /// Denies a payment in which `party` is the payer, its owner, the recipient, the seller, or an
    /// agent through which its allowance came.
    pub fn block(mut self, party: Did) -> Self {
        self.blocked.push(party);
        self
    }

    pub(crate) fn holds(&self) -> bool {
        !self.hold_above.is_empty() || !self.hold_above_per_day.is_empty()
    }

    pub(crate) fn blocks(&self, party: &Did) -> bool {
        self.blocked.contains(party)
    }

    /// Each `hold_above` with a `deny_above` that is lower.
    pub(crate) fn holds_never_reached(&self) -> impl Iterator<Item = (&Money, &Money)> {
        self.hold_above.iter().filter_map(|Sum(hold)| {
            self.deny_above.iter().find(|deny| deny.0 < *hold).map(|deny| (hold, &deny.0))
        })
    }
}

/// Limits that can be replaced while the service runs.
#[derive(Debug, Clone, Default)]
pub(crate) struct CurrentLimits(Arc<RwLock<Arc<Limits>>>);

impl CurrentLimits {
    pub(crate) fn replace(&self, limits: Limits) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(limits);
    }
}

#[async_trait]
impl Compliance for CurrentLimits {
    async fn review(&self, payment: &Payment) -> Result<Verdict, Error> {
        let limits = Arc::clone(&self.0.read().unwrap_or_else(PoisonError::into_inner));
        limits.review(payment).await
    }
}

fn takes_part(party: &Did, payment: &Payment) -> bool {
    // An option may name a did:pkh's account by its bare address.
    let address = |text: &str| text.rsplit(':').next().unwrap_or_default().to_ascii_lowercase();
    let transfer = payment.transfer();
    [Some(transfer.payer()), payment.owner(), Some(payment.issuer())].contains(&Some(party))
        || payment.0.agents().any(|agent| agent == party)
        || transfer.is_to(party)
        || (party.method() == "pkh"
            && address(party.as_str()).trim_start_matches("0x")
                == address(transfer.recipient()).trim_start_matches("0x"))
}

#[async_trait]
impl Compliance for Limits {
    async fn review(&self, payment: &Payment) -> Result<Verdict, Error> {
        let charge = payment.transfer().charge();
        let passed = |limits: &[Sum], money: &Money| {
            limits.iter().find(|limit| *money > limit.0).map(|limit| limit.0.to_string())
        };
        let lacks_currency = |limits: &[Sum]| {
            !limits.is_empty() && limits.iter().all(|limit| limit.0.currency() != charge.currency())
        };
        let lists = [
            ("hold_above", &self.hold_above),
            ("hold_above_per_day", &self.hold_above_per_day),
            ("deny_above", &self.deny_above),
        ];
        Ok(if let Some(party) = self.blocked.iter().find(|party| takes_part(party, payment)) {
            Verdict::Deny(format!("{party} is blocked"))
        } else if let Some(limit) = passed(&self.deny_above, charge) {
            Verdict::Deny(format!("above the limit of {limit}"))
        } else if let Some(limit) = passed(&self.hold_above, charge) {
            Verdict::Hold(format!("above {limit}"))
        } else if let Some(limit) = passed(&self.hold_above_per_day, payment.day_total()) {
            Verdict::Hold(format!("the day's total of {} is above {limit}", payment.day_total()))
        } else if let Some((name, _)) = lists.iter().find(|(_, limits)| lacks_currency(limits)) {
            Verdict::Hold(format!("{name} has no limit for {}", charge.currency()))
        } else {
            Verdict::Allow
        })
    }
}
