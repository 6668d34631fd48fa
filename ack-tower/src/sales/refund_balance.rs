//! Returning what is left of a prepaid balance, through the top-ups that filled it.

use ruint::aliases::U256;

use super::handle::{Sales, refused};
use super::refund::Way;
use crate::Error;
use crate::balance::Balances;
use crate::books::{Entry, Kind, Pages, Query, State};
use crate::client::ClientError;
use crate::proto::{Amount, Did, Money};

impl Sales {
    /// Returns what is free on a caller's balances with this name, and gives the `Refund` entries.
    /// The agent needs the store of the servers.
    ///
    /// The money goes back as parts of the newest top-ups, each to its payer, at the rate that was
    /// paid. What is less than the smallest unit that was paid in, such as a cent, stays. A top-up
    /// that its payment service has returned already is taken off the balance first.
    pub async fn refund_balance(
        &self,
        caller: &Did,
        name: &str,
        reason: Option<&str>,
    ) -> Result<Vec<Entry>, ClientError> {
        let query = Query::new().of_kinds([Kind::TopUp]).of_caller(caller).of_balance(name);
        let mut refunds = Vec::new();
        // What a service has returned is still on the balance, and must not go back a second time.
        for enters_returned in [true, false] {
            let mut pages = Pages::new(self.books()?, query.clone().newest_first());
            while let Some(page) = pages.next().await.map_err(Error::from)? {
                for top_up in &page {
                    match enters_returned {
                        true => self.enter_returned(top_up, caller, reason, &mut refunds).await?,
                        false => self.refund_top_up(top_up, caller, reason, &mut refunds).await?,
                    }
                }
            }
        }
        Ok(refunds)
    }

    /// Takes a top-up off the balance if an operator or a lost dispute has returned it.
    async fn enter_returned(
        &self,
        top_up: &Entry,
        caller: &Did,
        reason: Option<&str>,
        refunds: &mut Vec<Entry>,
    ) -> Result<(), ClientError> {
        if !self.find_at_service(top_up).await?.is_some_and(|(_, at)| at.is_returned()) {
            return Ok(());
        }
        self.refund_top_up(top_up, caller, reason, refunds).await?;
        let story = self.story(top_up.payment().unwrap_or_default()).await?;
        if let Some(spent) = left_of(top_up, &story).filter(|it| it.subunits() > Amount::ZERO) {
            let refund = top_up.then(Kind::Refund, self.agent.now()).repeated("spent");
            let refund = refund.with_amount(spent).with_reason("returned after it was spent");
            self.write(refund.clone()).await?;
            refunds.push(refund);
        }
        Ok(())
    }

    async fn refund_top_up(
        &self,
        top_up: &Entry,
        caller: &Did,
        reason: Option<&str>,
        refunds: &mut Vec<Entry>,
    ) -> Result<(), ClientError> {
        let [payment, name] = [top_up.payment(), top_up.balance()].map(Option::unwrap_or_default);
        let credited = credit_of(top_up);
        let statement =
            Balances::new(&self.agent).statement(caller, name, credited.currency()).await?;
        if statement.topped_up().subunits() == Amount::ZERO {
            // Against the wrong store, a part that was withdrawn would be called off.
            return Err(refused(payment, "is not in this store; give the store of the servers"));
        }
        let mut story = self.story(payment).await?;
        let mut way = None;
        if !parts(&story).any(|part| is_open(part, &story)) {
            let free = statement.available();
            let Some(part) = next_part(top_up, &story, &free, self) else { return Ok(()) };
            way = Some(self.way_of(top_up).await?);
            // If another process writes this part first, its amount is the one that is read back.
            self.write(reason.into_iter().fold(part, Entry::with_reason)).await?;
            story = self.story(payment).await?;
        }
        let is_resumed = way.is_none();
        let way = match way {
            Some(way) => way,
            None => self.way_of(top_up).await?,
        };
        for part in parts(&story).filter(|part| is_open(part, &story)) {
            refunds.extend(self.send_part(part, caller, &way).await?);
        }
        if is_resumed {
            Box::pin(self.refund_top_up(top_up, caller, reason, refunds)).await?;
        }
        Ok(())
    }

    /// Takes a part off the balance, once, and sends it.
    async fn send_part(
        &self,
        part: &Entry,
        caller: &Did,
        way: &Way<'_>,
    ) -> Result<Option<Entry>, ClientError> {
        let (balances, name) = (Balances::new(&self.agent), part.balance().unwrap_or_default());
        if balances.withdraw(caller, name, credit_of(part), part.id()).await? {
            return self.finish(part, way).await.map(Some);
        }
        self.write(part.outcome(Kind::NotRefunded, self.agent.now())).await?;
        let why = "was not refunded, since its caller spent from the balance meanwhile; try again";
        Err(refused(part.payment().unwrap_or_default(), why))
    }
}

fn credit_of(entry: &Entry) -> &Money {
    entry.credited().unwrap_or(entry.amount())
}

fn parts(story: &[Entry]) -> impl Iterator<Item = &Entry> {
    story.iter().filter(|entry| entry.kind() == Kind::Refunding)
}

fn is_open(part: &Entry, story: &[Entry]) -> bool {
    State::of(part, story) == Some(State::Refunding)
}

/// What the books have not seen go back.
fn left_of(top_up: &Entry, story: &[Entry]) -> Option<Money> {
    let mut refunds = story.iter().filter(|entry| entry.kind() == Kind::Refund);
    refunds.try_fold(top_up.amount().clone(), |left, refund| left.checked_sub(refund.amount()))
}

/// The largest part of a top-up that `free` covers and that has not gone back yet.
fn next_part(top_up: &Entry, story: &[Entry], free: &Money, sales: &Sales) -> Option<Entry> {
    let (paid, credited) = (top_up.amount(), credit_of(top_up));
    let (amount, credit) = share(paid, credited, &left_of(top_up, story)?, free)?;
    let part = top_up.then(Kind::Refunding, sales.agent.now()).repeated(parts(story).count());
    Some(part.with_amount(amount).with_credited(credit))
}

/// The most of `left` that `free` is worth, where `paid` bought `credited`, and what that takes
/// off the balance. Neither rounding gives away money.
fn share(paid: &Money, credited: &Money, left: &Money, free: &Money) -> Option<(Money, Money)> {
    let decimals = credited.decimals().max(free.decimals());
    let number = |money: &Money, decimals| {
        Some(U256::from_be_bytes(money.rescale(decimals)?.subunits().to_be_bytes()))
    };
    let money = |number: U256, decimals, like: &Money| {
        Money::new(Amount::from_be_bytes(number.to_be_bytes()), decimals, like.currency()).ok()
    };
    let (price, credit) = (number(paid, paid.decimals())?, number(credited, decimals)?);
    let worth = number(free, decimals)?.checked_mul(price)?.checked_div(credit)?;
    let back = Some(worth.min(number(left, paid.decimals())?)).filter(|back| !back.is_zero())?;
    let taken = back.checked_mul(credit)?.div_ceil(price);
    money(back, paid.decimals(), paid).zip(money(taken, decimals, credited))
}
