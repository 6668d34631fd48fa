//! One request for a priced resource: its quote, or the redemption of its receipt.

use std::time::Duration;

use http::header::{AUTHORIZATION, CACHE_CONTROL};
use http::request::Parts;
use http::{HeaderValue, Response, StatusCode};

use super::price::Details;
use crate::agent::signer_failed;
use crate::gate::whole;
use crate::proto::a2a::Message;
use crate::proto::a2a::call::Frame;
use crate::proto::a2a::tokens::{PAYMENT_RECEIPT, PAYMENT_REQUIRED, PAYMENT_STATUS};
use crate::proto::headers::ACK_RECEIPT;
use crate::proto::quote::{TERMS_VERSION, Terms};
use crate::proto::{Did, Quote, Receipt, Timestamp, Token, json, random, vc};
use crate::store::{Claim, Key, Lifetime, Uses};
use crate::{Agent, Body, Code, Refusal};

pub(super) struct Sale<'a> {
    pub(super) agent: &'a Agent,
    pub(super) price: &'a Details,
    pub(super) resource: String,
    pub(super) caller: Option<&'a Did>,
    /// The A2A message that is being paid for, and how to answer it.
    pub(super) message: Option<(&'a Message, &'a Frame)>,
    pub(super) is_bearer: bool,
    pub(super) former_issuers: &'a [Did],
}

