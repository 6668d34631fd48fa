//! Signed payment requests, and the terms that bind ours to one sale.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::Serialize;
use serde_json::{Value, json};

use super::encoding::{base64url, sha256};
use super::json::{self, Json, Object};
use super::jwt::{Jwt, Kind};
use super::mcp::ToolCall;
use super::refusal::{Code, Refusal};
use super::{Did, PaymentRequest, Timestamp, Token};

/// The version of [`Terms`]. Payers hold quotes inside their receipts, so it is a stored format.
pub(crate) const TERMS_VERSION: u32 = 1;

/// The `ack` claim of a quote. A quote stores nothing, so all that was promised stands here.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Terms {
    pub(crate) v: u32,
    /// See [`http_resource`] and [`message_resource`].
    pub(crate) resource: String,
    /// See [`tool_resource`]. The receipt is then good for every request with this name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tool: Option<String>,
    /// The set of routes that a pass covers, whatever the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) covers: Option<String>,
    /// The payment tops a balance up, on these terms.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) balance: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) variant: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) caller: Option<Did>,
    /// A number of uses, or else `period` seconds from the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) uses: Option<NonZeroU32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) period: Option<u64>,
    pub(crate) redeem_by: u64,
    /// Whose receipts count, by option id.
    pub(crate) receipt_issuers: BTreeMap<String, Did>,
}

impl Terms {
    fn read(terms: Json<'_>) -> Option<Self> {
        let text = |name| terms.text(name).ok();
        let number = |name| terms.get(name).given().map_or(Some(None), |n| n.as_u64().map(Some));
        let uses = number("uses")?.map(|uses| u32::try_from(uses).and_then(NonZeroU32::try_from));
        let issuers = Some(terms.get("receiptIssuers")).filter(|issuers| issuers.is_object())?;
        let issuer = |(id, did): (&str, Json<'_>)| Some((id.into(), did.as_str()?.parse().ok()?));
        Some(Self {
            v: (number("v")?? == u64::from(TERMS_VERSION)).then_some(TERMS_VERSION)?,
            resource: text("resource")??.into(),
            tool: text("tool")?.map(Into::into),
            covers: text("covers")?.map(Into::into),
            balance: terms.get("balance").given().map(Json::to_value),
            variant: text("variant")?.map(Into::into),
            caller: text("caller")?.map(str::parse).transpose().ok()?,
            uses: uses.transpose().ok()?,
            period: number("period")?,
            redeem_by: number("redeemBy")??,
            receipt_issuers: issuers.members().map(issuer).collect::<Option<_>>()?,
        })
    }
}

/// Names an HTTP request. It is a digest, so the payment service does not learn the URL.
pub(crate) fn http_resource(method: &http::Method, target_uri: &str, body: &[u8]) -> String {
    json::digest(&json!(["http", method.as_str(), target_uri, base64url(sha256(body))]))
}

/// Names a call of an MCP tool by its name and arguments, with whichever id it is sent.
pub(crate) fn tool_resource(method: &http::Method, target_uri: &str, call: &ToolCall) -> String {
    json::digest(&json!(["mcp", method.as_str(), target_uri, json::digest_of_object(&call.params)]))
}

/// Names an A2A message by its parts, in whichever dialect and with whichever id it is sent.
pub(crate) fn message_resource(
    endpoint: &str,
    tenant: Option<&Value>,
    message: &super::a2a::Message,
) -> String {
    json::digest(&json!(["a2a", endpoint, tenant, message.neutral_parts()]))
}

/// A payment request with its issuer's signature checked.
///
/// ```
/// # use ack_tower::{Agent, proto::Token};
/// # async fn example(agent: Agent, token: Token) -> Result<(), ack_tower::BoxError> {
/// let quote = agent.verify_quote(&token).await?;
/// quote.check_payable(agent.now())?;
/// println!("{} asks for {}", quote.issuer(), quote.request().options()[0].amount());
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Quote {
    issuer: Did,
    request: PaymentRequest,
    token: Token,
    issued_at: Option<Timestamp>,
    expires_at: Option<Timestamp>,
    pub(crate) terms: Option<Terms>,
}

impl Quote {
    pub(crate) fn parse(token: Token) -> Result<(Self, Jwt), Refusal> {
        let read = || {
            let jwt = Jwt::parse(token, Kind::Quote)?;
            let request = PaymentRequest::read(jwt.claims())
                .map_err(|error| Refusal::proof_invalid(error.to_string()))?;
            if jwt.claims().text("sub")? != Some(request.id()) {
                return Err(Refusal::proof_invalid("its `sub` is not its `id`"));
            }
            let terms = jwt.claims().get("ack").given().map(|terms| {
                Terms::read(terms)
                    .ok_or_else(|| Refusal::proof_invalid("its `ack` claim is of an unknown form"))
            });
            let quote = Self {
                issuer: jwt.issuer.clone(),
                token: jwt.token.clone(),
                issued_at: jwt.time("iat")?,
                expires_at: jwt.time("exp")?.into_iter().chain(request.expires_at()).min(),
                terms: terms.transpose()?,
                request,
            };
            Ok((quote, jwt))
        };
        read().map_err(Self::blame)
    }

    pub(crate) fn blame(refusal: Refusal) -> Refusal {
        refusal.about("the quote", Code::QuoteInvalid)
    }

    pub(crate) fn claims(
        request: &PaymentRequest,
        terms: Option<&Terms>,
        now: Timestamp,
    ) -> Object {
        let mut claims = request.to_object();
        claims.extend(json::object([
            ("sub", Some(request.id().into())),
            ("iat", Some(now.unix().into())),
            ("exp", request.expires_at().map(|time| time.unix().into())),
            ("ack", terms.and_then(|terms| serde_json::to_value(terms).ok())),
        ]));
        claims
    }

    /// The body of a 402.
    pub(crate) fn offer(request: &PaymentRequest, token: &Token) -> Value {
        json!({"paymentRequest": request, "paymentRequestToken": token})
    }

    /// Who signed it.
    pub fn issuer(&self) -> &Did {
        &self.issuer
    }

    /// What was signed.
    pub fn request(&self) -> &PaymentRequest {
        &self.request
    }

    /// The signed text, which ACK's messages call `paymentRequestToken`.
    pub fn token(&self) -> &Token {
        &self.token
    }

    /// When it was signed, if it says.
    pub fn issued_at(&self) -> Option<Timestamp> {
        self.issued_at
    }

    /// The earlier of `exp` and `expiresAt`, if it has either.
    pub fn expires_at(&self) -> Option<Timestamp> {
        self.expires_at
    }

    /// The only caller who can redeem it, if it is bound to one.
    pub fn caller(&self) -> Option<&Did> {
        self.terms.as_ref()?.caller.as_ref()
    }

    /// Whose receipt the seller will take for this option, if the quote says.
    pub fn receipt_issuer(&self, option_id: &str) -> Option<Did> {
        match &self.terms {
            Some(terms) => terms.receipt_issuers.get(option_id).cloned(),
            None => self.request.option(option_id)?.receipt_service()?.parse().ok(),
        }
    }

    /// Refuses a quote that has expired. Call it before starting a payment.
    pub fn check_payable(&self, now: Timestamp) -> Result<(), Refusal> {
        match self.expires_at {
            Some(time) if now >= time => {
                Err(Refusal::new(Code::QuoteExpired, format!("the quote expired at {time}")))
            }
            _ => Ok(()),
        }
    }
}
