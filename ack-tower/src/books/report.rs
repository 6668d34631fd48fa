//! The books as a seller reads them: each sale with what became of it.

use std::fmt;

use super::pages::{by_payment, open_settling};
use super::{Books, BooksError, Entry, Kind, Pages, Query};
use crate::proto::{Amount, Money, Timestamp};

/// The kinds that a report lists unless the query names its own.
const LISTED: [Kind; 9] = [
    Kind::Settling,
    Kind::Sale,
    Kind::GiveBack,
    Kind::Unanswered,
    Kind::TopUp,
    Kind::Charge,
    Kind::Withdrawal,
    Kind::Refunding,
    Kind::Refund,
];

/// What became of a sale, or of a step that moves money.
///
/// [`Report`] has an example.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// The sale was answered.
    Answered,
    /// The sale has no answer yet. Its call is running, has failed, or was lost in a crash.
    Open,
    /// A use was spent, and its answer is gone.
    Unanswered,
    /// A refund was begun, and the money has not arrived. Repeat the refund to finish it.
    Refunding,
    /// All of the sale's money is back.
    Refunded,
    /// A settlement was begun, and the books do not know whether money moved.
    Unknown,
}

impl State {
    /// The name in exports, such as `answered`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Answered => "answered",
            Self::Open => "open",
            Self::Unanswered => "unanswered",
            Self::Refunding => "refunding",
            Self::Refunded => "refunded",
            Self::Unknown => "unknown",
        }
    }

    /// `story` holds the entries of the same payment.
    pub(crate) fn of(entry: &Entry, story: &[Entry]) -> Option<Self> {
        let has = |kind| story.iter().any(|other| other.kind() == kind);
        let is_closed_by = |kind| {
            story.iter().any(|other| other.kind() == kind && other.attempt() == entry.attempt())
        };
        Some(match entry.kind() {
            Kind::Sale if has(Kind::Refund) && less_refunds(entry.amount(), story).is_none() => {
                Self::Refunded
            }
            Kind::Sale if has(Kind::Refunding) => Self::Refunding,
            Kind::Sale if has(Kind::Unanswered) => Self::Unanswered,
            Kind::Sale if has(Kind::Answered) => Self::Answered,
            Kind::Sale => Self::Open,
            Kind::Settling if open_settling(story)?.id() == entry.id() => Self::Unknown,
            Kind::Refunding if !is_closed_by(Kind::Refund) && !is_closed_by(Kind::NotRefunded) => {
                Self::Refunding
            }
            _ => return None,
        })
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The entries that a query matches, each with its [`State`], one page at a time.
///
/// Unless the query names its kinds, steps that only lead to another entry are left out.
///
/// ```
/// # use ack_tower::books::{Books, BooksError, Query, Report, State};
/// # async fn example(books: &dyn Books) -> Result<(), BooksError> {
/// let mut report = Report::new(books, Query::new());
/// while let Some(page) = report.next().await? {
///     for (entry, state) in page {
///         println!("{} {} {:?}", entry.kind(), entry.amount(), state.map(State::as_str));
///     }
/// }
/// # Ok(()) }
/// ```
pub struct Report<'a> {
    books: &'a dyn Books,
    pages: Pages<'a>,
    selection: Selection,
}

#[derive(Debug, Clone, Copy)]
enum Selection {
    All,
    WithoutClosedSteps,
    Unanswered { open_since: Timestamp },
}

impl<'a> Report<'a> {
    /// Starts at the query's own page.
    pub fn new(books: &'a dyn Books, query: Query) -> Self {
        let (query, selection) = match query.kinds() {
            Some(_) => (query, Selection::All),
            None => (query.of_kinds(LISTED), Selection::WithoutClosedSteps),
        };
        Self { books, pages: Pages::new(books, query), selection }
    }

    /// Only the sales of those who paid and got nothing, and have not had their money back: a use
    /// was spent without an answer, or the sale has been open since `open_since` or longer.
    /// A pass that answered any call is not among them.
    pub fn unanswered(books: &'a dyn Books, query: Query, open_since: Timestamp) -> Self {
        let pages = Pages::new(books, query.of_kinds([Kind::Sale]));
        Self { books, pages, selection: Selection::Unanswered { open_since } }
    }

    /// The next page. It can be empty without being the last.
    pub async fn next(&mut self) -> Result<Option<Vec<(Entry, Option<State>)>>, BooksError> {
        let Some(page) = self.pages.next().await? else { return Ok(None) };
        let is_step = |entry: &Entry| matches!(entry.kind(), Kind::Settling | Kind::Refunding);
        let with_state = page.iter().filter(|entry| is_step(entry) || entry.kind() == Kind::Sale);
        let payments = with_state.filter_map(Entry::payment).collect();
        let stories = by_payment(self.books, payments, Kind::ALL).await?;
        let lines = page.into_iter().filter_map(|entry| {
            let story = entry.payment().and_then(|id| stories.get(id)).map_or(&[][..], |s| s);
            let state = State::of(&entry, story);
            let is_listed = match self.selection {
                Selection::All => true,
                Selection::WithoutClosedSteps => state.is_some() || !is_step(&entry),
                Selection::Unanswered { open_since } => match state {
                    Some(State::Open) => entry.time() <= open_since,
                    Some(State::Unanswered | State::Refunding) => got_nothing(&entry, story),
                    _ => false,
                },
            };
            is_listed.then_some((entry, state))
        });
        Ok(Some(lines.collect()))
    }
}

/// Whether no answer of this sale stands.
pub(crate) fn got_nothing(sale: &Entry, story: &[Entry]) -> bool {
    let has = |kind| story.iter().any(|entry| entry.kind() == kind);
    let is_pass = sale.units().any(|unit| unit != ("use", 1));
    !has(Kind::Answered) || has(Kind::Unanswered) && !is_pass
}

/// What remains of `money`, if anything, after the refunds that the books have.
pub(crate) fn less_refunds(money: &Money, story: &[Entry]) -> Option<Money> {
    let mut refunds = story.iter().filter(|entry| entry.kind() == Kind::Refund);
    let left = refunds.try_fold(money.clone(), |left, refund| left.checked_sub(refund.amount()));
    left.filter(|left| left.subunits() > Amount::ZERO)
}

impl fmt::Debug for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Report").field("pages", &self.pages).finish_non_exhaustive()
    }
}
