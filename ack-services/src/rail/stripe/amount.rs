//! The amounts that Stripe takes.

use ack_axum::proto::Money;

/// For each currency whose unit is beyond doubt: its decimals, and the least charge in that unit.
/// Stripe applies the least charge of the account's own currency, which is about as much. Where it
/// names none, its refusal is the answer.
fn unit(currency: &str) -> Option<(u8, u64)> {
    Some(match currency {
        "CLP" | "KRW" | "VND" => (0, 1),
        "JPY" => (0, 50),
        "CNY" | "ILS" | "TRY" | "ZAR" => (2, 1),
        "GBP" => (2, 30),
        "AUD" | "BRL" | "CAD" | "CHF" | "EUR" | "INR" | "NZD" | "SGD" | "USD" => (2, 50),
        "AED" | "PLN" => (2, 200),
        "DKK" => (2, 250),
        "NOK" | "SEK" => (2, 300),
        "HKD" => (2, 400),
        "MXN" => (2, 1000),
        "CZK" => (2, 1500),
        _ => return None,
    })
}

/// The amount in Stripe's unit.
pub(super) fn minor_units(money: &Money) -> Option<u64> {
    money.rescale(unit(money.currency())?.0)?.subunits().try_into().ok()
}

/// The same, or why a card cannot be charged this amount.
pub(super) fn chargeable(money: &Money) -> Result<u64, String> {
    let unfit = || format!("a card cannot be charged {money} through Stripe");
    let ((decimals, least), amount) =
        unit(money.currency()).zip(minor_units(money)).ok_or_else(unfit)?;
    if amount < least {
        let least = Money::new(least.into(), decimals, money.currency()).map_err(|_| unfit())?;
        return Err(format!("Stripe charges no less than {least}"));
    }
    Ok(amount)
}
