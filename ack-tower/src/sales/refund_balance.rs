//! Returning what is left of a prepaid balance, through the top-ups that filled it.

use super::handle::{Sales, refused};
use super::share::share;
use crate::Error;
use crate::balance::Balances;
use crate::books::{Entry, Kind, Pages, Query, State, less_refunds};
use crate::client::{ClientError, ClientErrorKind};
use crate::proto::error::quoted;
use crate::proto::{Amount, Did, Money, Statement};

/// How the attempt of a part starts if another has returned its money already.
pub(super) const RETURNED: &str = "returned-";

/// One return of a balance, and its `Refund` entries so far.
struct Run<'a> {
    caller: &'a Did,
    reason: Option<&'a str>,
    refunds: Vec<Entry>,
}

impl Sales {
    /// Returns what is free on a caller's balances with this name, and gives the `Refund` entries.
    /// The agent needs the store of the servers.
    ///
    /// The money goes back as parts of the newest top-ups, each to its payer, at the rate that was
    /// paid. What is less than the smallest unit that was paid in, such as a cent, stays. What
    /// the payment service has returned of a top-up already is taken off the balance first.
    pub async fn refund_balance(
        &self,
        caller: &Did,
        name: &str,
        reason: Option<&str>,
    ) -> Result<Vec<Entry>, ClientError> {
        self.check_store(caller, name).await?;
        let query = Query::new().of_kinds([Kind::TopUp]).of_caller(caller).of_balance(name);
        let mut run = Run { caller, reason, refunds: Vec::new() };
        // What a service has returned is still on the balance, and must not go back a second time.
        for enters_returned in [true, false] {
            let mut pages = Pages::new(self.books()?, query.clone().newest_first());
            while let Some(page) = pages.next().await.map_err(Error::from)? {
                for top_up in &page {
                    match enters_returned {
                        true => self.enter_returned(top_up, &mut run).await?,
                        false => self.refund_top_up(top_up, &mut run).await?,
                    }
                }
            }
        }
        Ok(run.refunds)
    }

    /// Enters what others have returned of one top-up, and leaves the rest on the balance.
    pub(super) async fn enter_refunds_of_top_up(
        &self,
        top_up: &Entry,
        reason: Option<&str>,
    ) -> Result<Vec<Entry>, ClientError> {
        let caller: Did = top_up.caller().unwrap_or_default().parse()?;
        self.check_store(&caller, top_up.balance().unwrap_or_default()).await?;
        let mut run = Run { caller: &caller, reason, refunds: Vec::new() };
        self.enter_returned(top_up, &mut run).await?;
        Ok(run.refunds)
    }

    /// An old copy of the store shows money that has been spent since, and against an empty one a
    /// part that was withdrawn would be called off. The books get each charge after the store, so
    /// they never know of more than the right one.
    async fn check_store(&self, caller: &Did, name: &str) -> Result<(), ClientError> {
        let totals = self.totals_of(caller, name).await?;
        let sums: Vec<_> = totals.iter().collect();
        for (heading, _, in_books) in sums {
            let currency = in_books.currency();
            let statement = Balances::new(&self.agent).statement(caller, name, currency).await?;
            let in_store = match (heading, totals.get("given_back", currency)) {
                ("charged", Some(given_back)) => statement.charged().checked_add(given_back),
                ("charged", None) => Some(statement.charged()),
                ("withdrawn", _) => Some(statement.refunded()),
                ("credited", _) => Some(statement.topped_up()).filter(|it| !is_some_money(it)),
                _ => None,
            };
            if in_store.is_some_and(|in_store| in_store < *in_books) {
                let why = format!(
                    "some of the {in_books} that the books show as {heading} is not in this \
                     store; give the store of the servers"
                );
                return Err(ClientError::new(ClientErrorKind::Refused, why));
            }
        }
        Ok(())
    }

