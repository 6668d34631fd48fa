//! Money as programs and people write it.

use std::fmt;
use std::str::FromStr;

use super::currency::usual_decimals;
use super::error::{Error, quoted};
use super::money::Money;

/// The finest amount that budgets and the ledger count.
const FINEST: u8 = 18;

impl Money {
    /// Reads an amount that a person typed, in a command or a settings file.
    ///
    /// Unlike [`parse`](str::parse), it takes amounts finer than the currency's usual decimals, and
    /// any currency whose decimals are given. It refuses `1.000 EUR`, which is one euro to some
    /// and a thousand to others.
    ///
    /// ```
    /// # use ack_tower::proto::Money;
    /// assert_eq!(Money::from_input("0.0005 USD")?.decimals(), 4);
    /// assert_eq!(Money::from_input("2 WETH (18 decimals)")?.decimals(), 18);
    /// assert!(Money::from_input("1.000 EUR").is_err());
    /// # Ok::<(), ack_tower::Error>(())
    /// ```
    pub fn from_input(text: &str) -> Result<Self, Error> {
        let (amount, stated) = match text.split_once('(') {
            Some((amount, note)) => (amount, Some(stated_decimals(note)?)),
            None => (text, None),
        };
        let (number, currency) = words(amount)?;
        let Some(decimals) = stated.or(usual_decimals(currency)) else {
            return Err(unknown(currency, "add them, as in \"2 WETH (18 decimals)\""));
        };
        let money = Self::at_least_decimals(number, decimals, currency)?;
        if looks_like_thousands(number, currency) {
            let (thousands, currency) = (number.replace('.', ""), money.currency());
            return Err(Error::invalid(format!(
                "the point in \"{number} {currency}\" can be read in two ways; write \
                 \"{thousands} {currency}\" or \"{number}0 {currency}\""
            )));
        }
        Ok(money)
    }

    /// Reads a number at `decimals`, or at as many more as it needs.
    pub(crate) fn at_least_decimals(
        number: &str,
        decimals: u8,
        currency: &str,
    ) -> Result<Self, Error> {
        let fraction = number.split_once('.').unwrap_or_default().1.trim_end_matches('0');
        let needed = u8::try_from(fraction.len()).map_or(FINEST, |needed| needed.min(FINEST));
        Self::with_decimals(number, decimals.max(needed), currency)
    }
}

/// The number and the currency, which come in either order.
fn words(text: &str) -> Result<(&str, &str), Error> {
    match *text.split_whitespace().take(3).collect::<Vec<_>>() {
        [first, second] if usual_decimals(first).is_some() => Ok((second, first)),
        [number, currency] => Ok((number, currency)),
        _ => Err(Error::invalid(format!("{} is not an amount such as \"0.05 USD\"", quoted(text)))),
    }
}

fn stated_decimals(note: &str) -> Result<u8, Error> {
    let count = note.trim_start().split(|c: char| !c.is_ascii_digit()).next();
    let count = count.filter(|_| note.trim_end().ends_with(')')).and_then(|n| n.parse().ok());
    count.ok_or_else(|| Error::invalid("decimals are given as in \"2 WETH (18 decimals)\""))
}

fn unknown(currency: &str, remedy: &str) -> Error {
    Error::invalid(format!("the decimals of {} are not known; {remedy}", quoted(currency)))
}

/// Whether a point could be parting thousands: in `1.000 EUR`, but not in `0.001 EUR` or `1.000 KWD`.
fn looks_like_thousands(number: &str, currency: &str) -> bool {
    let (whole, fraction) = number.split_once('.').unwrap_or_default();
    fraction.len() == 3
        && (1..=3).contains(&whole.len())
        && !whole.starts_with('0')
        && usual_decimals(currency).is_some_and(|usual| usual < 3)
}

impl FromStr for Money {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (number, currency) = words(text)?;
        let decimals = usual_decimals(currency);
        let decimals = decimals.ok_or_else(|| unknown(currency, "use Money::with_decimals"))?;
        Self::with_decimals(number, decimals, currency)
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = usize::from(self.decimals());
        let digits = format!("{:0>width$}", self.subunits().to_string(), width = places + 1);
        let (whole, fraction) = digits.split_at(digits.len() - places);
        let point = if places == 0 { "" } else { "." };
        let number = format!("{whole}{point}{fraction}");
        let zero = if looks_like_thousands(&number, self.currency()) { "0" } else { "" };
        f.pad(&format!("{number}{zero} {}", self.currency()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typed_amounts_keep_their_value() {
        for (typed, printed) in [
            ("20 thb", "20.00 THB"),
            ("XOF 500", "500 XOF"),
            ("0.001 USD", "0.001 USD"),
            ("1.0000 EUR", "1.00 EUR"),
            ("1.2340 EUR", "1.2340 EUR"),
            ("1000.500 EUR", "1000.50 EUR"),
            ("1.000 KWD", "1.000 KWD"),
            ("1.5 JPY", "1.5 JPY"),
            ("2.5 credits (1 decimal)", "2.5 CREDITS"),
        ] {
            let money = Money::from_input(typed).unwrap();
            assert_eq!(money.to_string(), printed);
        }
    }

    #[test]
    fn what_is_unclear_is_refused_with_a_way_that_works() {
        for (typed, advice) in [
            ("1.000 EUR", r#"write "1000 EUR" or "1.0000 EUR""#),
            ("JPY 250.500", r#"write "250500 JPY" or "250.5000 JPY""#),
            ("1,000 EUR", "at most one point"),
            ("5 USDD", "(18 decimals)"),
            ("5 WETH (many)", "(18 decimals)"),
            ("0.0000000000000000001 USD", "finer than the 18 decimals"),
        ] {
            let error = Money::from_input(typed).unwrap_err().to_string();
            assert!(error.contains(advice) && !error.contains("::"), "{typed}: {error}");
        }
    }

    #[test]
    fn what_is_printed_can_be_typed() {
        for (subunits, decimals) in [(1000, 3), (999_999, 3), (1, 3), (1_000_000, 3), (1234, 2)] {
            let money = Money::new(subunits.into(), decimals, "EUR").unwrap();
            assert_eq!(Money::from_input(&money.to_string()).unwrap(), money);
        }
    }
}
