//! Selling over ACK-Pay: a signed quote, and a receipt for it from a trusted receipt service.

use std::time::Duration;

use async_trait::async_trait;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use serde_json::Value;

use crate::agent::signer_failed;
use crate::gate::offer::Offer;
use crate::proto::headers::ACK_RECEIPT;
use crate::proto::quote::{TERMS_VERSION, Terms};
use crate::proto::{
    Did, PaymentOption, PaymentRequest, Quote, Receipt, Timestamp, Token, random, vc,
};
use crate::store::Uses;
use crate::ways::selling::{Asking, Declined, Funds, Payment, Rejected, SellingWay, is_single};
use crate::{Code, Error, Refusal};

/// Stands for the selling agent, which a price does not know.
pub(crate) const SELLER: &str = "did:ack:seller";

/// The terms of one price.
#[derive(Debug, Clone, Default)]
pub(crate) struct AckSeller {
    /// Each option with its receipt issuer.
    pub(crate) options: Vec<(PaymentOption, Did)>,
    pub(crate) callback: Option<String>,
}

#[async_trait]
impl SellingWay for AckSeller {
    fn protocol(&self) -> &'static str {
        "ack"
    }

    /// Nothing is stored.
    async fn offer(
        &self,
        asking: &Asking<'_>,
        _: Option<&Declined>,
        offer: &mut Offer,
    ) -> Result<(), Refusal> {
        let Asking { agent, call, goods, .. } = *asking;
        let (now, limits) = (agent.now(), agent.limits());
        let expires_at = now + limits.quote_lifetime;
        let (uses, period) = match goods.uses {
            Uses::Count(count) => (Some(count), None),
            Uses::Period(period) => (None, Some(period.as_secs())),
        };
        let issuers = self.options.iter().map(|(option, did)| (option.id().into(), did.clone()));
        let terms = Terms {
            v: TERMS_VERSION,
            resource: call.resource.clone(),
            tool: call.tool_resource().map(Into::into),
            covers: goods.covers.clone(),
            balance: goods.balance.clone(),
            variant: goods.variant.clone(),
            caller: asking.caller.cloned(),
            uses,
            period,
            redeem_by: (expires_at + goods.redeemable.unwrap_or(limits.redeemable)).unix(),
            receipt_issuers: issuers.collect(),
        };
        let request = (self.request(asking))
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
        if let Value::Object(members) = Quote::offer(&request, &token) {
            offer.body.extend(members);
        }
        Ok(())
    }

    fn recognise(&self, asking: &Asking<'_>) -> Result<Option<Token>, Rejected> {
        Ok(receipt_in(asking.headers, asking.call.receipt())?)
    }

    async fn verify(&self, asking: &Asking<'_>, shown: Token) -> Result<Payment, Rejected> {
        let agent = asking.agent;
        let is_trusted = |issuer: &Did| {
            self.options.iter().any(|(_, did)| did == issuer)
                || asking.trust.former_issuers.contains(issuer)
        };
        let unverified = agent.read_receipt(&shown, is_trusted)?;
        let (receipt, quote) = (&unverified.receipt, unverified.receipt.quote());
        let is_ours = |terms: &&Terms| {
            quote.issuer() == agent.did()
                && terms.receipt_issuers.get(receipt.option().id()) == Some(receipt.issuer())
        };
        let invalid = |why| Refusal::new(Code::ReceiptInvalid, why);
        let terms = (quote.terms.as_ref().filter(is_ours))
            .ok_or_else(|| invalid("the receipt is not for a quote of this server"))?;
        self.check_binding(asking, terms, receipt.option())?;

        let (start_by, balance) = (Timestamp::from_unix(terms.redeem_by), terms.balance.clone());
        let (uses, end_by) = match (terms.uses, terms.period.map(Duration::from_secs)) {
            (Some(count), None) => (Uses::Count(count), start_by),
            (None, Some(period)) => (Uses::Period(period), start_by + period),
            _ => return Err(invalid("the receipt's quote sells nothing").into()),
        };
        let check_time = || match (agent.now() > end_by, is_single(uses)) {
            (false, _) => Ok(()),
            (true, false) => Err(Rejected::declined("the pass has run out")),
            (true, true) => {
                let detail = format!("the receipt could be redeemed until {start_by}");
                Err(Refusal::new(Code::ReceiptExpired, detail).into())
            }
        };
        check_time()?;
        let receipt = agent.check_receipt(unverified).await?;
        // The checks may have waited for a fetch.
        check_time()?;
        Ok(Payment {
            id: receipt.quote().request().id().to_owned(),
            payer: receipt.payer().clone(),
            issuer: receipt.issuer().clone(),
            option: receipt.option().clone(),
            asset: None,
            metadata: receipt.metadata().clone(),
            proof: shown,
            uses,
            start_by,
            end_by,
            key: None,
            balance,
            money: Funds::Received(receipt.id().map(Into::into)),
        })
    }
}

/// The receipt, wherever it stands.
pub(crate) fn receipt_in(
    headers: &HeaderMap,
    in_message: Option<&Value>,
) -> Result<Option<Token>, Refusal> {
    let lines = headers.get_all(ACK_RECEIPT).iter();
    let in_header: Vec<_> =
        lines.map(|line| Token::from_header(line.as_bytes())).collect::<Result<_, _>>()?;
    let as_bearer = headers.get_all(AUTHORIZATION).iter().filter_map(|line| {
        let (scheme, token) = line.to_str().ok()?.trim().split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| Token::new(token))
    });
    let in_message = in_message.map(|receipt| {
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

impl AckSeller {
    fn request(&self, asking: &Asking<'_>) -> Result<PaymentRequest, Error> {
        let options = self.options.iter().map(|(option, _)| match option.recipient() {
            SELLER => option.clone().with_recipient(asking.agent.did().as_str()),
            _ => option.clone(),
        });
        let mut request = PaymentRequest::new(random::uuid().to_string(), options)?;
        if let Some(description) = &asking.goods.description {
            request = request.with_description(description);
        }
        if let Some(url) = &self.callback {
            request = request.with_service_callback(url);
        }
        Ok(request)
    }

    fn check_binding(
        &self,
        asking: &Asking<'_>,
        terms: &Terms,
        paid: &PaymentOption,
    ) -> Result<(), Refusal> {
        let Asking { call, goods, .. } = *asking;
        let is_for_caller = match &terms.caller {
            Some(caller) => asking.caller == Some(caller),
            None => asking.trust.is_bearer,
        };
        // A pricer sees the whole body, so what the tool's name leaves out must not cost more.
        let costs_the_same =
            || self.options.iter().any(|(option, _)| option.amount() == paid.amount());
        let is_same_tool_call = terms.tool.is_some()
            && terms.tool.as_deref() == call.tool_resource()
            && (costs_the_same() || call.is_all_named());
        let is_for_request = terms.resource == call.resource
            || is_same_tool_call
            || (terms.covers.is_some() && terms.covers == goods.covers)
            || terms.balance.is_some();
        let other = if terms.balance.is_some() != goods.balance.is_some() {
            "another purpose: one of the two tops a balance up"
        } else if !is_for_request {
            "another method, URL or body"
        } else if terms.variant != goods.variant {
            "another variant of this resource"
        } else if !is_for_caller {
            "another caller"
        } else {
            return Ok(());
        };
        Err(Refusal::new(Code::ReceiptMismatch, format!("the receipt was quoted for {other}")))
    }
}
