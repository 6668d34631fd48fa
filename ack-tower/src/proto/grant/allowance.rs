//! The scope and the constraints that make a grant to a payment service an allowance.

use serde_json::Value;

use super::{Constraint, Link, NewGrant};
use crate::proto::error::Error;
use crate::proto::{Did, Money};

const MAX_PAYMENT: &str = "maxPayment";
const MAX_TOTAL: &str = "maxTotal";
const PAYEES: &str = "payees";

impl NewGrant {
    /// Makes it an allowance: the payment service with this DID or URL charges the owner for what
    /// the subject orders, up to `max_total` in all.
    ///
    /// ```
    /// # use ack_tower::{grant::NewGrant, proto::{Did, PublicKey}};
    /// # fn example(agent: Did, key: PublicKey) -> Result<(), ack_tower::Error> {
    /// let allowance = NewGrant::to(&agent, &key)
    ///     .allowance("https://pay.example.com", &"20 USD".parse()?)
    ///     .max_payment(&"1 USD".parse()?)
    ///     .payees([&"did:web:shop.example.com".parse()?]);
    /// # Ok(()) }
    /// ```
    pub fn allowance(self, service: impl AsRef<str>, max_total: &Money) -> Self {
        self.audience(service).scope(Allowance::SCOPE).max_total(max_total)
    }

    /// The most that the subject of an allowance and all its workers spend together.
    pub fn max_total(self, limit: &Money) -> Self {
        self.constraint(MAX_TOTAL, limit.to_string())
    }

    /// The most that one payment under an allowance charges.
    pub fn max_payment(self, limit: &Money) -> Self {
        self.constraint(MAX_PAYMENT, limit.to_string())
    }

    /// The only recipients that an allowance pays.
    pub fn payees<'a>(self, payees: impl IntoIterator<Item = &'a Did>) -> Self {
        self.constraint(PAYEES, payees.into_iter().map(Did::canonical).collect::<Value>())
    }
}

/// One link's limits, for `ack-services` and the command. This is not public API.
#[doc(hidden)]
#[derive(Debug)]
pub struct Allowance {
    pub max_payment: Option<Money>,
    pub max_total: Option<Money>,
    pub payees: Option<Vec<Did>>,
}

impl Allowance {
    pub const SCOPE: &'static str = "pay";

    /// How each limit narrows. The payment service enforces them.
    pub fn constraints() -> [Constraint; 3] {
        let at_most = |child: &Value, parent: &Value| {
            amount(child).zip(amount(parent)).is_some_and(|(child, parent)| child <= parent)
        };
        [
            Constraint::for_handler(MAX_PAYMENT).narrower_if(at_most),
            Constraint::for_handler(MAX_TOTAL).narrower_if(at_most),
            Constraint::for_handler(PAYEES).subset(),
        ]
    }

    /// Whether the link is an allowance.
    pub fn is(link: &Link) -> bool {
        link.scopes().iter().any(|word| word == Self::SCOPE)
    }

    /// An error for a limit that cannot be read, or for two currencies.
    pub fn of(link: &Link) -> Result<Self, Error> {
        let money = |name: &str| {
            let wrong =
                || Error::invalid(format!("`{name}` must be an amount such as \"5.00 USD\""));
            link.constraints().get(name).map(|value| amount(value).ok_or_else(wrong)).transpose()
        };
        let dids = |value: &Value| {
            let did = |item: &Value| item.as_str()?.parse::<Did>().ok();
            (value.as_array().and_then(|items| items.iter().map(did).collect::<Option<Vec<_>>>()))
                .ok_or_else(|| Error::invalid(format!("`{PAYEES}` must be a list of DIDs")))
        };
        let (max_payment, max_total) = (money(MAX_PAYMENT)?, money(MAX_TOTAL)?);
        if let (Some(one), Some(all)) = (&max_payment, &max_total)
            && one.currency() != all.currency()
        {
            return Err(Error::invalid(format!(
                "the limits {one} and {all} are in two currencies"
            )));
        }
        let payees = link.constraints().get(PAYEES).map(dids).transpose()?;
        Ok(Self { max_payment, max_total, payees })
    }
}

/// Money as it is displayed: in any currency, and as fine as it likes.
fn amount(value: &Value) -> Option<Money> {
    let (number, currency) = value.as_str()?.split_once(' ')?;
    let places = number.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    Money::with_decimals(number, places.try_into().ok()?, currency).ok()
}
