//! One caller's balance, as it is stored.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use serde::{Deserialize, Serialize, Serializer};

use super::line::Line;
use crate::proto::balance::Sum;
use crate::proto::grant::GrantName;
use crate::proto::{Did, LineKind, Money, Statement, StatementLine, Timestamp, json};
use crate::store::StoreError;

const FORMAT: u8 = 1;

/// How many of the latest lines are kept after the books have them.
const STATEMENT_LINES: usize = 20;

/// What comes just before the lines, in the stored form.
const LINES: &[u8] = br#""lines":["#;

/// The balance is not stored but follows from three totals, so they cannot disagree with it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    v: u8,
    pub(super) topped_up: Sum,
    pub(super) charged: Sum,
    pub(super) refunded: Sum,
    pub(super) holds: Vec<Hold>,
    /// Oldest first. [`write`](Self::write) fills them in.
    #[serde(serialize_with = "empty_list")]
    lines: VecDeque<Line>,
    /// The lines up to this number are in the books.
    pub(super) booked: u64,
    /// The latest transfers, oldest first. Older ones are known by their markers in the store.
    pub(super) transfers: VecDeque<Made>,
    /// The transfers up to this line have markers.
    pub(super) marked: u64,
    /// The transfers up to this line are no longer listed.
    pub(super) unlisted: u64,
}

/// What a running call has reserved.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Hold {
    pub(super) id: String,
    pub(super) amount: Sum,
    pub(super) until: u64,
}

/// A transfer that has been made, as the line numbered `n`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Made {
    pub(super) n: u64,
    pub(super) id: String,
    pub(super) amount: Sum,
    /// After this time, nobody can ask for it again.
    pub(super) until: u64,
}

/// What a line says about a call.
#[derive(Debug, Clone, Default)]
pub(in crate::balance) struct CallFacts {
    pub(in crate::balance) route: Option<String>,
    pub(in crate::balance) owner: Option<Did>,
    pub(in crate::balance) grant: Option<GrantName>,
    pub(in crate::balance) units: BTreeMap<String, u64>,
}

fn empty_list<S: Serializer>(_: &VecDeque<Line>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq([(); 0])
}

impl Record {
    /// Reads the stored form. A caller who has none has an empty balance.
    pub(super) fn read(stored: Option<&Bytes>) -> Result<Self, StoreError> {
        let Some(stored) = stored else { return Ok(Self::empty()) };
        (serde_json::from_slice(stored).ok().filter(|record: &Self| record.v == FORMAT))
            .ok_or_else(|| StoreError::new("a balance's record is damaged or in a newer format"))
    }

    fn empty() -> Self {
        Self {
            v: FORMAT,
            topped_up: Sum::ZERO,
            charged: Sum::ZERO,
            refunded: Sum::ZERO,
            holds: Vec::new(),
            lines: VecDeque::new(),
            booked: 0,
            transfers: VecDeque::new(),
            marked: 0,
            unlisted: 0,
        }
    }

    /// The stored form, without the old lines that the books have.
    pub(super) fn write(&mut self) -> Bytes {
        let kept = STATEMENT_LINES.max(self.unbooked().count());
        self.lines.drain(..self.lines.len().saturating_sub(kept));
        let rest = json::to_vec(self);
        // No text can hold this, since a quote in it is escaped, and only numbers and texts precede.
        let end = memchr::memmem::find(&rest, LINES).unwrap_or_default();
        let (before, after) = rest.split_at(end + LINES.len());
        let lines = self.lines.iter().flat_map(|line| [b",", line.json()]).skip(1);
        let parts: Vec<_> = [before].into_iter().chain(lines).chain([after]).collect();
        parts.concat().into()
    }

    pub(super) fn balance(&self) -> Sum {
        self.topped_up.saturating_sub(self.charged).saturating_sub(self.refunded)
    }

    pub(super) fn reserved(&self) -> Sum {
        self.holds.iter().map(|hold| hold.amount).sum()
    }

    pub(super) fn available(&self) -> Sum {
        self.balance().saturating_sub(self.reserved())
    }

    /// Releases what servers that have died still hold. Their calls cost nothing.
    pub(super) fn release_lapsed(&mut self, now: Timestamp) {
        self.holds.retain(|hold| now.unix() < hold.until);
    }

    /// The number of the newest line.
    pub(super) fn last(&self) -> u64 {
        self.lines.back().map_or(0, |line| line.n)
    }

    /// What a call was charged, for as long as its line is kept.
    pub(super) fn charge_of(&self, call: &str) -> Option<Sum> {
        let is_it = |line: &&StatementLine| line.kind == LineKind::Charge && line.id == call;
        self.lines().find(is_it).map(|line| line.amount)
    }

    pub(super) fn unbooked(&self) -> impl Iterator<Item = &StatementLine> {
        self.lines().filter(|line| line.n > self.booked)
    }

    fn lines(&self) -> impl DoubleEndedIterator<Item = &StatementLine> {
        self.lines.iter().map(|line| &**line)
    }

    pub(super) fn add_line(
        &mut self,
        (kind, id): (LineKind, &str),
        amount: Sum,
        facts: &CallFacts,
        now: Timestamp,
    ) {
        let CallFacts { route, owner, grant, units } = facts.clone();
        let (n, id, at) = (self.last() + 1, id.to_owned(), now.unix());
        let line = StatementLine { n, id, kind, at, amount, route, owner, grant, units };
        self.lines.push_back(Line::new(line));
    }

    pub(super) fn statement(&self, caller: &Did, name: &str, zero: &Money) -> Statement {
        Statement {
            caller: caller.clone(),
            name: name.to_owned(),
            zero: zero.clone(),
            balance: self.balance(),
            reserved: self.reserved(),
            topped_up: self.topped_up,
            charged: self.charged,
            refunded: self.refunded,
            lines: self.lines().rev().take(STATEMENT_LINES).cloned().collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lines_are_written_in_their_place() {
        let mut record = Record::empty();
        record.holds.push(Hold { id: r#""lines":["#.into(), amount: Sum::ZERO, until: 9 });
        let head = r#"{"v":1,"toppedUp":"0","charged":"0","refunded":"0","holds":[{"id":"\"lines\":[","amount":"0","until":9}]"#;
        let tail = r#""booked":0,"transfers":[],"marked":0,"unlisted":0}"#;
        let mut lines = Vec::new();
        for n in 1..=3 {
            let stored = record.write();
            assert_eq!(stored, format!(r#"{head},"lines":[{}],{tail}"#, lines.join(",")));
            assert_eq!(Record::read(Some(&stored)).unwrap(), record);
            let (facts, now) = (CallFacts::default(), Timestamp::from_unix(7));
            record.add_line((LineKind::Charge, "c"), Sum::ZERO, &facts, now);
            lines.push(format!(r#"{{"n":{n},"id":"c","kind":"charge","at":7,"amount":"0"}}"#));
        }
    }
}
