//! Why a call failed.

use std::fmt;
use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{StatusCode, response};
use serde_json::Value;

use super::Purchase;
use crate::gate::served::ErrorForm;
use crate::proto::Token;
use crate::proto::error::quoted;
use crate::proto::headers::{ACK_BALANCE, ACK_USE};
use crate::store::StoreError;
use crate::{BoxError, Code, Error, ErrorKind, Refusal};

/// A call that failed. If it had been paid for, the [receipt](Self::receipt) is here.
///
/// ```
/// # use ack_tower::client::{Client, ClientErrorKind};
/// # async fn example(client: Client) -> Result<(), ack_tower::BoxError> {
/// if let Err(error) = client.get("https://api.example.com/report").send().await {
///     let may_have_paid =
///         error.receipt().is_some() || error.kind() == ClientErrorKind::PaymentPending;
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct ClientError(Box<Inner>);

#[derive(Debug)]
struct Inner {
    kind: ClientErrorKind,
    message: String,
    code: Option<Code>,
    rpc_code: Option<i64>,
    status: Option<StatusCode>,
    receipt: Option<Token>,
    purchase: Option<Purchase>,
    needs_pay_again: bool,
    head: Head,
    source: Option<BoxError>,
}

/// What a buyer needs of a response's head, also when the response has become an error.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Head {
    /// The seller's word on the use that the request took, if it gave one.
    pub(super) is_spent: Option<bool>,
    /// Whether it tells a balance, and so is the seller's own.
    pub(super) has_balance: bool,
    pub(super) retry_after: Option<Duration>,
}

impl Head {
    pub(super) fn of(head: &response::Parts) -> Self {
        let is_spent = ErrorForm::A2a.by_head(head).filter(|_| head.headers.contains_key(ACK_USE));
        let seconds =
            head.headers.get(RETRY_AFTER).and_then(|v| v.to_str().ok()?.trim().parse().ok());
        let has_balance = head.headers.contains_key(ACK_BALANCE);
        Self { is_spent, has_balance, retry_after: seconds.map(Duration::from_secs) }
    }
}

/// What a [`ClientError`] is about.
///
/// ```
/// # use ack_tower::client::{ClientError, ClientErrorKind};
/// fn is_worth_repeating(error: &ClientError) -> bool {
///     matches!(error.kind(), ClientErrorKind::Transport | ClientErrorKind::PaymentPending)
/// }
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClientErrorKind {
    /// The request cannot be made as it was given.
    Request,
    /// The server could not be reached, or broke off. It may have served the request.
    Transport,
    /// The server answered with an error.
    Refused,
    /// The server's answer, identity or quote did not pass a check.
    Unverified,
    /// The budget allows none of the quote's options, or the owner said no. Nothing was paid.
    OverBudget,
    /// The wallet has not paid, and will not.
    NotPaid,
    /// The wallet cannot yet tell. Making the same call again goes on with the same payment.
    PaymentPending,
    /// The server asked for money again after it was paid. Making the same call again shows the
    /// same payment.
    NotHonoured,
    /// The request was paid for and served, and what came after failed: the body, a later event,
    /// or a redirect. If the answer was lost on the way, making the same call again asks for it
    /// under the same payment.
    Incomplete,
    /// The agent's own store or signer failed.
    Agent,
}

