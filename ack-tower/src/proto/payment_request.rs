//! What a seller asks to be paid.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::error::{Error, quoted};
use super::json::{self, Json, Object, Tree};
use super::refusal::Refusal;
use super::{Amount, Money, Timestamp};

pub(crate) const MAX_OPTIONS: usize = 16;

/// One way to pay.
///
/// ```
/// # use ack_tower::proto::PaymentOption;
/// let option = PaymentOption::new("card", "5.00 USD".parse()?, "did:web:shop.example")?
///     .with_payment_service("https://pay.example");
/// # Ok::<(), ack_tower::BoxError>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PaymentOption {
    id: String,
    amount: Money,
    recipient: String,
    network: Option<String>,
    payment_service: Option<String>,
    receipt_service: Option<String>,
}

impl PaymentOption {
    /// `amount`, which must not be zero, to `recipient`: a DID, or an account on the network.
    pub fn new(
        id: impl Into<String>,
        amount: Money,
        recipient: impl Into<String>,
    ) -> Result<Self, Error> {
        let (id, recipient) = (id.into(), recipient.into());
        if id.is_empty() || recipient.is_empty() {
            return Err(Error::invalid("a payment option needs an id and a recipient"));
        }
        if amount.subunits() == Amount::ZERO {
            return Err(Error::invalid("a payment option's amount must not be zero"));
        }
        Ok(Self {
            id,
            amount,
            recipient,
            network: None,
            payment_service: None,
            receipt_service: None,
        })
    }

    /// Names the settlement network, such as `eip155:8453`.
    pub fn with_network(mut self, network: impl Into<String>) -> Self {
        self.network = Some(network.into());
        self
    }

    /// Names a payment service, by URL or DID.
    pub fn with_payment_service(mut self, service: impl Into<String>) -> Self {
        self.payment_service = Some(service.into());
        self
    }

    /// Names the receipt service, by URL or DID.
    pub fn with_receipt_service(mut self, service: impl Into<String>) -> Self {
        self.receipt_service = Some(service.into());
        self
    }

    pub(crate) fn with_recipient(mut self, recipient: &str) -> Self {
        recipient.clone_into(&mut self.recipient);
        self
    }

    /// The option's name within its request.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What the recipient gets if this option is paid.
    pub fn amount(&self) -> &Money {
        &self.amount
    }

    /// Who is paid.
    pub fn recipient(&self) -> &str {
        &self.recipient
    }

    /// The settlement network.
    pub fn network(&self) -> Option<&str> {
        self.network.as_deref()
    }

    /// The payment service's URL or DID.
    pub fn payment_service(&self) -> Option<&str> {
        self.payment_service.as_deref()
    }

    /// The receipt service's URL or DID.
    pub fn receipt_service(&self) -> Option<&str> {
        self.receipt_service.as_deref()
    }

    fn read(option: Json<'_>) -> Result<Self, Error> {
        if !option.is_object() {
            return Err(Error::invalid("an option is an object"));
        }
        let required = |name| option.required_text(name);
        let optional = |name| option.text(name).map(|text| text.map(str::to_owned));
        let amount = |name| Amount::from_json(&option.get(name).to_value());
        let subunits = amount("amount")?;
        let decimals = (amount("decimals").ok())
            .and_then(|decimals| u8::try_from(u64::try_from(decimals).ok()?).ok())
            .ok_or_else(|| Error::invalid("`decimals` must be a whole number from 0 to 77"))?;
        let amount = Money::new(subunits, decimals, required("currency")?)?;
        Ok(Self {
            network: optional("network")?,
            payment_service: optional("paymentService")?,
            receipt_service: optional("receiptService")?,
            ..Self::new(required("id")?, amount, required("recipient")?)?
        })
    }

    fn to_json(&self) -> Value {
        Value::Object(json::object([
            ("id", Some(self.id().into())),
            ("amount", Some(self.amount.subunits().to_string().into())),
            ("decimals", Some(self.amount.decimals().into())),
            ("currency", Some(self.amount.currency().into())),
            ("recipient", Some(self.recipient().into())),
            ("network", self.network().map(Value::from)),
            ("paymentService", self.payment_service().map(Value::from)),
            ("receiptService", self.receipt_service().map(Value::from)),
        ]))
    }
}

/// A request to be paid in one of several ways. Signed, it is a [`Quote`](super::Quote).
///
/// ```
/// # use ack_tower::proto::{PaymentOption, PaymentRequest};
/// let option = PaymentOption::new("usd", "12.50 USD".parse()?, "did:web:shop.example")?;
/// let request = PaymentRequest::new("invoice-7", [option])?.with_description("Two lamps");
/// assert_eq!(request.option("usd").map(|o| o.amount().to_string()), Some("12.50 USD".into()));
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PaymentRequest {
    id: String,
    options: Vec<PaymentOption>,
    description: Option<String>,
    reference: Option<String>,
    service_callback: Option<String>,
    expires_at: Option<Timestamp>,
}

