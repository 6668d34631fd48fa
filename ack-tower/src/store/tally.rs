//! The rules by which uses are taken and given back.

use super::{Claim, Claimed, StoreError, Uses};
use crate::proto::Timestamp;

const FORMAT: u8 = 1;

/// What a store remembers of one purchase, and the rules that change it.
///
/// A store of your own locks the claim's key, loads the live tally (the default one if there is
/// none), applies one step and saves the result until the end of the claim's life.
///
/// ```
/// # use ack_tower::store::{Claim, Claimed, StoreError, Tally};
/// fn claim(locked_row: &mut Option<Vec<u8>>, claim: &Claim) -> Result<Claimed, StoreError> {
///     let mut tally = locked_row.as_deref().map_or(Ok(Tally::default()), Tally::from_bytes)?;
///     let answer = tally.take(claim);
///     if answer == Claimed::Granted {
///         *locked_row = Some(tally.to_bytes());
///     }
///     Ok(answer)
/// }
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tally {
    taken: u64,
    started: u64,
    given_back: u32,
}

impl Tally {
    /// Takes one use, if one is left.
    pub fn take(&mut self, claim: &Claim) -> Claimed {
        let now = claim.life().now();
        let open = match claim.uses() {
            _ if now >= claim.life().until() => false,
            _ if self.taken == 0 => now <= claim.start_by(),
            Uses::Count(count) => self.taken < count.get().into(),
            Uses::Period(period) => now < Timestamp::from_unix(self.started) + period,
        };
        if !open {
            return Claimed::Exhausted;
        }
        if self.taken == 0 {
            self.started = now.unix();
        }
        self.taken = self.taken.saturating_add(1);
        Claimed::Granted
    }

    /// Returns one use, and says whether that was allowed.
    pub fn give_back(&mut self, claim: &Claim) -> bool {
        let allowed = self.taken > 0 && self.given_back < claim.max_give_backs();
        if allowed {
            self.taken -= 1;
            self.given_back += 1;
        }
        allowed
    }

    /// The stored form. It starts with its version, and every later release reads it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (taken, started) = (self.taken.to_be_bytes(), self.started.to_be_bytes());
        [&[FORMAT][..], &taken, &started, &self.given_back.to_be_bytes()].concat()
    }

    /// Reads the stored form.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, StoreError> {
        let read = || {
            let (taken, rest) = bytes.strip_prefix(&[FORMAT])?.split_first_chunk()?;
            let (started, given_back) = rest.split_first_chunk()?;
            Some(Self {
                taken: u64::from_be_bytes(*taken),
                started: u64::from_be_bytes(*started),
                given_back: u32::from_be_bytes(given_back.try_into().ok()?),
            })
        };
        read().ok_or_else(|| StoreError::new("a purchase's record is damaged or in a newer format"))
    }
}
