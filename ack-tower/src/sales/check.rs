//! Checking the books against the payment services', and against the balances in the store.

use std::collections::HashSet;
use std::pin::pin;

use futures_util::TryStreamExt;

use super::difference::{Difference, DifferenceKind};
use super::handle::Sales;
use super::refund::{first, id_at_service};
use super::service::Received;
use crate::Error;
use crate::balance::Balances;
use crate::books::{Entry, Kind, Query, Report, State, by_payment};
use crate::client::ClientError;
use crate::proto::{Amount, Money, Timestamp};
use crate::store::Key;

/// The kinds that say what money moved.
const MOVES: [Kind; 3] = [Kind::Sale, Kind::TopUp, Kind::Refund];

impl Sales {
    /// Compares the books with those of the payment services, from `since` until just `before`,
    /// and returns how many payments it looked at. x402 and MPP sales pass no payment service, so
    /// of those it finds only the unfinished ones.
    ///
    /// ```
    /// # async fn example(sales: ack_tower::sales::Sales) -> Result<(), ack_tower::BoxError> {
    /// let payments = sales.check(None, None, |difference| println!("{difference}")).await?;
    /// # Ok(()) }
    /// ```
    pub async fn check(
        &self,
        since: Option<Timestamp>,
        before: Option<Timestamp>,
        mut found: impl FnMut(Difference),
    ) -> Result<u64, ClientError> {
        let mut seen = self.check_services([since, before], &mut found).await?;
        let query =
            Query::new().of_kinds([Kind::Settling, Kind::Refunding].into_iter().chain(MOVES));
        let query =
            before.into_iter().fold(since.into_iter().fold(query, Query::since), Query::before);
        let mut report = Report::new(self.books()?, query);
        while let Some(page) = report.next().await.map_err(Error::from)? {
            for (entry, state) in page {
                let (payment, amount) = (entry.payment().unwrap_or_default(), entry.amount());
                let mut differs = |kind, detail| found(Difference::new(kind, payment, detail));
                match (entry.kind(), state) {
                    (Kind::Settling, Some(State::Unknown)) => {
                        let detail = format!("it is not known whether {amount} was settled");
                        differs(DifferenceKind::Unfinished, detail);
                    }
                    (Kind::Refunding, Some(State::Refunding)) => {
                        let detail = format!("the refund of {amount} has not ended; repeat it");
                        differs(DifferenceKind::Unfinished, detail);
                    }
                    (Kind::Sale | Kind::TopUp | Kind::Refund, _)
                        if entry.protocol() == Some("ack") && seen.insert(Key::new(&[payment])) =>
                    {
                        // It may have been paid before the period, or since the list was read.
                        let story = self.story(payment).await?;
                        match self.find_at_service(taken(&story).unwrap_or(&entry)).await? {
                            Some((_, at)) => compare(&at, &story, &mut differs),
                            None => {
                                let detail = format!("no payment service has this {amount}");
                                differs(DifferenceKind::NotAtService, detail);
                            }
                        }
                    }
                    _ => {}
                }
            }
        }
        Ok(seen.len() as u64)
    }

    /// Looks up in the books all that the services list, and returns which payments those were.
    async fn check_services(
        &self,
        period: [Option<Timestamp>; 2],
        found: &mut impl FnMut(Difference),
    ) -> Result<HashSet<Key>, ClientError> {
        let mut seen = HashSet::new();
        for service in &self.services {
            let mut cursor = None;
            loop {
                let mut page = service.page(period, cursor).await?;
                // An invoice is its payer's request, and no sale.
                page.payments.retain(|payment| payment.issuer == *self.agent.did());
                let ids = page.payments.iter().map(|at| &*at.payment_request_id).collect();
                let stories = by_payment(self.books()?, ids, &MOVES).await.map_err(Error::from)?;
                for at in &page.payments {
                    let payment = &at.payment_request_id;
                    let story = stories.get(payment).map_or(&[][..], Vec::as_slice);
                    compare(at, story, &mut |kind, why| found(Difference::new(kind, payment, why)));
                    seen.insert(Key::new(&[payment]));
                }
                cursor = page.next;
                if cursor.is_none() {
                    break;
                }
            }
        }
        Ok(seen)
    }

    /// Compares each balance in the agent's store with its entries, and returns how many there
    /// are. It first enters the charges that a crash has kept from the books. A balance that
    /// changes meanwhile can show as a difference.
    pub async fn check_balances(&self, mut found: impl FnMut(Difference)) -> Result<u64, Error> {
        let (mut statements, mut count) = (pin!(Balances::new(&self.agent).statements()), 0);
        while let Some(statement) = statements.try_next().await? {
            let totals = self.totals_of(statement.caller(), statement.name()).await?;
            let zero = zero_like(&statement.balance());
            let total = |heading| totals.get(heading, zero.currency()).unwrap_or(&zero).clone();
            for (what, in_store, in_books) in [
                ("topped up", statement.topped_up(), Some(total("credited"))),
                (
                    "charged",
                    statement.charged(),
                    total("charged").checked_sub(&total("given_back")),
                ),
                ("withdrawn", statement.refunded(), Some(total("withdrawn"))),
            ] {
                if in_books.as_ref() != Some(&in_store) {
                    let in_books = in_books.map_or("less than nothing".into(), |it| it.to_string());
                    let name = statement.name();
                    let detail = format!(
                        "{what} on {name:?}: {in_store} in the store, {in_books} in the books"
                    );
                    found(Difference::new(
                        DifferenceKind::Balance,
                        statement.caller().as_str(),
                        detail,
                    ));
                }
            }
            count += 1;
        }
        Ok(count)
    }
}

fn taken(story: &[Entry]) -> Option<&Entry> {
    first(story, Kind::TopUp).or(first(story, Kind::Sale))
}

fn zero_like(money: &Money) -> Money {
    money.checked_sub(money).unwrap_or_else(|| money.clone())
}

fn compare(at: &Received, story: &[Entry], differs: &mut impl FnMut(DifferenceKind, String)) {
    let Received { id, payer, amount, .. } = at;
    let paid = taken(story);
    let Some(paid) = paid.filter(|paid| id_at_service(paid).is_none_or(|ours| ours == *id)) else {
        // Money that came and has gone back again leaves nothing to mend.
        if amount.checked_sub(&at.refunded).is_none_or(|kept| kept.subunits() > Amount::ZERO) {
            let kind = paid.map_or(DifferenceKind::NotInBooks, |_| DifferenceKind::PaidTwice);
            differs(kind, format!("{payer} paid {amount} in the service's payment {id}"));
        }
        return;
    };
    let sides = |ours: &dyn std::fmt::Display, theirs: &dyn std::fmt::Display| {
        format!("{ours} in the books, {theirs} in the service's payment {id}")
    };
    if paid.amount() != amount {
        differs(DifferenceKind::Amount, sides(paid.amount(), amount));
    }
    if paid.payer() != Some(payer.canonical()) {
        differs(DifferenceKind::Payer, sides(&paid.payer().unwrap_or("nobody"), payer));
    }
    let refunds = story.iter().filter(|entry| entry.kind() == Kind::Refund);
    let add = |sum: Money, refund: &Entry| sum.checked_add(refund.amount()).unwrap_or(sum);
    let refunded = refunds.fold(zero_like(amount), add);
    if refunded != at.refunded {
        differs(DifferenceKind::Refunded, sides(&refunded, &at.refunded));
    }
}