    /// Takes off the balance what others have returned of a top-up, such as an operator or a lost
    /// dispute.
    async fn enter_returned(&self, top_up: &Entry, run: &mut Run<'_>) -> Result<(), ClientError> {
        let payment = top_up.payment().unwrap_or_default();
        self.finish_parts(top_up, run).await?;
        let Some((_, at)) = self.find_at_service(top_up).await? else { return Ok(()) };
        if at.is_refunding() {
            let why = format!("a refund of {} is under way; try again later", quoted(payment));
            return Err(ClientError::new(ClientErrorKind::PaymentPending, why));
        }
        // This is read after the service's answer, so it has each refund of ours that is in there.
        let story = self.finish_parts(top_up, run).await?;
        let Some(returned) = less_refunds(&at.refunded, &story) else { return Ok(()) };
        // What running calls hold may come free, and so cannot be entered as spent.
        let balance = self.statement_of(top_up, run).await?.balance();
        let attempt = format!("{RETURNED}{}", parts(&story).count());
        if let Some(part) = self.part(top_up, &returned, &balance, run) {
            self.write(part.repeated(attempt)).await?;
        }
        let story = self.finish_parts(top_up, run).await?;
        if let Some(spent) = less_refunds(&at.refunded, &story) {
            let refund = top_up.then(Kind::Refund, self.agent.now());
            let refund = refund.repeated(format_args!("spent-{}", story.len())).with_amount(spent);
            let refund = refund.with_reason("returned after it was spent");
            self.write(refund.clone()).await?;
            run.refunds.push(refund);
        }
        Ok(())
    }

    /// Returns the largest part of a top-up that is free and has not gone back yet.
    async fn refund_top_up(&self, top_up: &Entry, run: &mut Run<'_>) -> Result<(), ClientError> {
        let story = self.finish_parts(top_up, run).await?;
        let Some(left) = less_refunds(top_up.amount(), &story) else { return Ok(()) };
        let free = self.statement_of(top_up, run).await?.available();
        let Some(part) = self.part(top_up, &left, &free, run) else { return Ok(()) };
        // Nothing is written for a refund that has no way to go.
        self.way_of(top_up).await?;
        // If another process writes this part first, its amount is the one that is read back.
        self.write(part.repeated(parts(&story).count())).await?;
        self.finish_parts(top_up, run).await.map(drop)
    }

    async fn statement_of(&self, top_up: &Entry, run: &Run<'_>) -> Result<Statement, Error> {
        let (name, currency) = (top_up.balance().unwrap_or_default(), credit_of(top_up).currency());
        Balances::new(&self.agent).statement(run.caller, name, currency).await
    }

    /// The `Refunding` entry for as much of `most` as `free` is worth.
    fn part(&self, top_up: &Entry, most: &Money, free: &Money, run: &Run<'_>) -> Option<Entry> {
        let (amount, credit) = share(top_up.amount(), credit_of(top_up), most, free)?;
        let part = top_up.then(Kind::Refunding, self.agent.now());
        let part = part.with_amount(amount).with_credited(credit);
        Some(run.reason.into_iter().fold(part, Entry::with_reason))
    }

    /// Ends each part that was begun, and gives the top-up's story, in which none is open.
    async fn finish_parts(
        &self,
        top_up: &Entry,
        run: &mut Run<'_>,
    ) -> Result<Vec<Entry>, ClientError> {
        loop {
            let story = self.story(top_up.payment().unwrap_or_default()).await?;
            let is_open = |part: &&Entry| State::of(part, &story) == Some(State::Refunding);
            let Some(part) = parts(&story).find(is_open) else { return Ok(story) };
            run.refunds.push(self.finish_part(top_up, part, run.caller).await?);
        }
    }

    /// Takes a part off the balance, once, and sends it unless another has.
    async fn finish_part(
        &self,
        top_up: &Entry,
        part: &Entry,
        caller: &Did,
    ) -> Result<Entry, ClientError> {
        let way = if is_returned(part) { None } else { Some(self.way_of(top_up).await?) };
        let (balances, name) = (Balances::new(&self.agent), part.balance().unwrap_or_default());
        if !balances.withdraw(caller, name, credit_of(part), part.id()).await? {
            self.write(part.outcome(Kind::NotRefunded, self.agent.now())).await?;
            let why = "was not refunded, since its caller has reserved or spent from the balance \
                       meanwhile; try again";
            return Err(refused(part.payment().unwrap_or_default(), why));
        }
        if let Some(way) = way {
            return self.finish(part, &way).await;
        }
        let refund = part.outcome(Kind::Refund, self.agent.now());
        self.write(refund.clone()).await?;
        Ok(refund)
    }
}

/// Whether this part is one whose money another has returned.
pub(super) fn is_returned(part: &Entry) -> bool {
    part.attempt().is_some_and(|attempt| attempt.starts_with(RETURNED))
}

fn credit_of(entry: &Entry) -> &Money {
    entry.credited().unwrap_or(entry.amount())
}

fn parts(story: &[Entry]) -> impl Iterator<Item = &Entry> {
    story.iter().filter(|entry| entry.kind() == Kind::Refunding)
}

fn is_some_money(money: &Money) -> bool {
    money.subunits() > Amount::ZERO
}
