//! Amounts of money that is already there.

use ack_axum::Error;
use ack_axum::proto::Money;

/// The finest that the ledger counts.
const DECIMALS: u8 = 18;

/// Reads an amount as the command prints it, which is without the decimals of a currency that it
/// does not know. A mistyped currency does no harm here: nobody has any of it.
pub(crate) fn as_printed(text: &str) -> Result<Money, Error> {
    Money::from_input(text).or_else(|error| {
        Money::from_input(&format!("{text} ({DECIMALS} decimals)")).map_err(|_| error)
    })
}
