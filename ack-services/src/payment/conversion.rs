//! Charging the payer in another currency than the recipient gets.

use std::fmt;
use std::str::FromStr;

use ack_axum::proto::{Amount, Money};
use async_trait::async_trait;
use ruint::aliases::{U256, U1024};
use serde::{Deserialize, Deserializer, Serialize};

use crate::Error;
use crate::money::usual_decimals;

/// What a payer is charged for an amount in another currency. It holds in that direction only.
///
/// `"1 USD = 0.9234 EUR"` and `"100 USD = 92.34 EUR"` are the same rate.
///
/// ```
/// # use ack_services::payment::{Rate, Rounding};
/// let rate: Rate = "100 USD = 92.34 EUR".parse()?;
/// let price = "0.05 USD".parse()?;
/// assert_eq!(rate.convert(&price, Rounding::Up), Some("0.05 EUR".parse()?));
/// assert_eq!(rate.convert(&price, Rounding::Down), Some("0.04 EUR".parse()?));
/// # Ok::<(), ack_axum::BoxError>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rate {
    amount: Money,
    costs: Money,
}

/// Where a charge goes that falls between two of its currency's smallest units.
///
/// A request that the payer wrote is always rounded up. Still, `Down` can cost the service one unit
/// on each payment and `HalfEven` half of one, and two DIDs that work together can collect that.
///
/// [`Rate`] has an example.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Rounding {
    /// The payer bears the difference.
    #[default]
    Up,
    /// The service bears it. A payment whose charge would be nothing is refused.
    Down,
    /// To the nearer unit, and to the even one from halfway.
    HalfEven,
}

impl Rate {
    /// `amount` costs the payer `costs`. Charges are rounded to the decimals of `costs`.
    pub fn new(amount: Money, costs: Money) -> Result<Self, Error> {
        let has_zero = [&amount, &costs].iter().any(|side| side.subunits() == Amount::ZERO);
        if has_zero || amount.currency() == costs.currency() {
            return Err(Error::invalid(
                "a rate needs two currencies, and more than nothing of each",
            ));
        }
        Ok(Self { amount, costs })
    }

    /// The charge for `amount`. `None` for another currency, or a charge of zero or past 256 bits.
    pub fn convert(&self, amount: &Money, rounding: Rounding) -> Option<Money> {
        // Three factors of at most 256 bits each cannot overflow.
        let wide = |money: &Money| U1024::from(U256::from_be_bytes(money.subunits().to_be_bytes()));
        let unit = |money: &Money| U1024::from(10).pow(U1024::from(money.decimals()));
        let divisor = wide(&self.amount) * unit(amount);
        let (floor, rest) =
            (wide(amount) * unit(&self.amount) * wide(&self.costs)).div_rem(divisor);
        let goes_up = match rounding {
            Rounding::Up => !rest.is_zero(),
            Rounding::Down => false,
            Rounding::HalfEven => rest + rest + U1024::from(u8::from(floor.bit(0))) > divisor,
        };
        let charge =
            U256::checked_from_limbs_slice((floor + U1024::from(u8::from(goes_up))).as_limbs())?;
        let applies = amount.currency() == self.amount.currency() && !charge.is_zero();
        let subunits = applies.then(|| Amount::from_be_bytes(charge.to_be_bytes()))?;
        Money::new(subunits, self.costs.decimals(), self.costs.currency()).ok()
    }

    pub(super) fn charges_in(&self, currency: &str) -> bool {
        self.costs.currency() == currency
    }
}

impl FromStr for Rate {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (amount, costs) = text.split_once('=').ok_or_else(|| {
            Error::invalid(format!("{text:?} is not a rate such as \"100 USD = 92.34 EUR\""))
        })?;
        let (amount, costs) = (Money::from_input(amount)?, Money::from_input(costs)?);
        // Charges are rounded to the decimals of `costs`, so 1 for 1.0831 becomes 100 for 108.31.
        let usual = usual_decimals(costs.currency()).unwrap_or(costs.decimals());
        let shift = costs.decimals().saturating_sub(usual);
        let scale = |money: &Money| {
            let finer = money.rescale(money.decimals().saturating_add(shift));
            let finer = finer.ok_or_else(|| Error::invalid(format!("{money} is too large")))?;
            Ok::<_, Error>(Money::new(finer.subunits(), money.decimals(), money.currency())?)
        };
        let costs = Money::new(costs.subunits(), costs.decimals() - shift, costs.currency())?;
        Self::new(scale(&amount)?, costs)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {}", self.amount, self.costs)
    }
}

impl<'de> Deserialize<'de> for Rate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// Where rates come from. A list of them is the simplest source.
///
/// ```
/// # use ack_services::payment::{Builder, Rate, Rounding};
/// # fn example(service: Builder) -> Result<Builder, ack_axum::BoxError> {
/// let fixed: Vec<Rate> = vec!["100 USD = 92.34 EUR".parse()?];
/// let service = service.rates(fixed, Rounding::Up);
/// # Ok(service) }
/// ```
#[async_trait]
pub trait Rates: Send + Sync + 'static {
    /// Today's rate for paying in `currency` and charging in `charged`, if there is one.
    async fn rate(&self, currency: &str, charged: &str) -> Result<Option<Rate>, Error>;
}

#[async_trait]
impl Rates for Vec<Rate> {
    async fn rate(&self, currency: &str, charged: &str) -> Result<Option<Rate>, Error> {
        let fits = |rate: &&Rate| rate.amount.currency() == currency && rate.charges_in(charged);
        Ok(self.iter().find(fits).cloned())
    }
}

/// The rate that a payment was quoted, as it was shown. It holds however long the payment waits.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Conversion {
    pub(crate) rate: String,
    pub(crate) rounding: Rounding,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rounding_goes_its_own_way() {
        let rate: Rate = "1 USD = 10 JPY".parse().unwrap();
        let roundings = [Rounding::Up, Rounding::Down, Rounding::HalfEven];
        for (dollars, yen) in [
            ("0.20", [2, 2, 2]),
            ("0.24", [3, 2, 2]),
            ("0.25", [3, 2, 2]),
            ("0.26", [3, 2, 3]),
            ("0.35", [4, 3, 4]),
        ] {
            for decimals in [2, 18] {
                let amount = Money::with_decimals(dollars, decimals, "USD").unwrap();
                let charges = roundings.map(|way| rate.convert(&amount, way).unwrap().subunits());
                assert_eq!(charges, yen.map(Amount::from), "{amount}");
            }
        }
    }

    #[test]
    fn a_banks_rate_charges_whole_cents() {
        let rate: Rate = "1 EUR = 1.0831 USD".parse().unwrap();
        assert_eq!(rate, "100 EUR = 108.31 USD".parse().unwrap());
        let charge = rate.convert(&"10 EUR".parse().unwrap(), Rounding::Up).unwrap();
        assert_eq!(charge.to_string(), "10.84 USD");
    }

    #[test]
    fn nothing_is_free_and_nothing_wraps() {
        let rate: Rate = "1 USD = 10 JPY".parse().unwrap();
        let most = Money::new(Amount::from_be_bytes([0xff; 32]), 0, "USD").unwrap();
        for amount in ["0.01 USD".parse().unwrap(), "1 EUR".parse().unwrap(), most] {
            assert_eq!(rate.convert(&amount, Rounding::Down), None);
        }
        for text in
            ["0 USD = 1 EUR", "1 USD = 0 EUR", "1 USD = 2 USD", "0.92", "1.000 EUR = 1083.10 USD"]
        {
            text.parse::<Rate>().unwrap_err();
        }
    }
}
