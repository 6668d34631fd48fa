//! The records of format 1, and what each call does to one.

use bytes::Bytes;
use redb::TableDefinition;

use crate::proto::Timestamp;
use crate::store::{Claim, Claimed, Key, Lifetime, StoreError, Tally};

/// A key, then `m`, `v` or `c` for a mark, a value or a claim.
pub(super) type Slot = [u8; 17];

/// Each record is its expiry in Unix seconds, and its value.
pub(super) const RECORDS: TableDefinition<Slot, (u64, &[u8])> = TableDefinition::new("records");

pub(super) type Record = (u64, Bytes);

pub(super) struct Step {
    pub(super) key: Key,
    pub(super) life: Lifetime,
    pub(super) action: Action,
}

pub(super) enum Action {
    Mark,
    Get,
    Put(Bytes),
    Swap { expected: Option<Bytes>, value: Bytes },
    Claim(Claim),
    GiveBack(Claim),
}

impl Step {
    pub(super) fn slot(&self) -> Slot {
        let mut slot = [match self.action {
            Action::Mark => b'm',
            Action::Get | Action::Put(_) | Action::Swap { .. } => b'v',
            Action::Claim(_) | Action::GiveBack(_) => b'c',
        }; 17];
        slot[..16].copy_from_slice(self.key.as_bytes());
        slot
    }

    pub(super) fn only_reads(&self) -> bool {
        matches!(self.action, Action::Get)
    }

    /// The value to write in place of `record`, if any; or the value read, for a step that only reads.
    pub(super) fn apply(&self, record: Option<&Record>) -> Result<Option<Bytes>, StoreError> {
        let live = record.filter(|(until, _)| self.life.now() < Timestamp::from_unix(*until));
        let live = live.map(|(_, value)| value);
        let tally = || live.map_or(Ok(Tally::default()), |value| Tally::from_bytes(value));
        Ok(match &self.action {
            Action::Mark => live.is_none().then(Bytes::new),
            Action::Get => live.cloned(),
            Action::Put(value) => Some(value.clone()),
            Action::Swap { expected, value } => (live == expected.as_ref()).then(|| value.clone()),
            Action::Claim(claim) => {
                let mut tally = tally()?;
                (tally.take(claim) == Claimed::Granted).then(|| tally.to_bytes().into())
            }
            Action::GiveBack(claim) => {
                let mut tally = tally()?;
                tally.give_back(claim).then(|| tally.to_bytes().into())
            }
        })
    }
}
