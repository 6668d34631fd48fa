//! What a part of a balance is worth in the money that was paid for it.

use ruint::aliases::U256;

use crate::proto::{Amount, Money};

/// The most of `left` that `free` is worth, where `paid` bought `credited`, and what that takes
/// off the balance. Neither rounding gives away money.
pub(super) fn share(
    paid: &Money,
    credited: &Money,
    left: &Money,
    free: &Money,
) -> Option<(Money, Money)> {
    // A service that has returned a part finer than what was paid can return the rest as finely.
    let places = left.rescale(paid.decimals()).map_or(left.decimals(), |_| paid.decimals());
    let decimals = credited.decimals().max(free.decimals()).max(places);
    let number = |money: &Money, decimals| {
        Some(U256::from_be_bytes(money.rescale(decimals)?.subunits().to_be_bytes()))
    };
    let money = |number: U256, decimals, like: &Money| {
        Money::new(Amount::from_be_bytes(number.to_be_bytes()), decimals, like.currency()).ok()
    };
    let (price, credit) = (number(paid, places)?, number(credited, decimals)?);
    let worth = number(free, decimals)?.checked_mul(price)?.checked_div(credit)?;
    let back = Some(worth.min(number(left, places)?)).filter(|back| !back.is_zero())?;
    let taken = back.checked_mul(credit)?.div_ceil(price);
    money(back, places, paid).zip(money(taken, decimals, credited))
}
