//! What a resource costs, and what the money buys.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use crate::Error;
use crate::proto::{Did, Money, PaymentOption, PaymentRequest};
use crate::store::Uses;

/// Stands for the selling agent, which a price does not know.
const SELLER: &str = "did:ack:seller";

/// What a resource costs, whose receipts count, and what the money buys: one use, unless you say
/// otherwise.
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
pub struct Price(pub(super) Arc<Details>);

#[derive(Debug, Clone)]
pub(super) struct Details {
    /// Each option with its receipt issuer. None at all means free.
    options: Vec<(PaymentOption, Did)>,
    pub(super) uses: Uses,
    pub(super) redeemable: Option<Duration>,
    pub(super) variant: Option<String>,
    description: Option<String>,
    callback: Option<String>,
}

impl Price {
    /// `amount`, such as `"0.05 USD"`, paid to the selling agent's DID and shown by a receipt from
    /// `receipt_issuer`. The option's id is the currency in lower case.
    pub fn new(amount: &str, receipt_issuer: impl AsRef<str>) -> Result<Self, Error> {
        Self::from_money(amount.parse()?, receipt_issuer)
    }

    /// The same for an amount that has been worked out.
    pub fn from_money(amount: Money, receipt_issuer: impl AsRef<str>) -> Result<Self, Error> {
        let id = amount.currency().to_lowercase();
        Self::from_option(PaymentOption::new(id, amount, SELLER)?, receipt_issuer)
    }

    /// One way to pay, spelled out.
    pub fn from_option(
        option: PaymentOption,
        receipt_issuer: impl AsRef<str>,
    ) -> Result<Self, Error> {
        Self::free().or(option, receipt_issuer)
    }

    /// No charge. It is for a [pricer](super::AckPayLayer::dynamic) to answer with.
    pub fn free() -> Self {
        Self(Arc::new(Details {
            options: Vec::new(),
            uses: Uses::Count(NonZeroU32::MIN),
            redeemable: None,
            variant: None,
            description: None,
            callback: None,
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
        let price = self.with(|details| details.options.push((option, issuer)));
        PaymentRequest::new("-", price.0.options.iter().map(|(option, _)| option.clone()))?;
        Ok(price)
    }

    /// Makes one payment buy this many requests for the resource, while it is redeemable.
    pub fn uses(self, count: u32) -> Result<Self, Error> {
        let count = NonZeroU32::new(count).ok_or_else(|| Error::invalid("`uses` must not be 0"))?;
        Ok(self.with(|details| details.uses = Uses::Count(count)))
    }

    /// Makes one payment buy any number of requests for the resource, for this long from the first.
    pub fn period(self, period: Duration) -> Result<Self, Error> {
        if period.as_secs() == 0 {
            return Err(Error::invalid("a period must last at least a second"));
        }
        Ok(self.with(|details| details.uses = Uses::Period(period)))
    }

    /// How long a receipt can be redeemed after its quote has expired, in place of
    /// [`Limits::redeemable`](crate::Limits::redeemable).
    pub fn redeemable(self, time: Duration) -> Self {
        self.with(|details| details.redeemable = Some(time))
    }

    /// Names what is sold, when the method, URL and body do not: a pricer that looks at a header
    /// must say here what it saw. A receipt is good only for the variant that it was quoted.
    pub fn variant(self, name: impl Into<String>) -> Self {
        self.with(|details| details.variant = Some(name.into()))
    }

    /// Tells the payer what it pays for.
    pub fn description(self, text: impl Into<String>) -> Self {
        self.with(|details| details.description = Some(text.into()))
    }

    /// Asks the payment service to post the receipt to this URL as well.
    pub fn callback(self, url: impl Into<String>) -> Self {
        self.with(|details| details.callback = Some(url.into()))
    }

    fn with(mut self, set: impl FnOnce(&mut Details)) -> Self {
        set(Arc::make_mut(&mut self.0));
        self
    }
}

impl Details {
    pub(super) fn is_free(&self) -> bool {
        self.options.is_empty()
    }

    /// Each option's id and receipt issuer.
    pub(super) fn issuers(&self) -> impl Iterator<Item = (&str, &Did)> {
        self.options.iter().map(|(option, issuer)| (option.id(), issuer))
    }

    pub(super) fn request(&self, id: String, seller: &Did) -> Result<PaymentRequest, Error> {
        let options = self.options.iter().map(|(option, _)| match option.recipient() {
            SELLER => option.clone().with_recipient(seller.as_str()),
            _ => option.clone(),
        });
        let mut request = PaymentRequest::new(id, options)?;
        if let Some(description) = &self.description {
            request = request.with_description(description);
        }
        if let Some(url) = &self.callback {
            request = request.with_service_callback(url);
        }
        Ok(request)
    }
}