impl Sale<'_> {
    /// The 402, or its A2A form. Nothing is stored.
    pub(super) async fn quote(&self, why: &str) -> Result<Response<Body>, Refusal> {
        let Self { agent, price, .. } = *self;
        let (now, limits) = (agent.now(), agent.limits());
        let expires_at = now + limits.quote_lifetime;
        let (uses, period) = match price.uses {
            Uses::Count(count) => (Some(count), None),
            Uses::Period(period) => (None, Some(period.as_secs())),
        };
        let terms = Terms {
            v: TERMS_VERSION,
            resource: self.resource.clone(),
            tool: None,
            covers: None,
            balance: None,
            variant: price.variant.clone(),
            caller: self.caller.cloned(),
            uses,
            period,
            redeem_by: (expires_at + price.redeemable.unwrap_or(limits.redeemable)).unix(),
            receipt_issuers: price.issuers().map(|(id, did)| (id.into(), did.clone())).collect(),
        };
        let request = (price.request(random::uuid().to_string(), agent.did()))
            .map_err(|error| Refusal::new(Code::Misconfigured, error.to_string()))?
            .with_expires_at(expires_at);
        let claims = Quote::claims(&request, Some(&terms), now);
        let token = agent.identity().sign_quote(claims).await.map_err(signer_failed)?;
        // The receipt wraps the quote in base64 once more. One that is too large to be shown
        // would be money lost.
        if token.as_str().len() > limits.token_bytes / 2 {
            let detail = "the quote is over half of `Limits::token_bytes`; shorten the price";
            return Err(Refusal::new(Code::Misconfigured, detail));
        }
        tracing::debug!(payment = request.id(), "quoted");
        metrics::counter!("ack_quotes_total").increment(1);

        let offer = Quote::offer(&request, &token);
        let mut response = match self.message {
            Some((message, frame)) => {
                let reply = message.reply().with_data(offer);
                frame.respond(frame.answer(&reply.with_metadata(PAYMENT_STATUS, PAYMENT_REQUIRED)))
            }
            None => {
                let mut response = whole("application/json", json::to_vec(&offer));
                *response.status_mut() = StatusCode::PAYMENT_REQUIRED;
                response
            }
        };
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        response.extensions_mut().insert(Refusal::new(Code::PaymentRequired, why));
        Ok(response)
    }

    /// The receipt that was shown, wherever it stands.
    pub(super) fn shown(&self, head: &Parts) -> Result<Option<Token>, Refusal> {
        let lines = head.headers.get_all(ACK_RECEIPT).iter();
        let in_header: Vec<_> =
            lines.map(|line| Token::from_header(line.as_bytes())).collect::<Result<_, _>>()?;
        let as_bearer = head.headers.get_all(AUTHORIZATION).iter().filter_map(|line| {
            let (scheme, token) = line.to_str().ok()?.trim().split_once(' ')?;
            scheme.eq_ignore_ascii_case("bearer").then(|| Token::new(token))
        });
        let in_message = (self.message)
            .and_then(|(message, _)| json::member(message.metadata(), PAYMENT_RECEIPT))
            .map(|receipt| {
                let detail = "`ack.payment.receipt` must be the receipt's JWT";
                vc::unwrap(receipt).ok_or_else(|| Refusal::unreadable(detail))
            });
        let mut shown = (in_header.into_iter().filter(|token| !token.as_str().is_empty()))
            .chain(as_bearer.filter(Receipt::is_claimed_by))
            .chain(in_message.transpose()?);
        let first = shown.next();
        if shown.any(|other| Some(other) != first) {
            return Err(Refusal::unreadable("the request carries two different receipts"));
        }
        Ok(first)
    }

    /// Makes every check but the spending. `None` is a pass whose time is over.
    pub(super) async fn redeem(&self, token: &Token) -> Result<Option<(Receipt, Claim)>, Refusal> {
        let agent = self.agent;
        let is_trusted = |issuer: &Did| {
            self.price.issuers().any(|(_, did)| did == issuer)
                || self.former_issuers.contains(issuer)
        };
        let unverified = agent.read_receipt(token, is_trusted)?;
        let (receipt, quote) = (&unverified.receipt, unverified.receipt.quote());
        let is_ours = |terms: &&Terms| {
            quote.issuer() == agent.did()
                && terms.receipt_issuers.get(receipt.option().id()) == Some(receipt.issuer())
        };
        let terms = quote.terms.as_ref().filter(is_ours).ok_or_else(|| {
            Refusal::new(Code::ReceiptInvalid, "the receipt is not for a quote of this server")
        })?;
        self.check_binding(terms)?;

        let (now, redeem_by) = (agent.now(), Timestamp::from_unix(terms.redeem_by));
        let (uses, last_use) = match (terms.uses, terms.period.map(Duration::from_secs)) {
            (Some(count), None) => (Uses::Count(count), redeem_by),
            (None, Some(period)) => (Uses::Period(period), redeem_by + period),
            _ => {
                return Err(Refusal::new(
                    Code::ReceiptInvalid,
                    "the receipt's quote sells nothing",
                ));
            }
        };
        let key = Key::new(&["purchase", agent.did().canonical(), quote.request().id()]);
        let is_over = |now| match now > last_use {
            true if is_single(uses) => {
                let detail = format!("the receipt could be redeemed until {redeem_by}");
                Err(Refusal::new(Code::ReceiptExpired, detail))
            }
            is_over => Ok(is_over),
        };
        if is_over(now)? {
            return Ok(None);
        }
        let receipt = agent.check_receipt(unverified).await?;
        // The checks may have waited for a fetch.
        let now = agent.now();
        if is_over(now)? {
            return Ok(None);
        }
        // The record outlasts the receipt on a server whose clock is behind, too.
        let life =
            Lifetime::new(now, last_use + agent.limits().clock_skew + Duration::from_secs(1));
        Ok(Some((receipt, Claim::new(key, uses, redeem_by, agent.limits().give_backs, life))))
    }

    fn check_binding(&self, terms: &Terms) -> Result<(), Refusal> {
        let is_for_caller = match &terms.caller {
            Some(caller) => self.caller == Some(caller),
            None => self.is_bearer,
        };
        let other = if terms.resource != self.resource {
            "another method, URL or body"
        } else if terms.variant != self.price.variant {
            "another variant of this resource"
        } else if !is_for_caller {
            "another caller"
        } else {
            return Ok(());
        };
        Err(Refusal::new(Code::ReceiptMismatch, format!("the receipt was quoted for {other}")))
    }
}

pub(super) fn is_single(uses: Uses) -> bool {
    matches!(uses, Uses::Count(count) if count.get() == 1)
}
