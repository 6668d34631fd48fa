//! Exact sums by currency.

use std::collections::BTreeMap;

use super::{Entry, Kind};
use crate::proto::Money;
use crate::proto::error::Error;

/// Sums of money under headings, each currency by itself.
///
/// The headings of a seller's entries are `sales`, `top_ups` and `refunds` for money that moved,
/// and `credited`, `charged`, `given_back` and `withdrawn` for what happened on balances.
///
/// ```
/// # use ack_tower::books::Totals;
/// let mut totals = Totals::new();
/// totals.add("sales", &"0.05 USD".parse()?)?;
/// totals.add("sales", &"1.00 USD".parse()?)?;
/// assert_eq!(totals.get("sales", "USD"), Some(&"1.05 USD".parse()?));
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Totals(BTreeMap<String, Vec<Total>>);

#[derive(Debug, Clone)]
struct Total {
    heading: &'static str,
    count: u64,
    sum: Money,
}

impl Totals {
    /// No money yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds money under a heading. It fails if the sum does not fit in 256 bits.
    pub fn add(&mut self, heading: &'static str, money: &Money) -> Result<(), Error> {
        let totals = self.0.entry(money.currency().to_owned()).or_default();
        let Some(total) = totals.iter_mut().find(|total| total.heading == heading) else {
            totals.push(Total { heading, count: 1, sum: money.clone() });
            return Ok(());
        };
        let too_large = || Error::invalid(format!("the sum of {} is too large", money.currency()));
        total.sum = total.sum.checked_add(money).ok_or_else(too_large)?;
        total.count += 1;
        Ok(())
    }

    /// Adds an entry under its heading, if it moved money or changed a balance.
    pub fn add_entry(&mut self, entry: &Entry) -> Result<(), Error> {
        let heading = match entry.kind() {
            Kind::Sale => "sales",
            Kind::TopUp => "top_ups",
            Kind::Refund => "refunds",
            Kind::Charge => "charged",
            Kind::GiveBack if entry.balance().is_some() => "given_back",
            Kind::Withdrawal => "withdrawn",
            _ => return Ok(()),
        };
        self.add(heading, entry.amount())?;
        if entry.kind() == Kind::TopUp {
            self.add("credited", entry.credited().unwrap_or(entry.amount()))?;
        }
        Ok(())
    }

    /// The sum under one heading in one currency, if anything was added there.
    pub fn get(&self, heading: &str, currency: &str) -> Option<&Money> {
        let total = self.0.get(currency)?.iter().find(|total| total.heading == heading);
        total.map(|total| &total.sum)
    }

    /// Each heading with its count and its sum, currency by currency.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, u64, &Money)> {
        self.0.values().flatten().map(|total| (total.heading, total.count, &total.sum))
    }
}
