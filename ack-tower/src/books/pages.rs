//! Reading more than one page.

use std::collections::HashMap;
use std::fmt;

use super::{Books, BooksError, Entry, Kind, Query};

/// All that a query matches, one page at a time, so memory does not grow with the books.
///
/// ```
/// # use ack_tower::books::{Books, BooksError, Pages, Query};
/// # async fn example(books: &dyn Books) -> Result<(), BooksError> {
/// let mut pages = Pages::new(books, Query::new());
/// while let Some(page) = pages.next().await? {
///     println!("{} more entries", page.len());
/// }
/// # Ok(()) }
/// ```
pub struct Pages<'a> {
    books: &'a dyn Books,
    query: Option<Query>,
}

impl<'a> Pages<'a> {
    /// Starts at the query's own page.
    pub fn new(books: &'a dyn Books, query: Query) -> Self {
        Self { books, query: Some(query) }
    }

    /// The next page, which is never empty.
    pub async fn next(&mut self) -> Result<Option<Vec<Entry>>, BooksError> {
        let Some(query) = &self.query else { return Ok(None) };
        let page = self.books.read(query).await?;
        let last = page.last().filter(|_| page.len() >= query.limit());
        self.query = last.map(|last| query.clone().after(last.position()));
        Ok(Some(page).filter(|page| !page.is_empty()))
    }
}

impl fmt::Debug for Pages<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pages").field("query", &self.query).finish_non_exhaustive()
    }
}

/// For each of these payments, one page of them at most, its entries of these kinds, oldest first.
pub(crate) async fn by_payment(
    books: &dyn Books,
    payments: Vec<&str>,
    kinds: &[Kind],
) -> Result<HashMap<String, Vec<Entry>>, BooksError> {
    let query = Query::new().of_payments(payments).of_kinds(kinds.iter().copied());
    let (mut pages, mut found) = (Pages::new(books, query), HashMap::<_, Vec<_>>::new());
    while let Some(page) = pages.next().await? {
        for entry in page {
            found.entry(entry.payment().unwrap_or_default().to_owned()).or_default().push(entry);
        }
    }
    Ok(found)
}

/// The first of the `Settling` entries within `range` that have no outcome, one page at most.
/// The work grows with the range, so give it a start.
pub(crate) async fn unsettled(books: &dyn Books, range: Query) -> Result<Vec<Entry>, BooksError> {
    let limit = range.limit();
    let query = range.of_kinds([Kind::Settling]).at_most(usize::MAX);
    let (mut pages, mut open) = (Pages::new(books, query), Vec::new());
    while open.len() < limit {
        let Some(page) = pages.next().await? else { break };
        let kinds = [Kind::Settling, Kind::NotSettled, Kind::Sale, Kind::TopUp];
        let stories =
            by_payment(books, page.iter().filter_map(Entry::payment).collect(), &kinds).await?;
        open.extend(page.into_iter().filter(|entry| {
            let story = entry.payment().and_then(|payment| stories.get(payment));
            story.and_then(|story| open_settling(story)).is_some_and(|open| open.id == entry.id)
        }));
    }
    open.truncate(limit);
    Ok(open)
}

/// The last attempt to settle, if the payment was not taken and not every attempt has failed.
pub(super) fn open_settling(story: &[Entry]) -> Option<&Entry> {
    let count = |kind| story.iter().filter(|entry| entry.kind() == kind).count();
    let is_open = count(Kind::Sale) + count(Kind::TopUp) == 0
        && count(Kind::Settling) > count(Kind::NotSettled);
    story.iter().rfind(|entry| entry.kind() == Kind::Settling).filter(|_| is_open)
}
