//! What went into and out of one account.

use std::fmt;

use ack_axum::proto::{Did, Money};
use serde::{Deserialize, Serialize};

use super::audit;
use super::books::{self, Accounts};
use super::lines::{Line, Span};
use crate::money::{Sum, tidy};
use crate::period::Period;
use crate::{Database, Error};

const PAGE: u16 = 500;

/// What an account had at the start of a period, each of its entries, and what it had at the end.
/// It prints as a table, and serializes as `docs/accounts.md` says.
///
/// [`Account`](crate::account::Account) has an example.
#[derive(Debug, Clone, Serialize)]
pub struct Statement {
    did: Did,
    opening: Vec<Sum>,
    entries: Vec<Movement>,
    closing: Vec<Sum>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Movement {
    time: Option<String>,
    kind: String,
    reference: String,
    direction: Direction,
    amount: Sum,
    party: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    operator: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Direction {
    In,
    Out,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Page {
    /// On the first page alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    opening: Option<Vec<Sum>>,
    entries: Vec<Movement>,
    pub(crate) next: Option<i64>,
}

impl Movement {
    fn new(line: &Line, account: &str) -> Result<Self, Error> {
        let (direction, other) = match line.credit == account {
            true => (Direction::In, &line.debit),
            false => (Direction::Out, &line.credit),
        };
        let (kind, reference) = line.kind();
        Ok(Self {
            time: line.time.clone(),
            kind: kind.to_owned(),
            reference: reference.to_owned(),
            amount: Sum(line.money()?),
            party: other.starts_with("did:").then(|| other.clone()),
            operator: line.operator.clone(),
            direction,
        })
    }
}

impl Page {
    pub(super) async fn read(
        database: &Database,
        holder: &Did,
        period: Period,
        after: Option<i64>,
    ) -> Result<Self, Error> {
        let account = holder.canonical();
        let span = Span { account: Some(account), ..Span::of(database, period).await? };
        let mut opening = None;
        if after.is_none() {
            let (mut summed, earlier) =
                (Accounts::new(), Span { after: 0, last: span.after, ..span });
            earlier.for_each(database, |line| audit::add(&mut summed, line)).await?;
            summed.retain(|(owner, _), _| owner == account);
            opening = Some(books::left_in(summed)?.into_iter().map(Sum).collect());
        }
        let rest = Span { after: after.unwrap_or(0).max(span.after), ..span };
        let lines = rest.page(database, PAGE).await?;
        let entries = lines.iter().map(|line| Movement::new(line, account));
        let next = lines.get(usize::from(PAGE) - 1).map(|line| line.number);
        Ok(Self { opening, entries: entries.collect::<Result<_, _>>()?, next })
    }

    /// Leaves out the operators' names, and whose account has paid: under an allowance that is the
    /// owner's, whom the seller is not to learn.
    pub(crate) fn for_holder(mut self) -> Self {
        for entry in &mut self.entries {
            entry.operator = None;
            if let ("payment", Direction::In) | ("refund", Direction::Out) =
                (entry.kind.as_str(), entry.direction)
            {
                entry.party = None;
            }
        }
        self
    }
}

impl Statement {
    pub(crate) fn new(did: &Did) -> Self {
        Self { did: did.clone(), opening: Vec::new(), entries: Vec::new(), closing: Vec::new() }
    }

    pub(crate) fn add(&mut self, page: Page) -> Result<(), Error> {
        if let Some(opening) = page.opening {
            (self.closing, self.opening) = (opening.clone(), opening);
        }
        for Movement { amount: Sum(amount), direction, .. } in &page.entries {
            let held = self.closing.iter_mut().find(|held| held.0.currency() == amount.currency());
            let wrong = || Error::unavailable("the statement does not add up");
            match (held, direction) {
                (Some(Sum(held)), Direction::In) => {
                    *held = tidy(held.checked_add(amount).ok_or_else(wrong)?);
                }
                (Some(Sum(held)), Direction::Out) => {
                    *held = tidy(held.checked_sub(amount).ok_or_else(wrong)?);
                }
                (None, Direction::In) => self.closing.push(Sum(amount.clone())),
                (None, Direction::Out) => return Err(wrong()),
            }
        }
        self.entries.extend(page.entries);
        Ok(())
    }

    /// The balances at the start of the period.
    pub fn opening(&self) -> impl Iterator<Item = &Money> {
        self.opening.iter().map(|sum| &sum.0)
    }

    /// The balances at its end.
    pub fn closing(&self) -> impl Iterator<Item = &Money> {
        self.closing.iter().map(|sum| &sum.0)
    }
}

impl fmt::Display for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.opening()
            .try_for_each(|money| writeln!(f, "{:20}  {money:>16}", "opening balance"))?;
        for Movement { time, kind, reference, direction, amount, party, operator } in &self.entries
        {
            let (sign, way) = if *direction == Direction::In { ('+', "from") } else { ('-', "to") };
            let (time, amount) =
                (time.as_deref().unwrap_or("undated"), format!("{sign}{}", amount.0));
            write!(f, "{time:20}  {amount:>16}  {kind:10}  {reference}")?;
            party.iter().try_for_each(|party| write!(f, "  {way} {party}"))?;
            operator.iter().try_for_each(|operator| write!(f, "  by {operator}"))?;
            writeln!(f)?;
        }
        self.closing().try_for_each(|money| writeln!(f, "{:20}  {money:>16}", "closing balance"))
    }
}
