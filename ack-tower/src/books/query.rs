//! Which entries to read.

use super::new_entry::storable;
use super::{Entry, Kind, Position};
use crate::proto::{Did, Timestamp};

const MAX_PAGE: usize = 1000;

/// One page of the books. It starts as the oldest thousand entries, and each setting narrows it.
///
/// ```
/// # use ack_tower::books::{Kind, Query};
/// let statement = Query::new()
///     .of_caller(&"did:web:buyer.example".parse()?)
///     .of_kinds([Kind::TopUp, Kind::Charge, Kind::Refund])
///     .newest_first()
///     .at_most(50);
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Query {
    kinds: Option<Vec<Kind>>,
    payments: Option<Vec<String>>,
    balance: Option<String>,
    caller: Option<String>,
    party: Option<String>,
    start: Option<Timestamp>,
    end: Option<Timestamp>,
    cursor: Option<Position>,
    is_newest_first: bool,
    limit: Option<usize>,
}

impl Query {
    /// Every entry.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only entries of these kinds.
    pub fn of_kinds(mut self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        let mut kinds: Vec<_> = kinds.into_iter().collect();
        kinds.sort_unstable();
        kinds.dedup();
        self.kinds = Some(kinds);
        self
    }

    /// Only the entries of this payment.
    pub fn of_payment(self, payment: &str) -> Self {
        self.of_payments([payment])
    }

    /// Only the entries of these payments. There are at most as many as a page has entries.
    pub(crate) fn of_payments<'a>(mut self, payments: impl IntoIterator<Item = &'a str>) -> Self {
        let mut payments: Vec<_> = payments.into_iter().map(storable).collect();
        payments.sort_unstable();
        payments.dedup();
        self.payments = Some(payments);
        self
    }

    /// Only the entries of balances that have this name.
    pub fn of_balance(mut self, name: &str) -> Self {
        self.balance = Some(storable(name));
        self
    }

    /// Only this caller's entries.
    pub fn of_caller(mut self, caller: &Did) -> Self {
        self.caller = Some(caller.canonical().into());
        self
    }

    /// Only entries whose caller, owner or payer is this party.
    pub fn of_party(mut self, party: &Did) -> Self {
        self.party = Some(party.canonical().into());
        self
    }

    /// Only entries of this time or later.
    pub fn since(mut self, time: Timestamp) -> Self {
        self.start = Some(time);
        self
    }

    /// Only entries before this time.
    pub fn before(mut self, time: Timestamp) -> Self {
        self.end = Some(time);
        self
    }

    /// The page that follows the entry at this position, in the query's order.
    pub fn after(mut self, position: Position) -> Self {
        self.cursor = Some(position);
        self
    }

    /// Reads from the newest entry to the oldest.
    pub fn newest_first(mut self) -> Self {
        self.is_newest_first = true;
        self
    }

    /// Sets the size of the page, from 1 to 1,000.
    pub fn at_most(mut self, entries: usize) -> Self {
        self.limit = Some(entries.clamp(1, MAX_PAGE));
        self
    }
}

/// What an implementation of [`Books`](super::Books) reads.
impl Query {
    /// Whether the entry meets every condition, the cursor included.
    pub fn matches(&self, entry: &Entry) -> bool {
        let is = |wanted: Option<&str>, found| wanted.is_none() || wanted == found;
        let parties = [entry.caller(), entry.owner(), entry.payer()];
        let is_among = |payments: &[String]| {
            entry.payment().is_some_and(|id| payments.binary_search_by(|p| (**p).cmp(id)).is_ok())
        };
        let follows = |cursor| match self.is_newest_first {
            true => entry.position() < cursor,
            false => entry.position() > cursor,
        };
        self.kinds().is_none_or(|kinds| kinds.contains(&entry.kind()))
            && self.payments().is_none_or(is_among)
            && is(self.balance(), entry.balance())
            && is(self.caller(), entry.caller())
            && parties.into_iter().any(|party| is(self.party(), party))
            && self.start.is_none_or(|start| entry.time() >= start)
            && self.end.is_none_or(|end| entry.time() < end)
            && self.cursor.is_none_or(follows)
    }

    /// See [`of_kinds`](Self::of_kinds).
    pub fn kinds(&self) -> Option<&[Kind]> {
        self.kinds.as_deref()
    }

    /// The payments whose entries are wanted, of which there can be up to 1,000.
    pub fn payments(&self) -> Option<&[String]> {
        self.payments.as_deref()
    }

    /// See [`of_balance`](Self::of_balance).
    pub fn balance(&self) -> Option<&str> {
        self.balance.as_deref()
    }

    /// See [`of_caller`](Self::of_caller).
    pub fn caller(&self) -> Option<&str> {
        self.caller.as_deref()
    }

    /// See [`of_party`](Self::of_party).
    pub fn party(&self) -> Option<&str> {
        self.party.as_deref()
    }

    /// See [`since`](Self::since).
    pub fn start(&self) -> Option<Timestamp> {
        self.start
    }

    /// See [`before`](Self::before).
    pub fn end(&self) -> Option<Timestamp> {
        self.end
    }

    /// See [`after`](Self::after).
    pub fn cursor(&self) -> Option<Position> {
        self.cursor
    }

    /// See [`newest_first`](Self::newest_first).
    pub fn is_newest_first(&self) -> bool {
        self.is_newest_first
    }

    /// The size of the page. A shorter page is the last one.
    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(MAX_PAGE)
    }
}
