//! What a unit costs, and how a caller's balance pays for it.

use crate::proto::balance::{Sum, UnitPrice};
use crate::proto::error::quoted;
use crate::proto::{Money, Tariff};
use crate::ways::selling::is_single;
use crate::{Error, Price};

const MAX_UNITS: usize = 8;
const MAX_NAME_BYTES: usize = 64;

/// The price of metered calls: what each unit costs, how many one call may use, and how much a
/// caller prepays at a time.
///
/// ```
/// # use ack_tower::Rate;
/// let issuer = "did:web:receipts.example.com";
/// let tokens = Rate::per(1_000_000, "token", "0.60 USD")?.at_most(8_000).top_up("1.00 USD", issuer)?;
///
/// let chat = Rate::per(1_000_000, "input", "0.15 USD")?.at_most(100_000)
///     .and(1_000_000, "output", "0.60 USD")?.at_most(8_000)
///     .top_up("1.00 USD", issuer)?;
///
/// let lookup = Rate::per_call("0.001 USD")?.top_up("1.00 USD", issuer)?;
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Rate {
    name: String,
    zero: Money,
    pub(super) units: Vec<Unit>,
    top_up: Option<(Sum, Price)>,
}

#[derive(Debug, Clone)]
pub(super) struct Unit {
    pub(super) price: UnitPrice,
    /// What one costs.
    pub(super) each: Sum,
    /// How many a call has used before its handler reports any.
    pub(super) initial: u64,
    at_most: u64,
    step: u64,
}

impl Rate {
    /// `count` of `unit` cost `price`, such as `"0.60 USD"`. The price can be finer than a cent.
    ///
    /// Nothing is ever rounded, so one unit must cost an amount that 18 decimals can write: 1 USD
    /// for 3,600 seconds is an error, and 0.90 USD is not.
    pub fn per(count: u64, unit: &str, price: &str) -> Result<Self, Error> {
        let zero = Money::zero(fine_money(price)?.currency())?;
        Self { name: "default".into(), zero, units: Vec::new(), top_up: None }
            .and(count, unit, price)
    }

    /// A fixed price for each call, drawn from the balance. The handler has nothing to report.
    pub fn per_call(price: &str) -> Result<Self, Error> {
        Ok(Self::per(1, "call", price)?.at_most(1).with_last(|unit| unit.initial = 1))
    }

    /// Adds another unit that the same call can use, up to 8.
    pub fn and(mut self, count: u64, unit: &str, price: &str) -> Result<Self, Error> {
        let (unit, money) = (checked_name("unit", unit)?, fine_money(price)?);
        self.check_currency(&money)?;
        if self.units.iter().any(|known| known.price.unit == unit) {
            return Err(Error::invalid(format!("the rate has the unit {unit} twice")));
        }
        if self.units.len() == MAX_UNITS {
            return Err(Error::invalid(format!("a rate has at most {MAX_UNITS} units")));
        }
        let sum = Sum::of(&money)?;
        if count == 0 || sum == Sum::ZERO {
            return Err(Error::invalid(format!("the count and price of {unit} must not be 0")));
        }
        let each = sum.exact_part(count).ok_or_else(|| {
            Error::invalid(format!(
                "at {price} for {count}, one {unit} has no exact price in 18 decimals; choose a \
                 price that {count} divides"
            ))
        })?;
        let price = UnitPrice { unit, per: count, price: sum };
        self.units.push(Unit { price, each, initial: 0, at_most: 0, step: u64::MAX });
        Ok(self)
    }

    /// How many of the unit that was named last one call may use. Every unit needs this. What they
    /// cost together is the ceiling: it is reserved before a call, and no call is charged more.
    pub fn at_most(self, count: u64) -> Self {
        self.with_last(|unit| unit.at_most = count)
    }

    /// Reserves only this many of the unit that was named last before a call, and as many again
    /// whenever a stream has used them. So a small balance can start a call with a high ceiling.
    ///
    /// What the balance cannot cover is not sent, but the handler has made it by then. So keep this
    /// for handlers that report as they go.
    pub fn in_steps_of(self, count: u64) -> Self {
        self.with_last(|unit| unit.step = count)
    }

