//! The rules by which a balance changes. Each change is safe to apply twice, since a store can lose
//! its answer to a write that it has made.

use std::time::Duration;

use super::record::{CallFacts, Hold, Made, Record};
use crate::proto::balance::Sum;
use crate::proto::{LineKind, Timestamp};

/// How many calls can run at once on one balance.
const MAX_HOLDS: usize = 256;

/// With this many lines that the books lack, no call starts.
const MAX_UNBOOKED: usize = 256;

/// How many transfers stay listed after they have markers, so that those that race seldom start over.
const LISTED_TRANSFERS: usize = 4;

#[derive(Debug)]
pub(in crate::balance) enum Change {
    /// Holds `amount` for a call that is about to start.
    Reserve { call: String, amount: Sum },
    /// Makes a call's hold as large as `most`, or else no smaller than `least`.
    Extend { call: String, least: Sum, most: Sum },
    /// Keeps a call's hold from lapsing.
    Renew { call: String },
    /// Ends a call's hold, and charges as much of `cost` as is there.
    Settle { call: String, cost: Sum, facts: CallFacts },
    /// Makes a transfer that had not been made when the line numbered `seen` was the newest.
    Transfer { transfer: Transfer, seen: u64 },
}

/// Money that enters or leaves a balance, once for its kind and id.
#[derive(Debug, Clone)]
pub(in crate::balance) struct Transfer {
    pub(in crate::balance) kind: LineKind,
    pub(in crate::balance) id: String,
    pub(in crate::balance) amount: Sum,
    /// After this time, nobody can ask for it again.
    pub(in crate::balance) until: Timestamp,
    pub(in crate::balance) facts: CallFacts,
    /// A call and what to reserve for it in the same step, so that the call that brought a top-up
    /// does not lose it to others.
    pub(in crate::balance) reserve: Option<(String, Sum)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::balance) enum Outcome {
    /// This much is held, was charged or was transferred.
    Done(Sum),
    /// The balance is too small.
    Short,
    /// The balance would do, but running calls hold it.
    Held,
    /// Too many calls are running.
    Crowded,
    /// The books are too far behind.
    Unbooked,
    /// The call holds nothing: its hold has lapsed, or it was settled and its line is not there.
    NoHold,
    /// Too much has happened since `seen` to tell whether the transfer was made.
    Outdated,
}

impl Change {
    /// Whether it is worth trying again when running calls have ended.
    pub(super) fn can_wait(&self) -> bool {
        matches!(self, Self::Reserve { .. } | Self::Extend { .. })
    }

    /// Whether the record may now have a line that the books lack, and that is waited for.
    pub(super) fn needs_books(&self, outcome: Outcome) -> bool {
        match self {
            Self::Settle { .. } | Self::Transfer { .. } => outcome != Outcome::Done(Sum::ZERO),
            _ => outcome == Outcome::Unbooked,
        }
    }

    /// A hold lasts for `lease` from now.
    pub(super) fn apply(&self, record: &mut Record, now: Timestamp, lease: Duration) -> Outcome {
        let until = (now + lease).unix();
        match self {
            Self::Reserve { call, amount } => {
                record.release_lapsed(now);
                reserve(record, Hold { id: call.clone(), amount: *amount, until })
            }
            Self::Extend { call, least, most } => {
                record.release_lapsed(now);
                let (balance, available) = (record.balance(), record.available());
                let Some(hold) = hold_of(record, call) else { return Outcome::NoHold };
                let amount = hold.amount.saturating_add(available).min(*most);
                if amount < *least {
                    return if balance < *least { Outcome::Short } else { Outcome::Held };
                }
                (hold.amount, hold.until) = (amount, until);
                Outcome::Done(amount)
            }
            Self::Renew { call } => hold_of(record, call).map_or(Outcome::NoHold, |hold| {
                hold.until = until;
                Outcome::Done(hold.amount)
            }),
            Self::Settle { call, cost, facts } => {
                let Some(at) = record.holds.iter().position(|hold| hold.id == *call) else {
                    return record.charge_of(call).map_or(Outcome::NoHold, Outcome::Done);
                };
                record.holds.remove(at);
                let charge = record.available().min(*cost);
                if charge > Sum::ZERO {
                    record.charged = record.charged.saturating_add(charge);
                    record.add_line((LineKind::Charge, call), charge, facts, now);
                }
                Outcome::Done(charge)
            }
            Self::Transfer { transfer, seen } => {
                record.release_lapsed(now);
                let outcome = transfer.apply(record, *seen, now);
                if let (Outcome::Done(_), Some((id, amount))) = (outcome, transfer.reserve.clone())
                {
                    reserve(record, Hold { id, amount, until });
                }
                outcome
            }
        }
    }
}

fn hold_of<'a>(record: &'a mut Record, call: &str) -> Option<&'a mut Hold> {
    record.holds.iter_mut().find(|hold| hold.id == call)
}

fn reserve(record: &mut Record, hold: Hold) -> Outcome {
    let amount = hold.amount;
    if let Some(earlier) = hold_of(record, &hold.id) {
        Outcome::Done(earlier.amount)
    } else if record.balance() < amount {
        Outcome::Short
    } else if record.unbooked().count() >= MAX_UNBOOKED {
        Outcome::Unbooked
    } else if record.holds.len() >= MAX_HOLDS {
        Outcome::Crowded
    } else if record.available() < amount {
        Outcome::Held
    } else {
        record.holds.push(hold);
        Outcome::Done(amount)
    }
}

impl Transfer {
    /// Names it among all transfers of one balance.
    pub(super) fn name(&self) -> String {
        let kind = match self.kind {
            LineKind::TopUp => "top_up",
            LineKind::GiveBack => "give_back",
            _ => "refund",
        };
        format!("{kind}:{}", self.id)
    }

    fn apply(&self, record: &mut Record, seen: u64, now: Timestamp) -> Outcome {
        let (name, amount) = (self.name(), self.amount);
        if let Some(made) = record.transfers.iter().find(|made| made.id == name) {
            return Outcome::Done(made.amount);
        }
        if record.unlisted > seen {
            return Outcome::Outdated;
        }
        match self.kind {
            LineKind::TopUp => match record.topped_up.checked_add(amount) {
                Some(total) => record.topped_up = total,
                None => return Outcome::Short,
            },
            LineKind::GiveBack => record.charged = record.charged.saturating_sub(amount),
            _ if amount == Sum::ZERO || record.available() < amount => return Outcome::Short,
            _ => record.refunded = record.refunded.saturating_add(amount),
        }
        record.add_line((self.kind, &self.id), amount, &self.facts, now);
        let (n, until) = (record.last(), self.until.unix());
        record.transfers.push_back(Made { n, id: name, amount, until });
        record.marked = record.marked.max(seen);
        while record.transfers.len() > LISTED_TRANSFERS
            && let Some(made) = record.transfers.pop_front_if(|made| made.n <= record.marked)
        {
            record.unlisted = made.n;
        }
        Outcome::Done(amount)
    }
}
