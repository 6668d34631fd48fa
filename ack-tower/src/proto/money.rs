//! Exact amounts of money.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use ruint::aliases::U256;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::currency::usual_decimals;
use super::error::{Error, quoted};

/// 10^77 is the last power of ten that fits in 256 bits.
const MAX_DECIMALS: u8 = 77;

/// A whole number of a currency's smallest unit, of up to 256 bits.
///
/// It is written to JSON as a string, which no reader rounds, and read from a string or a number.
///
/// ```
/// # use ack_tower::proto::{Amount, Money};
/// assert_eq!("0.05 USD".parse::<Money>()?.subunits(), Amount::from(5));
/// # Ok::<(), ack_tower::BoxError>(())
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Amount(U256);

impl Amount {
    /// Nothing.
    pub const ZERO: Self = Self(U256::ZERO);

    /// The sum, unless it overflows.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        self.0.checked_add(other.0).map(Self)
    }

    /// The difference, unless it is negative.
    pub fn checked_sub(self, other: Self) -> Option<Self> {
        self.0.checked_sub(other.0).map(Self)
    }

    /// Reads a big-endian word, as an EVM chain writes it.
    pub fn from_be_bytes(bytes: [u8; 32]) -> Self {
        Self(U256::from_be_bytes(bytes))
    }

    /// The amount as a big-endian word.
    pub fn to_be_bytes(self) -> [u8; 32] {
        self.0.to_be_bytes()
    }

    pub(crate) fn from_json(value: &Value) -> Result<Self, Error> {
        // Past this, a double no longer holds every integer.
        const EXACT: f64 = 9_007_199_254_740_992.0;
        match (value, value.as_u64(), value.as_f64()) {
            (Value::String(text), ..) => text.parse(),
            (_, Some(whole), _) => Ok(whole.into()),
            (_, _, Some(x)) if x.fract() == 0.0 && (0.0..EXACT).contains(&x) => {
                Ok((x as u64).into())
            }
            _ => Err(Error::invalid(
                "an amount is a whole number of subunits; write a large one as a string",
            )),
        }
    }
}

impl From<u64> for Amount {
    fn from(subunits: u64) -> Self {
        Self(U256::from(subunits))
    }
}

impl TryFrom<Amount> for u64 {
    type Error = Error;

    fn try_from(amount: Amount) -> Result<Self, Error> {
        amount.0.try_into().map_err(|_| Error::invalid(format!("{amount} does not fit in 64 bits")))
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

impl FromStr for Amount {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let wrong = |why| Error::invalid(format!("the amount {} {why}", quoted(text)));
        if !is_digits(text) {
            return Err(wrong("is not a whole number of subunits"));
        }
        U256::from_str_radix(text, 10).map(Self).map_err(|_| wrong("does not fit in 256 bits"))
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(&Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

/// An amount in a currency.
///
/// Values compare exactly, whatever their decimals, and never across currencies.
///
/// ```
/// # use ack_tower::proto::Money;
/// let price: Money = "0.05 USD".parse()?;
/// assert_eq!((price.subunits(), price.decimals()), (5.into(), 2));
/// assert_eq!(price, Money::new(50_000.into(), 6, "USD")?);
/// assert_eq!(price.partial_cmp(&"0.05 EUR".parse()?), None);
/// assert!("0.001 USD".parse::<Money>().is_err());
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Money {
    subunits: Amount,
    decimals: u8,
    currency: Box<str>,
}

impl Money {
    /// `subunits` of a currency whose whole unit has `decimals` places. A short code such as `usd`
    /// is put in upper case; a longer name, such as a CAIP-19 asset, is kept.
    pub fn new(subunits: Amount, decimals: u8, currency: &str) -> Result<Self, Error> {
        if decimals > MAX_DECIMALS {
            return Err(Error::invalid(format!("decimals must be 0 to {MAX_DECIMALS}")));
        }
        if !(1..=200).contains(&currency.len()) || !currency.bytes().all(|b| b.is_ascii_graphic()) {
            return Err(Error::invalid(format!("{} is not a currency", quoted(currency))));
        }
        let is_code = currency.len() <= 12;
        let currency = if is_code { currency.to_ascii_uppercase() } else { currency.to_owned() };
        Ok(Self { subunits, decimals, currency: currency.into() })
    }

    /// Reads a number such as `0.05`, for a currency that [`parse`](str::parse) does not know or
    /// at other decimals than its usual ones. Nothing is rounded.
    pub fn with_decimals(number: &str, decimals: u8, currency: &str) -> Result<Self, Error> {
        let wrong = |why: String| Error::invalid(format!("the amount {} {why}", quoted(number)));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
        if !(is_digits(whole) || whole.is_empty()) || !is_digits(fraction) || number.is_empty() {
            return Err(wrong("must be digits with at most one point, such as 1200.50".into()));
        }
        let (fraction, places) = (fraction.trim_end_matches('0'), usize::from(decimals));
        if fraction.len() > places {
            return Err(wrong(format!("is finer than the {decimals} decimals of its currency")));
        }
        Self::new(format!("0{whole}{fraction:0<places$}").parse()?, decimals, currency)
    }

    /// Nothing of a currency, at its usual decimals if those are known.
    pub(crate) fn zero(currency: &str) -> Result<Self, Error> {
        Self::new(Amount::ZERO, usual_decimals(currency).unwrap_or(0), currency)
    }

    /// Another amount of the same currency.
    pub(crate) fn with_subunits(&self, subunits: Amount, decimals: u8) -> Self {
        Self { subunits, decimals: decimals.min(MAX_DECIMALS), currency: self.currency.clone() }
    }

    /// The amount in the smallest unit.
    pub fn subunits(&self) -> Amount {
        self.subunits
    }

    /// How many places the smallest unit lies behind the point.
    pub fn decimals(&self) -> u8 {
        self.decimals
    }

    /// The currency's code.
    pub fn currency(&self) -> &str {
        &self.currency
    }

    /// The same value at other decimals, unless that would round or overflow.
    pub fn rescale(&self, decimals: u8) -> Option<Self> {
        let factor = U256::from(10).checked_pow(U256::from(decimals.abs_diff(self.decimals)))?;
        let subunits = if decimals >= self.decimals {
            self.subunits.0.checked_mul(factor)?
        } else {
            let (quotient, remainder) = self.subunits.0.div_rem(factor);
            remainder.is_zero().then_some(quotient)?
        };
        Self::new(Amount(subunits), decimals, &self.currency).ok()
    }

    /// The sum, unless the currencies differ or it overflows.
    pub fn checked_add(&self, other: &Self) -> Option<Self> {
        self.combine(other, Amount::checked_add)
    }

    /// The difference, unless the currencies differ or it is negative.
    pub fn checked_sub(&self, other: &Self) -> Option<Self> {
        self.combine(other, Amount::checked_sub)
    }

    fn combine(&self, other: &Self, by: fn(Amount, Amount) -> Option<Amount>) -> Option<Self> {
        let decimals = self.decimals.max(other.decimals);
        let (left, right) = (self.rescale(decimals)?, other.rescale(decimals)?);
        let subunits = by(left.subunits, right.subunits)?;
        (left.currency == right.currency).then_some(Self { subunits, ..left })
    }
}

impl PartialEq for Money {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl Eq for Money {}

impl PartialOrd for Money {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let decimals = self.decimals.max(other.decimals);
        // Only one side is scaled up, and if it overflows it is the greater.
        let rank = |money: &Self| money.rescale(decimals).map(|money| money.subunits).ok_or(());
        (self.currency == other.currency).then(|| rank(self).cmp(&rank(other)))
    }
}