    /// Sets how much a caller prepays at a time. One whose balance is too small is quoted `amount`,
    /// as by [`Price::new`].
    pub fn top_up(self, amount: &str, receipt_issuer: impl AsRef<str>) -> Result<Self, Error> {
        self.top_up_by(Price::new(amount, receipt_issuer)?)
    }

    /// Like [`top_up`](Self::top_up), for a price with several ways to pay. Whichever is taken, the
    /// balance grows by the amount of the first, which must be in the rate's currency.
    pub fn top_up_by(mut self, price: Price) -> Result<Self, Error> {
        let is_one_payment = is_single(price.goods().uses) && !price.is_free();
        let amount = price.amounts().next().filter(|_| is_one_payment).ok_or_else(|| {
            Error::invalid("a top-up is one payment: its price cannot be free, or be a pass")
        })?;
        self.check_currency(amount)?;
        self.top_up = Some((Sum::of(amount)?, price));
        Ok(self)
    }

    /// Draws on the balance of this name. Routes share a caller's balance if their rates have the
    /// same name and currency, and the name is `default` unless you say otherwise.
    pub fn balance(mut self, name: &str) -> Result<Self, Error> {
        self.name = checked_name("balance", name)?;
        Ok(self)
    }

    /// Fails if a part is missing, or the top-up is too small for a call, as the layer would.
    pub fn check(&self) -> Result<(), Error> {
        self.terms().map(drop)
    }

    /// What a quote says of this rate, and the price of a top-up. Fails if a part is missing.
    pub(super) fn terms(&self) -> Result<(Tariff, Price), Error> {
        if let Some(unit) = self.units.iter().find(|unit| unit.at_most == 0 || unit.step == 0) {
            return Err(Error::invalid(format!(
                "say with `at_most` how many of {} a call may use; neither that nor a step can be 0",
                unit.price.unit
            )));
        }
        let cost = |count: fn(&Unit) -> u64| -> Sum {
            self.units.iter().map(|unit| unit.each.saturating_mul(count(unit))).sum()
        };
        let (ceiling, reserve) = (cost(|unit| unit.at_most), cost(|u| u.at_most.min(u.step)));
        let (top_up, price) = (self.top_up.clone())
            .ok_or_else(|| Error::invalid("say with `top_up` how a caller fills its balance"))?;
        if top_up < reserve {
            let (top_up, reserve) = (top_up.as_money(&self.zero), reserve.as_money(&self.zero));
            return Err(Error::invalid(format!(
                "a top-up of {top_up} cannot start a call, which reserves {reserve}; raise it, or \
                 lower `at_most` or `in_steps_of`"
            )));
        }
        let (name, zero) = (self.name.clone(), self.zero.clone());
        let rates = self.units.iter().map(|unit| unit.price.clone()).collect();
        Ok((Tariff { name, zero, top_up, reserve, ceiling, highest_ceiling: None, rates }, price))
    }

    fn with_last(mut self, set: impl FnOnce(&mut Unit)) -> Self {
        self.units.last_mut().map(set);
        self
    }

    fn check_currency(&self, money: &Money) -> Result<(), Error> {
        let (own, other) = (self.zero.currency(), money.currency());
        if own != other {
            return Err(Error::invalid(format!("a rate in {own} cannot have a part in {other}")));
        }
        Ok(())
    }
}

/// Reads an amount that may be finer than its currency.
fn fine_money(text: &str) -> Result<Money, Error> {
    let is_name = |word: &str| word.starts_with(|first: char| first.is_ascii_alphabetic());
    match *text.split_whitespace().take(3).collect::<Vec<_>>() {
        [number, currency] | [currency, number] if is_name(currency) => {
            Money::with_decimals(number, Sum::DECIMALS, currency)
        }
        _ => Err(Error::invalid(format!("{} is not a price such as \"0.60 USD\"", quoted(text)))),
    }
}

/// Names stand in a header and in each line of a statement.
fn checked_name(what: &str, name: &str) -> Result<String, Error> {
    let name = name.trim();
    let is_plain = name.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ');
    if !is_plain || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Err(Error::invalid(format!(
            "the name of a {what} is 1 to {MAX_NAME_BYTES} printable ASCII characters, not {}",
            quoted(name)
        )));
    }
    Ok(name.to_owned())
}
