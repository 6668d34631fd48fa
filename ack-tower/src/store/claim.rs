//! One attempt to use something that was paid for.

use std::num::NonZeroU32;
use std::time::Duration;

use super::{Key, Lifetime};
use crate::proto::Timestamp;

/// What one payment buys: a number of requests, or a period.
///
/// ```
/// # use ack_tower::store::Uses;
/// let (once, an_hour) = (Uses::Count(1.try_into()?), Uses::Period(std::time::Duration::from_secs(3600)));
/// # Ok::<(), ack_tower::BoxError>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Uses {
    /// This many requests.
    Count(NonZeroU32),
    /// Any number of requests, for this long from the first.
    Period(Duration),
}

/// One attempt to use something that was paid for. All claims on one key have the same terms.
///
/// [`Tally`](super::Tally) has an example.
#[derive(Debug, Clone)]
pub struct Claim {
    key: Key,
    attempt: u128,
    uses: Uses,
    start_by: Timestamp,
    max_give_backs: u32,
    life: Lifetime,
}

impl Claim {
    pub(crate) fn new(
        key: Key,
        uses: Uses,
        start_by: Timestamp,
        max_give_backs: u32,
        life: Lifetime,
    ) -> Self {
        let attempt = crate::proto::random::uuid().as_u128();
        Self { key, attempt, uses, start_by, max_give_backs, life }
    }

    /// The claim of an earlier attempt, whose use is to be given back.
    pub(crate) fn with_attempt(self, attempt: u128) -> Self {
        Self { attempt, ..self }
    }

    /// Names the purchase.
    pub fn key(&self) -> Key {
        self.key
    }

    /// Names this attempt, so that a store can repeat or undo a step whose answer it lost.
    pub fn attempt(&self) -> u128 {
        self.attempt
    }

    /// What the purchase allows. Giving back a period's only use makes it start anew.
    pub fn uses(&self) -> Uses {
        self.uses
    }

    /// The last time at which the first use can be taken.
    pub fn start_by(&self) -> Timestamp {
        self.start_by
    }

    /// How many uses of this purchase may be given back in all.
    pub fn max_give_backs(&self) -> u32 {
        self.max_give_backs
    }

    /// How long the purchase's record lives.
    pub fn life(&self) -> Lifetime {
        self.life
    }
}

/// The answer to a [`Claim`].
///
/// [`Tally`](super::Tally) has an example.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Claimed {
    /// A use was taken.
    Granted,
    /// No use is left.
    Exhausted,
}

impl Claimed {
    pub(super) fn granted_if(taken: bool) -> Self {
        if taken { Self::Granted } else { Self::Exhausted }
    }
}
