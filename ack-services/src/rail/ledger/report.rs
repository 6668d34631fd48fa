//! All accounts, what came in and went out, and what the bank should therefore hold.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use ack_axum::proto::{Amount, Money};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::audit;
use super::books::{self, Accounts, CASH, DECIMALS, EXCHANGE, PAYOUTS, Totals, broken};
use super::lines::{Line, Span};
use crate::money::{Sum, tidy};
use crate::period::Period;
use crate::{Database, Error};

/// The deposits and payouts of a period, and all balances at its end. It prints as tables, and
/// serializes as `docs/accounts.md` says.
///
/// ```
/// # async fn example(ledger: ack_services::rail::Ledger) -> Result<(), ack_services::Error> {
/// println!("{}", ledger.report("2027-01", "2027-01").await?);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Serialize)]
pub struct Report {
    accounts: Vec<Holding>,
    deposits: Vec<Cash>,
    payouts: Vec<Cash>,
    totals: Vec<Total>,
}

#[derive(Debug, Clone, Serialize)]
struct Holding {
    did: String,
    balances: Vec<Sum>,
}

#[derive(Debug, Clone, Serialize)]
struct Cash {
    time: Option<String>,
    did: String,
    amount: Sum,
    reference: String,
    operator: Option<String>,
}

/// `bank` is `opening + deposited - paid_out`, and also `accounts + waiting + exchange`.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct Total {
    currency: String,
    opening: Net,
    deposited: Net,
    paid_out: Net,
    accounts: Net,
    waiting: Net,
    exchange: Net,
    bank: Net,
}

/// Money that may be below zero, as the exchange's is once it has sold a currency.
#[derive(Debug, Clone)]
struct Net {
    is_negative: bool,
    size: Money,
}

impl Net {
    fn new(plus: Amount, minus: Amount, currency: &str) -> Result<Self, Error> {
        let size = plus.max(minus).checked_sub(plus.min(minus)).unwrap_or_default();
        Ok(Self { is_negative: minus > plus, size: tidy(Money::new(size, DECIMALS, currency)?) })
    }

    fn sign(&self) -> &'static str {
        if self.is_negative { "-" } else { "" }
    }
}

impl Serialize for Net {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut money = json!(Sum(self.size.clone()));
        money["amount"] = format!("{}{}", self.sign(), self.size.subunits()).into();
        money.serialize(serializer)
    }
}

impl fmt::Display for Net {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}{}", self.sign(), self.size))
    }
}

impl Cash {
    fn new(line: &Line, account: &str) -> Result<Self, Error> {
        Ok(Self {
            time: line.time.clone(),
            did: account.strip_prefix(PAYOUTS).unwrap_or(account).to_owned(),
            amount: Sum(line.money()?),
            reference: line.kind().1.to_owned(),
            operator: line.operator.clone(),
        })
    }
}

impl Total {
    fn new(currency: &str, cash_before: Totals, accounts: &Accounts) -> Result<Self, Error> {
        let sum = |prefix: &str| {
            let chosen =
                accounts.iter().filter(|(key, _)| key.0.starts_with(prefix) && key.1 == currency);
            let sum = chosen.map(|(_, totals)| *totals).try_fold(Totals::default(), Totals::plus);
            sum.ok_or_else(|| broken(prefix))
        };
        let net = |plus, minus| Net::new(plus, minus, currency);
        let held = |prefix| sum(prefix).and_then(|totals| net(totals.credits, totals.debits));
        let cash = sum(CASH)?;
        Ok(Self {
            currency: currency.to_owned(),
            opening: net(cash_before.debits, cash_before.credits)?,
            deposited: net(cash.debits, cash_before.debits)?,
            paid_out: net(cash.credits, cash_before.credits)?,
            accounts: held("did:")?,
            waiting: held(PAYOUTS)?,
            exchange: held(EXCHANGE)?,
            bank: net(cash.debits, cash.credits)?,
        })
    }
}

impl Report {
    pub(super) async fn read(database: &Database, period: Period) -> Result<Self, Error> {
        let span = Span::of(database, period).await?;
        let (mut before, mut at_end) = (Accounts::new(), Accounts::new());
        let (mut deposits, mut payouts) = (Vec::new(), Vec::new());
        audit::run(database, |line| {
            if line.number > span.last {
                return Ok(());
            } else if line.number <= span.after {
                audit::add(&mut before, line)?;
            } else if line.debit == CASH {
                deposits.push(Cash::new(line, &line.credit)?);
            } else if line.credit == CASH {
                payouts.push(Cash::new(line, &line.debit)?);
            }
            audit::add(&mut at_end, line)
        })
        .await?;

        let (mut totals, mut accounts) = (Vec::new(), Vec::new());
        for currency in at_end.keys().map(|(_, currency)| currency).collect::<BTreeSet<_>>() {
            let cash = before.get(&(CASH.to_owned(), currency.clone())).copied();
            totals.push(Total::new(currency, cash.unwrap_or_default(), &at_end)?);
        }
        let mut holders = BTreeMap::<String, Accounts>::new();
        for (key, held) in at_end.into_iter().filter(|(key, _)| key.0.starts_with("did:")) {
            holders.entry(key.0.clone()).or_default().insert(key, held);
        }
        for (did, held) in holders {
            let balances = books::left_in(held)?.into_iter().map(Sum).collect();
            accounts.push(Holding { did, balances });
        }
        Ok(Self { accounts, deposits, payouts, totals })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Accounts")?;
        for Holding { did, balances } in &self.accounts {
            balances.iter().try_for_each(|Sum(money)| writeln!(f, "  {money:>16}  {did}"))?;
        }
        for (title, list) in [("Deposits", &self.deposits), ("Payouts", &self.payouts)] {
            writeln!(f, "\n{title}")?;
            for Cash { time, did, amount: Sum(amount), reference, operator } in list {
                let time = time.as_deref().unwrap_or("undated");
                write!(f, "  {amount:>16}  {time:20}  {did}  {reference}")?;
                operator.iter().try_for_each(|operator| write!(f, "  by {operator}"))?;
                writeln!(f)?;
            }
        }
        for total in &self.totals {
            writeln!(f, "\nTotals in {}", total.currency)?;
            for (net, what) in [
                (&total.opening, "at the start"),
                (&total.deposited, "deposited"),
                (&total.paid_out, "paid out"),
                (&total.bank, "should be at the bank, of which"),
                (&total.accounts, "  is in accounts"),
                (&total.waiting, "  waits to be paid out"),
                (&total.exchange, "  is the service's own, from converting currencies"),
            ] {
                writeln!(f, "  {net:>16}  {what}")?;
            }
        }
        Ok(())
    }
}