impl ClientError {
    pub(crate) fn new(kind: ClientErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Inner {
            kind,
            message: message.into(),
            code: None,
            rpc_code: None,
            status: None,
            receipt: None,
            purchase: None,
            needs_pay_again: false,
            head: Head::default(),
            source: None,
        }))
    }

    pub(crate) fn request(message: impl fmt::Display) -> Self {
        Self::new(ClientErrorKind::Request, message.to_string())
    }

    /// A check of ours that the server did not pass.
    pub(crate) fn unverified(refusal: Refusal) -> Self {
        let message = format!("the server's answer is not accepted: {refusal}");
        let mut error = Self::new(ClientErrorKind::Unverified, message);
        error.0.code = Some(refusal.code());
        error
    }

    /// An error that the server sent: a problem document, or an A2A error in any dialect.
    pub(crate) fn refused(status: StatusCode, answer: &Value) -> Self {
        let error = answer.get("error").filter(|error| error.is_object()).unwrap_or(answer);
        let info = error.get("data").or(error.get("details")).map(|list| &list[0]["metadata"]);
        let ours = info.filter(|info| info.is_object()).unwrap_or(error);
        let name = ours["code"].as_str();
        let said = [&ours["detail"], &error["message"]].into_iter().find_map(Value::as_str);
        let mut message = String::from("the server refused");
        message.extend((!status.is_success()).then(|| format!(" with {status}")));
        let code = name.and_then(Code::from_name);
        message.extend(code.map(|code| format!(": {code}")));
        message.extend(name.filter(|_| code.is_none()).map(|name| format!(": {}", quoted(name))));
        message.extend(said.map(|text| format!(": {}", printable(text))));
        let mut refused = Self::new(ClientErrorKind::Refused, message);
        (refused.0.code, refused.0.status) = (code, Some(status));
        refused.0.rpc_code = error["code"].as_i64().filter(|code| *code < 0);
        refused
    }

    /// An error from a service further in, which may be one of ours already.
    pub(crate) fn from_inner(error: impl Into<BoxError>) -> Self {
        error.into().downcast().map_or_else(
            |cause| {
                let mut error =
                    Self::new(ClientErrorKind::Transport, format!("the request failed: {cause}"));
                error.0.source = Some(cause);
                error
            },
            |ours| *ours,
        )
    }

    pub(crate) fn with_kind(mut self, kind: ClientErrorKind, context: &str) -> Self {
        self.0.kind = kind;
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    pub(crate) fn with_receipt(mut self, receipt: Option<&Token>) -> Self {
        self.0.receipt = receipt.cloned().or(self.0.receipt.take());
        self
    }

    pub(super) fn with_purchase(mut self, purchase: Option<&Purchase>) -> Self {
        self.0.purchase = purchase.cloned().or(self.0.purchase.take());
        self.with_receipt(purchase.map(Purchase::receipt))
    }

    pub(super) fn with_code(mut self, code: Code) -> Self {
        self.0.code = Some(code);
        self
    }

    pub(super) fn with_head(mut self, head: Head) -> Self {
        self.0.head = head;
        self
    }

    pub(super) fn head(&self) -> Head {
        self.0.head
    }

    /// Adds what the caller can do about it.
    pub(super) fn with_advice(mut self, advice: &str) -> Self {
        self.0.message.extend(["; ", advice]);
        self
    }

    /// The same failure, of a call that goes no further without the user's word.
    pub(super) fn turned_down(mut self, cause: &str) -> Self {
        self.0.needs_pay_again = true;
        self.with_advice(cause).with_advice("the same call pays anew only with `pay_again`")
    }

    /// What the error is about.
    pub fn kind(&self) -> ClientErrorKind {
        self.0.kind
    }

    /// The reason that the server gave, or the check that its answer failed.
    pub fn code(&self) -> Option<Code> {
        self.0.code
    }

    /// The number of an A2A error, such as -32001 for a task that is not found.
    pub fn rpc_code(&self) -> Option<i64> {
        self.0.rpc_code
    }

    /// The HTTP status of the server's refusal.
    pub fn status(&self) -> Option<StatusCode> {
        self.0.status
    }

    /// The receipt, if money was spent on the call.
    pub fn receipt(&self) -> Option<&Token> {
        self.0.receipt.as_ref()
    }

    /// What the call was paid with.
    pub fn purchase(&self) -> Option<&Purchase> {
        self.0.purchase.as_ref()
    }

    /// Whether the seller has the money and will not answer for it. The same call then pays anew
    /// only with [`pay_again`](super::RequestBuilder::pay_again).
    pub fn needs_pay_again(&self) -> bool {
        self.0.needs_pay_again
    }
}

/// A server's sentence, made safe for a terminal or a log.
pub(super) fn printable(text: &str) -> String {
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().take(500).map(escape).collect()
}

impl fmt::Display for ClientError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for ClientError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().and_then(|cause| cause.source())
    }
}

impl From<Error> for ClientError {
    fn from(error: Error) -> Self {
        let is_invalid = error.kind() == ErrorKind::Invalid;
        let kind = if is_invalid { ClientErrorKind::Request } else { ClientErrorKind::Agent };
        let mut ours = Self::new(kind, error.to_string());
        ours.0.source = Some(error.into());
        ours
    }
}

impl From<StoreError> for ClientError {
    fn from(error: StoreError) -> Self {
        Error::from(error).into()
    }
}