impl PaymentRequest {
    /// A request with 1 to 16 options, each with an id of its own.
    pub fn new(
        id: impl Into<String>,
        options: impl IntoIterator<Item = PaymentOption>,
    ) -> Result<Self, Error> {
        let (id, options) = (id.into(), options.into_iter().collect::<Vec<_>>());
        if id.is_empty() {
            return Err(incomplete());
        }
        check_count(options.len())?;
        check_ids(options.iter().map(PaymentOption::id))?;
        Ok(Self {
            id,
            options,
            description: None,
            reference: None,
            service_callback: None,
            expires_at: None,
        })
    }

    /// Says what is being paid for.
    pub fn with_description(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// Names the payee's invoice, in a request that the payer writes.
    pub fn with_reference(mut self, reference: impl Into<String>) -> Self {
        self.reference = Some(reference.into());
        self
    }

    /// Names the URL to which the payment service sends the receipt.
    pub fn with_service_callback(mut self, url: impl Into<String>) -> Self {
        self.service_callback = Some(url.into());
        self
    }

    /// Sets the time after which nobody starts paying.
    pub fn with_expires_at(mut self, time: Timestamp) -> Self {
        self.expires_at = Some(time);
        self
    }

    /// The request's id, unique for its issuer.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The ways to pay. Of a request that was read, they are those that could be read.
    pub fn options(&self) -> &[PaymentOption] {
        &self.options
    }

    /// The option with this id.
    pub fn option(&self, id: &str) -> Option<&PaymentOption> {
        self.options.iter().find(|option| option.id == id)
    }

    /// What is being paid for.
    pub fn description(&self) -> Option<&str> {
        self.description.as_deref()
    }

    /// The payee's invoice.
    pub fn reference(&self) -> Option<&str> {
        self.reference.as_deref()
    }

    /// Where the payment service sends the receipt.
    pub fn service_callback(&self) -> Option<&str> {
        self.service_callback.as_deref()
    }

    /// When the request can no longer be paid.
    pub fn expires_at(&self) -> Option<Timestamp> {
        self.expires_at
    }

    pub(crate) fn read(request: Json<'_>) -> Result<Self, Error> {
        let optional = |name| -> Result<_, Refusal> { Ok(request.text(name)?.map(str::to_owned)) };
        let options = readable_options(request.get("paymentOptions"))?;
        let expires_at = request.text("expiresAt")?.map(str::parse).transpose();
        Ok(Self {
            description: optional("description")?,
            reference: optional("reference")?,
            service_callback: optional("serviceCallback")?,
            expires_at: expires_at
                .map_err(|error| Error::invalid(format!("`expiresAt`: {error}")))?,
            ..Self::new(request.required_text("id")?, options)?
        })
    }

    pub(crate) fn to_object(&self) -> Object {
        json::object([
            ("id", Some(self.id().into())),
            ("description", self.description().map(Value::from)),
            ("reference", self.reference().map(Value::from)),
            ("serviceCallback", self.service_callback().map(Value::from)),
            ("expiresAt", self.expires_at.map(|time| time.to_string().into())),
            ("paymentOptions", Some(self.options.iter().map(PaymentOption::to_json).collect())),
        ])
    }
}

/// An option that cannot be read is left out, so that the others can be paid. It still counts
/// towards the limit and takes its id, since a receipt names its option by that alone.
fn readable_options(list: Json<'_>) -> Result<Vec<PaymentOption>, Error> {
    let written: Vec<_> = list.items().take(MAX_OPTIONS + 1).collect();
    check_count(written.len())?;
    check_ids(written.iter().filter_map(|option| option.get("id").as_str()))?;
    let (mut options, mut first_error) = (Vec::new(), None);
    for option in written {
        match PaymentOption::read(option) {
            Ok(option) => options.push(option),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    first_error.filter(|_| options.is_empty()).map_or(Ok(options), Err)
}

fn incomplete() -> Error {
    Error::invalid(format!("a payment request needs an id and 1 to {MAX_OPTIONS} options"))
}

fn check_count(options: usize) -> Result<(), Error> {
    if (1..=MAX_OPTIONS).contains(&options) { Ok(()) } else { Err(incomplete()) }
}

fn check_ids<'a>(ids: impl Iterator<Item = &'a str> + Clone) -> Result<(), Error> {
    let mut numbered = ids.clone().enumerate();
    match numbered.find(|(index, id)| ids.clone().take(*index).any(|earlier| earlier == *id)) {
        Some((_, id)) => Err(Error::invalid(format!("two options have the id {}", quoted(id)))),
        None => Ok(()),
    }
}

impl Serialize for PaymentRequest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_object().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for PaymentRequest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let request = Tree::from(&Object::deserialize(deserializer)?.into());
        Self::read(request.root()).map_err(serde::de::Error::custom)
    }
}
