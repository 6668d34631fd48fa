//! The records of format 1, and what each call does to them.

use bytes::Bytes;
use redb::TableDefinition;

use crate::proto::Timestamp;
use crate::store::{Claim, Claimed, Key, Lifetime, StoreError, Swap, Tally};

/// A key, then `m`, `v` or `c` for a mark, a value or a claim.
pub(super) type Slot = [u8; 17];

/// Each record is its expiry in Unix seconds, and its value.
pub(super) const RECORDS: TableDefinition<Slot, (u64, &[u8])> = TableDefinition::new("records");

pub(super) type Record = (u64, Bytes);

/// What a slot is to hold. `None` empties it.
pub(super) type Write = (Slot, Option<Record>);

pub(super) enum Step {
    Mark(Key, Lifetime),
    Get(Key, Timestamp),
    Put(Key, Option<Bytes>, Lifetime),
    Swap(Swap),
    Claim(Claim, Option<Swap>),
    GiveBack(Claim, Option<Swap>),
}

#[derive(Debug, PartialEq)]
pub(super) enum Outcome {
    Written,
    Refused,
    /// The value is not the one that a swap expects.
    Unexpected,
    Read(Option<Bytes>),
}

impl Step {
    pub(super) fn now(&self) -> Timestamp {
        match self {
            Self::Get(_, now) => *now,
            Self::Mark(_, life) | Self::Put(_, _, life) => life.now(),
            Self::Swap(swap) => swap.life().now(),
            Self::Claim(claim, _) | Self::GiveBack(claim, _) => claim.life().now(),
        }
    }

    /// Reads live records with `live`, and adds what is to change to `writes`.
    ///
    /// The outer error is the file's. The inner one concerns this step alone.
    pub(super) fn plan<E>(
        &self,
        live: impl Fn(Slot, Timestamp) -> Result<Option<Bytes>, E>,
        writes: &mut Vec<Write>,
    ) -> Result<Result<Outcome, StoreError>, E> {
        let swap = match self {
            Self::Swap(swap) => Some(swap),
            Self::Claim(_, swap) | Self::GiveBack(_, swap) => swap.as_ref(),
            _ => None,
        };
        if let Some(swap) = swap
            && live(slot(swap.key(), b'v'), swap.life().now())?.as_ref() != swap.expected()
        {
            return Ok(Ok(Outcome::Unexpected));
        }
        match self {
            Self::Get(key, now) => return Ok(Ok(Outcome::Read(live(slot(*key, b'v'), *now)?))),
            Self::Mark(key, life) => {
                if live(slot(*key, b'm'), life.now())?.is_some() {
                    return Ok(Ok(Outcome::Refused));
                }
                writes.push(write(slot(*key, b'm'), Some(Bytes::new()), *life));
            }
            Self::Put(key, value, life) => {
                writes.push(write(slot(*key, b'v'), value.clone(), *life))
            }
            Self::Swap(_) => {}
            Self::Claim(claim, _) | Self::GiveBack(claim, _) => {
                let slot = slot(claim.key(), b'c');
                let stored = live(slot, self.now())?;
                let mut tally = match stored.as_deref().map(Tally::from_bytes).transpose() {
                    Ok(tally) => tally.unwrap_or_default(),
                    Err(damaged) => return Ok(Err(damaged)),
                };
                let allowed = match self {
                    Self::Claim(..) => tally.take(claim) == Claimed::Granted,
                    _ => tally.give_back(claim),
                };
                if !allowed {
                    return Ok(Ok(Outcome::Refused));
                }
                writes.push(write(slot, Some(tally.to_bytes().into()), claim.life()));
            }
        }
        writes.extend(swap.map(|to| write(slot(to.key(), b'v'), to.value().cloned(), to.life())));
        Ok(Ok(Outcome::Written))
    }
}

impl Outcome {
    /// Whether the step was taken, or `None` if its swap found another value.
    pub(super) fn taken(self) -> Option<bool> {
        (self != Self::Unexpected).then_some(self == Self::Written)
    }
}

fn slot(key: Key, table: u8) -> Slot {
    let mut slot = [table; 17];
    slot[..16].copy_from_slice(key.as_bytes());
    slot
}

fn write(slot: Slot, value: Option<Bytes>, life: Lifetime) -> Write {
    (slot, value.map(|value| (life.until().unix(), value)))
}
