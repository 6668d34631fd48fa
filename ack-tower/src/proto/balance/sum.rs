//! Amounts that are finer than any currency's smallest unit.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::proto::error::{Error, quoted};
use crate::proto::{Amount, Money};

const PLACES: u8 = 18;
const WHOLE: u128 = 10u128.pow(PLACES as u32);

/// An amount in 10^-18 of a currency's whole unit. It is written as a decimal string.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Sum(u128);

impl Sum {
    pub(crate) const ZERO: Self = Self(0);
    pub(crate) const DECIMALS: u8 = PLACES;

    /// `money` without its currency. Nothing is rounded.
    pub(crate) fn of(money: &Money) -> Result<Self, Error> {
        let word = money.rescale(PLACES).map(|fine| fine.subunits().to_be_bytes());
        match word.as_ref().and_then(|word| word.split_last_chunk()) {
            Some((high, low)) if high == [0; 16] => Ok(Self(u128::from_be_bytes(*low))),
            _ => Err(Error::invalid(format!(
                "{money} does not fit a balance, which has 20 digits and {PLACES} decimals"
            ))),
        }
    }

    /// This much of the currency of `like`, with as few decimals as it takes and no fewer than
    /// `like` has.
    pub(crate) fn as_money(self, like: &Money) -> Money {
        let (mut subunits, mut decimals) = (self.0, PLACES);
        while decimals > like.decimals() && subunits.is_multiple_of(10) {
            (subunits, decimals) = (subunits / 10, decimals - 1);
        }
        let mut word = [0; 32];
        word[16..].copy_from_slice(&subunits.to_be_bytes());
        like.with_subunits(Amount::from_be_bytes(word), decimals)
    }

    pub(crate) fn checked_add(self, other: Self) -> Option<Self> {
        self.0.checked_add(other.0).map(Self)
    }

    pub(crate) fn saturating_add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    pub(crate) fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    pub(crate) fn saturating_mul(self, count: u64) -> Self {
        Self(self.0.saturating_mul(count.into()))
    }

    /// How many whole times `each` fits.
    pub(crate) fn count_of(self, each: Self) -> u64 {
        self.0.checked_div(each.0).and_then(|count| count.try_into().ok()).unwrap_or(u64::MAX)
    }

    /// One of `parts` equal parts, unless that would lose a fraction.
    pub(crate) fn exact_part(self, parts: u64) -> Option<Self> {
        let part = self.0.checked_div(parts.into())?;
        self.0.is_multiple_of(parts.into()).then_some(Self(part))
    }
}

impl std::iter::Sum for Sum {
    fn sum<I: Iterator<Item = Self>>(sums: I) -> Self {
        sums.fold(Self::ZERO, Self::saturating_add)
    }
}

impl fmt::Display for Sum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (whole, mut fraction) = (self.0 / WHOLE, (self.0 % WHOLE) as u64);
        if fraction == 0 {
            return write!(f, "{whole}");
        }
        let mut places = usize::from(PLACES);
        while fraction.is_multiple_of(10) {
            (fraction, places) = (fraction / 10, places - 1);
        }
        write!(f, "{whole}.{fraction:0places$}")
    }
}

/// Reads what needs no 256 bits and no explanation, as a balance's record has dozens of them.
fn read_usual(text: &str) -> Option<Sum> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let number = |digits: &str| digits.parse::<u64>().ok().filter(|_| !digits.starts_with('+'));
    let scale = 10u128.pow(u32::from(PLACES).checked_sub(fraction.len().try_into().ok()?)?);
    Some(Sum(u128::from(number(whole)?) * WHOLE + u128::from(number(fraction)?) * scale))
}

impl FromStr for Sum {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if let Some(sum) = read_usual(text) {
            return Ok(sum);
        }
        Self::of(&Money::with_decimals(text, PLACES, "-")?)
            .map_err(|_| Error::invalid(format!("the amount {} is too large", quoted(text))))
    }
}

impl Serialize for Sum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Sum {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// A currency's code in JSON, for a field that holds nothing of that currency.
pub(super) mod currency {
    use super::{Deserialize, Deserializer, Money, Serializer};

    pub(crate) fn serialize<S: Serializer>(zero: &Money, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(zero.currency())
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Money, D::Error> {
        Money::zero(&String::deserialize(from)?).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_is_read_as_money_is() {
        let (finest, most) = ("0.000000000000000001", "18446744073709551615.999999999999999999");
        let odd = ["", ".", "1.", ".5", "+1", "1.+5", "-1", "1.2.3", " 1", "18446744073709551616"];
        let fine = [finest, most, "0.0000000000000000001", "0.1000000000000000000", "007.50", "0"];
        for text in odd.into_iter().chain(fine) {
            let as_money = Money::with_decimals(text, PLACES, "-").and_then(|it| Sum::of(&it));
            assert_eq!(text.parse::<Sum>().ok(), as_money.ok(), "{text}");
        }
    }

    #[test]
    fn a_sum_is_written_with_the_decimals_that_it_needs() {
        let most = "340282366920938463463.374607431768211455";
        for text in ["0", "10", "0.000000000000000001", "0.00015", "100.1", "1.05", most] {
            assert_eq!(text.parse::<Sum>().unwrap().to_string(), text);
        }
    }
}
