//! What a resource costs, and what the money buys.

use std::any::Any;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use crate::Error;
use crate::proto::{Did, Money, PaymentOption, PaymentRequest};
use crate::store::Uses;
use crate::ways::ack::sell::{AckSeller, SELLER};
use crate::ways::selling::{Goods, SellingWay, is_single};

/// What a request costs, and the receipt service whose word you take that it was paid.
///
/// A payment buys one request. With [`uses`](Self::uses) or [`period`](Self::period) it buys a pass
/// for several.
///
/// ```
/// # use ack_tower::Price;
/// # use ack_tower::proto::PaymentOption;
/// let once = Price::new("0.05 USD", "did:web:receipts.example.com")?;
///
/// let usdc = PaymentOption::new("usdc", "4 USDC".parse()?, "0x71C7656EC7ab88b098defB751B7401B5f6d8976F")?
///     .with_network("eip155:8453");
/// let hundred = Price::new("4.00 USD", "did:web:receipts.example.com")?
///     .or(usdc, "did:web:chain.example.com")?
///     .uses(100)?;
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Price(Arc<Details>);

// A price never changes, so a panic cannot leave it half changed.
impl std::panic::UnwindSafe for Price {}
impl std::panic::RefUnwindSafe for Price {}

#[derive(Debug, Clone)]
struct Details {
    /// One for each protocol. None at all means free.
    ways: Vec<Arc<dyn SellingWay>>,
    /// What a protocol may ask, when there is no ACK option to say it.
    amount: Option<Money>,
    ack: AckSeller,
    goods: Goods,
}

impl Price {
    /// `amount`, such as `"0.05 USD"`, paid to the selling agent's DID and shown by a receipt from
    /// `receipt_issuer`. The option's id is the currency in lower case.
    pub fn new(amount: &str, receipt_issuer: impl AsRef<str>) -> Result<Self, Error> {
        Self::from_money(amount.parse()?, receipt_issuer)
    }

    /// Like [`new`](Self::new), for an amount that your program has worked out.
    pub fn from_money(amount: Money, receipt_issuer: impl AsRef<str>) -> Result<Self, Error> {
        let id = amount.currency().to_lowercase();
        Self::from_option(PaymentOption::new(id, amount, SELLER)?, receipt_issuer)
    }

    /// Like [`new`](Self::new), for a way to pay whose id, recipient and network you set yourself.
    pub fn from_option(
        option: PaymentOption,
        receipt_issuer: impl AsRef<str>,
    ) -> Result<Self, Error> {
        Self::free().or(option, receipt_issuer)
    }

    /// No charge. It is for a [pricer](super::AckPayLayer::dynamic) to answer with.
    pub fn free() -> Self {
        Self(Arc::new(Details {
            ways: Vec::new(),
            amount: None,
            ack: AckSeller::default(),
            goods: Goods {
                uses: Uses::Count(NonZeroU32::MIN),
                redeemable: None,
                variant: None,
                description: None,
                covers: None,
                balance: None,
            },
        }))
    }

    /// Adds another way to pay, up to 16. Only `receipt_issuer` can vouch for it. If the option's
    /// receipt service is a URL, that is just where payers go.
    pub fn or(self, option: PaymentOption, receipt_issuer: impl AsRef<str>) -> Result<Self, Error> {
        let issuer: Did = receipt_issuer.as_ref().trim().parse()?;
        let option = match option.receipt_service() {
            None => option.with_receipt_service(issuer.as_str()),
            Some(named) if named.parse().is_ok_and(|named: Did| named != issuer) => {
                return Err(Error::invalid(format!(
                    "the option names {named} in place of {issuer}"
                )));
            }
            Some(_) => option,
        };
        let price = self.with_ack(|ack| ack.options.push((option, issuer)));
        PaymentRequest::new("-", price.0.ack.options.iter().map(|(option, _)| option.clone()))?;
        Ok(price)
    }

    /// Makes one payment buy this many requests for the resource, while it is redeemable.
    pub fn uses(self, count: u32) -> Result<Self, Error> {
        let count = NonZeroU32::new(count).ok_or_else(|| Error::invalid("`uses` must not be 0"))?;
        self.with(|goods| goods.uses = Uses::Count(count)).checked()
    }

