//! How much an agent may spend.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::Error;
use crate::proto::{Amount, Money};
use crate::ways::order::Order;

/// Sums are kept at this many decimals, whatever a quote uses.
const DECIMALS: u8 = 18;

/// How much an agent may spend. Only currencies that have a limit for a period are ever paid.
///
/// Periods slide, so there is no midnight at which the limit doubles. What has been spent is kept
/// in the agent's store, and is shared by all of the agent's budgets with that currency and period.
///
/// ```
/// # use std::time::Duration;
/// # use ack_tower::client::{Budget, Order};
/// async fn ask_owner(order: Order) -> bool {
///     order.seller() == "did:web:shop.example"
/// }
///
/// let budget = Budget::per_day("5.00 USD")?
///     .and(Budget::per_period("20 USDC", Duration::from_secs(7 * 86_400))?)
///     .per_payment("2.00 USD")?
///     .per_payee("3.00 USD", Duration::from_secs(86_400))?
///     .ask_above("1.00 USD", ask_owner)?;
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Budget {
    pub(super) rules: Vec<Rule>,
}

#[derive(Debug, Clone)]
pub(super) struct Rule {
    pub(super) limit: Money,
    /// The limit in [`units`].
    pub(super) units: Amount,
    pub(super) scope: Scope,
}

#[derive(Debug, Clone)]
pub(super) enum Scope {
    Payment,
    Period { seconds: u64, per_payee: bool },
    Ask(Owner),
}

#[derive(Clone)]
pub(super) struct Owner(pub(super) Arc<dyn Fn(Order) -> BoxFuture<'static, bool> + Send + Sync>);

impl fmt::Debug for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Owner(..)")
    }
}

/// `None` for an amount that is too fine or too large to be counted.
pub(super) fn units(money: &Money) -> Option<Amount> {
    Some(money.rescale(DECIMALS)?.subunits())
}

impl Budget {
    /// At most `amount`, such as `"5.00 USD"`, in any 24 hours.
    pub fn per_day(amount: &str) -> Result<Self, Error> {
        Self::per_period(amount, Duration::from_secs(86_400))
    }

    /// At most `amount` in any stretch of this length.
    pub fn per_period(amount: &str, period: Duration) -> Result<Self, Error> {
        Self::from_money(amount.parse()?, period)
    }

    /// Like [`per_period`](Self::per_period), for a [`Money`] value, which can be in any currency.
    pub fn from_money(amount: Money, period: Duration) -> Result<Self, Error> {
        Ok(Self { rules: vec![Rule::new(amount, Scope::period(period, false)?)?] })
    }

    /// Adds the limits of another budget: another currency, or another period.
    pub fn and(mut self, other: Self) -> Self {
        self.rules.extend(other.rules);
        self
    }

    /// At most `amount` in one payment.
    pub fn per_payment(self, amount: &str) -> Result<Self, Error> {
        self.narrow(amount, Scope::Payment)
    }

    /// At most `amount` to one seller in any stretch of this length. All did:web and did:jwks of
    /// one host and port are one seller.
    pub fn per_payee(self, amount: &str, period: Duration) -> Result<Self, Error> {
        self.narrow(amount, Scope::period(period, true)?)
    }

    /// Pays more than `amount` at once only if `owner` says yes. The other limits hold even then.
    pub fn ask_above<F>(
        self,
        amount: &str,
        owner: impl Fn(Order) -> F + Send + Sync + 'static,
    ) -> Result<Self, Error>
    where
        F: Future<Output = bool> + Send + 'static,
    {
        self.narrow(amount, Scope::Ask(Owner(Arc::new(move |order| Box::pin(owner(order))))))
    }

    /// Adds a rule in a currency that the budget has, so that a slip cannot leave it without effect.
    fn narrow(mut self, amount: &str, scope: Scope) -> Result<Self, Error> {
        let (number, currency) = amount.trim().split_once(char::is_whitespace).unwrap_or_default();
        let limit = match self.rules_for(currency.trim()).next() {
            Some(rule) => {
                Money::at_least_decimals(number, rule.limit.decimals(), rule.limit.currency())?
            }
            None => amount.parse()?,
        };
        if self.rules_for(limit.currency()).next().is_none() {
            return Err(Error::invalid(format!("the budget has no {}", limit.currency())));
        }
        self.rules.push(Rule::new(limit, scope)?);
        Ok(self)
    }

    pub(super) fn rules_for<'a>(&'a self, currency: &'a str) -> impl Iterator<Item = &'a Rule> {
        self.rules.iter().filter(|rule| rule.limit.currency().eq_ignore_ascii_case(currency))
    }
}

impl Rule {
    fn new(limit: Money, scope: Scope) -> Result<Self, Error> {
        let wrong =
            || Error::invalid(format!("a budget counts to {DECIMALS} decimals, not {limit}"));
        Ok(Self { units: units(&limit).ok_or_else(wrong)?, limit, scope })
    }

    /// So many [`units`] of its currency, with the limit's decimals if they are enough.
    pub(super) fn money(&self, units: Amount) -> Result<Money, Error> {
        let fine = Money::new(units, DECIMALS, self.limit.currency())?;
        let short = (self.limit.decimals()..DECIMALS).find_map(|decimals| fine.rescale(decimals));
        Ok(short.unwrap_or(fine))
    }
}

impl Scope {
    fn period(period: Duration, per_payee: bool) -> Result<Self, Error> {
        match period.as_secs() {
            0 => Err(Error::invalid("a budget's period must last at least a second")),
            seconds => Ok(Self::Period { seconds, per_payee }),
        }
    }
}
