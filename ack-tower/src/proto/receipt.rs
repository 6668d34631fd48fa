//! Receipts: a receipt service's word that a quote was paid.

use serde_json::{Map, Value};

use super::error::quoted;
use super::json::{self, Object};
use super::jwt::Jwt;
use super::refusal::{Code, Refusal};
use super::vc::{self, Envelope, Validity};
use super::{Did, PaymentOption, Quote, StatusEntry, Timestamp, Token};

const TYPE: &str = "PaymentReceiptCredential";

/// A receipt to be issued.
///
/// ```
/// # use ack_tower::{Agent, proto::{Did, NewReceipt, Quote}};
/// # async fn example(issuer: Agent, quote: Quote, payer: Did) -> Result<(), ack_tower::BoxError> {
/// let receipt = NewReceipt::new(quote.token(), "usd", &payer).metadata("transfer", "t-17");
/// let token = issuer.issue_receipt(&receipt).await?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct NewReceipt {
    quote: Token,
    option_id: String,
    payer: Did,
    metadata: Object,
    envelope: Envelope,
}

impl NewReceipt {
    /// Says that `payer` has paid this option of the quote whose token is given.
    pub fn new(quote: &Token, option_id: impl Into<String>, payer: &Did) -> Self {
        Self {
            quote: quote.clone(),
            option_id: option_id.into(),
            payer: payer.clone(),
            metadata: Object::new(),
            envelope: Envelope::default(),
        }
    }

    /// Names the receipt.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.envelope.id = Some(id.into());
        self
    }

    /// Adds a fact for the seller, such as a transaction's hash.
    pub fn metadata(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.metadata.insert(name.into(), value.into());
        self
    }

    /// Lets the receipt expire.
    pub fn expires_at(mut self, time: Timestamp) -> Self {
        self.envelope.expires_at = Some(time);
        self
    }

    /// Makes the receipt revocable.
    pub fn status(mut self, entry: StatusEntry) -> Self {
        self.envelope.status = Some(entry);
        self
    }

    pub(crate) fn claims(&self, now: Timestamp) -> Object {
        let subject = json::object([
            ("paymentRequestToken", Some(self.quote.as_str().into())),
            ("paymentOptionId", Some(self.option_id.as_str().into())),
            ("metadata", (!self.metadata.is_empty()).then(|| self.metadata.clone().into())),
        ]);
        self.envelope.claims(TYPE, self.payer.as_str(), subject, now)
    }
}

/// A receipt whose signature, quote, dates and status have been checked. That says nothing of
/// whether it has been spent.
///
/// ```
/// # use ack_tower::{Agent, proto::Token};
/// # async fn example(agent: Agent, token: Token) -> Result<(), ack_tower::BoxError> {
/// let receipt = agent.verify_receipt(&token, &["did:web:receipts.example".parse()?]).await?;
/// println!("{} paid {}", receipt.payer(), receipt.option().amount());
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Receipt {
    token: Token,
    id: Option<String>,
    issuer: Did,
    payer: Did,
    quote: Quote,
    option: PaymentOption,
    metadata: Object,
    pub(crate) validity: Validity,
    pub(crate) status: Vec<StatusEntry>,
}

/// A receipt that has been read, with the two signatures that are still to be checked.
pub(crate) struct UnverifiedReceipt {
    pub(crate) receipt: Receipt,
    pub(crate) jwt: Jwt,
    pub(crate) quote_jwt: Jwt,
}

impl Receipt {
    /// Whether the token says that it is a receipt. Any other bearer token is the application's.
    pub(crate) fn is_claimed_by(token: &Token) -> bool {
        token.payload().is_ok_and(|claims| vc::has_type(claims.root().get("vc"), TYPE))
    }

    pub(crate) fn parse(token: Token) -> Result<UnverifiedReceipt, Refusal> {
        let wrong = |why: String| Refusal::new(Code::ReceiptInvalid, why);
        let read = || {
            let credential = vc::Credential::parse(token, TYPE)?;
            let (subject, metadata) = (credential.subject(), credential.subject().get("metadata"));
            if !metadata.is_null() && !metadata.is_object() {
                return Err(wrong("its `metadata` is not an object".into()));
            }
            let metadata = metadata.to_object();
            let field = |name| subject.required_text(name).map_err(|e| wrong(e.detail().into()));
            let (quote, quote_jwt) = Quote::parse(Token::new(field("paymentRequestToken")?))
                .map_err(|refusal| wrong(refusal.detail().into()))?;
            let option_id = field("paymentOptionId")?;
            let option = (quote.request().option(option_id).cloned())
                .ok_or_else(|| wrong(format!("its quote has no option {}", quoted(option_id))))?;
            let payer = credential.subject_did()?;
            let vc::Credential { jwt, id, validity, status, .. } = credential;
            let (token, issuer) = (jwt.token.clone(), jwt.issuer.clone());
            let receipt =
                Self { token, id, issuer, payer, quote, option, metadata, validity, status };
            Ok(UnverifiedReceipt { receipt, jwt, quote_jwt })
        };
        read().map_err(Self::blame)
    }

    pub(crate) fn blame(refusal: Refusal) -> Refusal {
        refusal.about("the receipt", Code::ReceiptInvalid)
    }

    /// The receipt as it was signed.
    pub fn token(&self) -> &Token {
        &self.token
    }

    /// The receipt's own id, if it has one.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The receipt service that signed it.
    pub fn issuer(&self) -> &Did {
        &self.issuer
    }

    /// Who paid.
    pub fn payer(&self) -> &Did {
        &self.payer
    }

    /// The quote that was paid.
    pub fn quote(&self) -> &Quote {
        &self.quote
    }

    /// The option that was paid.
    pub fn option(&self) -> &PaymentOption {
        &self.option
    }

    /// What the receipt service added.
    pub fn metadata(&self) -> &Map<String, Value> {
        &self.metadata
    }

    /// When it was issued, if it says.
    pub fn issued_at(&self) -> Option<Timestamp> {
        self.validity.from
    }
}
