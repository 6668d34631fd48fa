//! Makes a price of an amount and of what the file says around it.

use std::num::NonZeroU32;
use std::time::Duration;

use ack_axum::{Error, Price};

use super::token::Token;
use super::values::Party;

/// The ways in which every price can be paid.
pub(super) struct Market {
    pub(super) receipt_issuer: Option<Party>,
    pub(super) tokens: Vec<Token>,
}

/// All of a route's price but its amount.
pub(super) struct Offer<'a> {
    pub(super) market: &'a Market,
    pub(super) receipt_issuer: Option<&'a Party>,
    pub(super) description: Option<&'a str>,
    pub(super) uses: Option<NonZeroU32>,
    pub(super) period_seconds: Option<NonZeroU32>,
    pub(super) pass: Option<&'a str>,
}

impl Offer<'_> {
    pub(super) fn is_free(amount: &str) -> bool {
        amount.trim().eq_ignore_ascii_case("free")
    }

    pub(super) fn price(&self, amount: &str) -> Result<Price, Error> {
        if Self::is_free(amount) {
            return Ok(Price::free());
        }
        let issuer = self.receipt_issuer.or(self.market.receipt_issuer.as_ref());
        let issuer = issuer.ok_or_else(|| {
            Error::invalid("say whose receipts count, with `receipt_issuer` here or at the top")
        })?;
        let mut price = Price::new(amount, issuer)?;
        if let Some(uses) = self.uses {
            price = price.uses(uses.get())?;
        }
        if let Some(seconds) = self.period_seconds {
            price = price.period(Duration::from_secs(seconds.get().into()))?;
        }
        price = self.pass.into_iter().fold(price, Price::covers);
        price = self.description.into_iter().fold(price, Price::description);
        self.market.tokens.iter().try_fold(price, |price, token| token.add_to(price))
    }

    pub(super) fn describe(&self, amount: &str) -> String {
        match (amount.trim(), self.uses, self.period_seconds) {
            (amount, Some(uses), _) => format!("{amount} for {uses} uses"),
            (amount, _, Some(seconds)) => format!("{amount} for {seconds} s"),
            (amount, ..) => amount.to_owned(),
        }
    }
}