    /// Makes one payment buy any number of requests for the resource, for this long from the first.
    pub fn period(self, period: Duration) -> Result<Self, Error> {
        if period.as_secs() == 0 {
            return Err(Error::invalid("a period must last at least a second"));
        }
        self.with(|goods| goods.uses = Uses::Period(period)).checked()
    }

    /// Makes a pass good on every route whose price covers the same `name`, whatever the method,
    /// query or body. Give all of them one price.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use ack_tower::Price;
    /// let day = Price::new("2.00 USD", "did:web:receipts.example.com")?
    ///     .period(Duration::from_secs(86_400))?
    ///     .covers("weather-api");
    /// # Ok::<(), ack_tower::Error>(())
    /// ```
    pub fn covers(self, name: impl Into<String>) -> Self {
        self.with(|goods| goods.covers = Some(name.into()))
    }

    /// How long a receipt can be redeemed after its quote has expired, in place of
    /// [`Limits::redeemable`](crate::Limits::redeemable).
    pub fn redeemable(self, time: Duration) -> Self {
        self.with(|goods| goods.redeemable = Some(time))
    }

    /// Names what is sold, when the method, URL and body do not: a pricer that looks at a header
    /// must say here what it saw. A receipt is good only for the variant that it was quoted.
    pub fn variant(self, name: impl Into<String>) -> Self {
        self.with(|goods| goods.variant = Some(name.into()))
    }

    /// Tells the payer what it pays for.
    pub fn description(self, text: impl Into<String>) -> Self {
        self.with(|goods| goods.description = Some(text.into()))
    }

    /// Asks the payment service to post the receipt to this URL as well.
    pub fn callback(self, url: impl Into<String>) -> Self {
        self.with_ack(|ack| ack.callback = Some(url.into()))
    }

    fn with(mut self, set: impl FnOnce(&mut Goods)) -> Self {
        set(&mut Arc::make_mut(&mut self.0).goods);
        self
    }

    fn with_ack(mut self, set: impl FnOnce(&mut AckSeller)) -> Self {
        set(&mut Arc::make_mut(&mut self.0).ack);
        let ack = self.0.ack.clone();
        if ack.options.is_empty() { self } else { self.replacing(ack) }
    }

    fn replacing(mut self, way: impl SellingWay) -> Self {
        let ways = &mut Arc::make_mut(&mut self.0).ways;
        ways.retain(|other| other.protocol() != way.protocol());
        ways.push(Arc::new(way));
        self
    }

    /// Anybody can read a settled transfer on its chain, so it cannot stand for later requests.
    fn checked(self) -> Result<Self, Error> {
        match self.ways().iter().find(|way| way.settles_on().is_some()) {
            Some(way) if !is_single(self.goods().uses) => Err(Error::invalid(format!(
                "a payment over {} buys one request, so it cannot buy a pass",
                way.protocol()
            ))),
            _ => Ok(self),
        }
    }

    /// Makes the payment a top-up, on these terms.
    pub(crate) fn for_balance(self, terms: serde_json::Value) -> Self {
        self.with(|goods| goods.balance = Some(terms))
    }

    pub(crate) fn is_free(&self) -> bool {
        self.0.ways.is_empty()
    }

    pub(crate) fn goods(&self) -> &Goods {
        &self.0.goods
    }

    pub(super) fn ways(&self) -> &[Arc<dyn SellingWay>] {
        &self.0.ways
    }
}

/// For the other ways to pay.
#[cfg_attr(not(any(feature = "x402", feature = "mpp")), allow(dead_code))]
impl Price {
    /// It is free until it is given a way.
    pub(crate) fn of_amount(amount: Money) -> Self {
        let mut price = Self::free();
        Arc::make_mut(&mut price.0).amount = Some(amount);
        price
    }

    pub(crate) fn amounts(&self) -> impl Iterator<Item = &Money> {
        self.0.ack.options.iter().map(|(option, _)| option.amount()).chain(&self.0.amount)
    }

    pub(crate) fn way<W: SellingWay>(&self) -> Option<&W> {
        self.ways().iter().find_map(|way| (&**way as &dyn Any).downcast_ref())
    }

    /// It takes the place of any way of the same protocol.
    pub(crate) fn with_way(self, way: impl SellingWay) -> Result<Self, Error> {
        self.replacing(way).checked()
    }
}
