//! Makes a price of an amount and of what the file says around it.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use ack_axum::proto::{Did, Money};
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
        let mut price = Price::from_money(Money::from_input(amount)?, self.issuer()?)?;
        if let Some(uses) = self.uses {
            price = price.uses(uses.get())?;
        }
        if let Some(seconds) = self.period_seconds {
            price = price.period(Duration::from_secs(seconds.get().into()))?;
        }
        price = self.pass.into_iter().fold(price, Price::covers);
        price = self.description.into_iter().fold(price, Price::description);
        // A transfer on a chain buys one request, so a pass is sold by ACK alone.
        let is_pass = self.uses.or(self.period_seconds).is_some();
        let mut tokens = self.market.tokens.iter().filter(|_| !is_pass);
        tokens.try_fold(price, |price, token| token.add_to(price))
    }

    fn issuer(&self) -> Result<&Party, Error> {
        self.receipt_issuer.or(self.market.receipt_issuer.as_ref()).ok_or_else(|| {
            Error::invalid("say whose receipts count, with `receipt_issuer` here or at the top")
        })
    }

    pub(super) fn describe(&self, amount: &str) -> String {
        match (amount.trim(), self.uses, self.period_seconds) {
            (amount, Some(uses), _) => format!("{amount} for {uses} uses"),
            (amount, _, Some(seconds)) => format!("{amount} for {seconds} s"),
            (amount, ..) => amount.to_owned(),
        }
    }
}

/// The terms of each pass that has a name. It opens every route of that name, so if they differed,
/// the cheapest would be the price of all.
#[derive(Default)]
pub(super) struct Passes(BTreeMap<String, (Money, [Option<NonZeroU32>; 2], Did)>);

impl Passes {
    pub(super) fn add(&mut self, offer: &Offer<'_>, amount: &str) -> Result<(), Error> {
        let Some(name) = offer.pass.filter(|_| !Offer::is_free(amount)) else { return Ok(()) };
        let length = [offer.uses, offer.period_seconds];
        let terms = (Money::from_input(amount)?, length, offer.issuer()?.0.clone());
        if *self.0.entry(name.to_owned()).or_insert_with(|| terms.clone()) != terms {
            return Err(Error::invalid(format!(
                "the pass {name:?} opens all that has its name, so it needs the same price, \
                 length and `receipt_issuer` everywhere"
            )));
        }
        Ok(())
    }
}
