//! A request that may have a price: finding and checking its quote, and adding a receipt to it.

use std::sync::Arc;

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue, Request};
use serde_json::Value;

use super::Purchase;
use crate::agent::target_of;
use crate::client::a2a::Outgoing;
use crate::client::{ClientError, ExpectedServer};
use crate::proto::a2a::tokens::PAYMENT_RECEIPT;
use crate::proto::headers::ACK_RECEIPT;
use crate::proto::{Quote, Token, quote};
use crate::{Agent, Code, Refusal};

pub(super) struct Wanted {
    request: Request<Bytes>,
    target: String,
    /// The name that the server gives it in a quote.
    pub(super) resource: String,
}

impl Wanted {
    pub(super) fn new(request: Request<Bytes>) -> Result<Self, ClientError> {
        let target = target_of(request.uri())?;
        let call = request.extensions().get::<Outgoing>().map(|outgoing| &outgoing.call);
        let resource = match call.and_then(|call| Some((call.message.as_deref()?, &call.params))) {
            Some((message, params)) => {
                quote::message_resource(&target, params.get("tenant"), message)
            }
            None => quote::http_resource(request.method(), &target, request.body()),
        };
        Ok(Self { request, target, resource })
    }

    /// Whether the caller has put a receipt in by itself.
    pub(super) fn has_receipt(request: &Request<Bytes>) -> bool {
        let message =
            request.extensions().get::<Outgoing>().and_then(|o| o.call.message.as_deref());
        request.headers().contains_key(ACK_RECEIPT)
            || message.is_some_and(|message| message.metadata().contains_key(PAYMENT_RECEIPT))
    }

    pub(super) fn is_json_rpc(&self) -> bool {
        let body = self.request.body();
        body.trim_ascii_start().starts_with(b"{")
            && serde_json::from_slice(body).is_ok_and(|call: Value| call.get("jsonrpc").is_some())
    }

    pub(super) fn attempt(
        &self,
        purchase: Option<&Purchase>,
    ) -> Result<Request<Bytes>, ClientError> {
        let mut request = self.request.clone();
        let Some(purchase) = purchase else { return Ok(request) };
        let receipt = purchase.receipt().as_str();
        let call = request.extensions().get::<Outgoing>().map(|outgoing| outgoing.call.clone());
        if let Some(mut call) = call.filter(|call| call.message.is_some()) {
            call.message = call.message.map(|message| {
                Arc::unwrap_or_clone(message).with_metadata(PAYMENT_RECEIPT, receipt).into()
            });
            *request.body_mut() = call.to_body().into();
            return Ok(request);
        }
        show_receipt(request.headers_mut(), purchase.receipt(), Some(purchase.quote()))?;
        Ok(request)
    }

    /// Only the signed token counts, never the JSON beside it.
    pub(super) async fn verify(&self, agent: &Agent, token: &Token) -> Result<Quote, Refusal> {
        let (claimed, _) = Quote::parse(token.clone())?;
        ExpectedServer::check(self.request.extensions().get(), &self.target, claimed.issuer())?;
        claimed.check_payable(agent.now())?;
        if let Some(terms) = &claimed.terms {
            let wrong =
                |what| Err(Refusal::new(Code::QuoteInvalid, format!("the quote is for {what}")));
            if terms.resource != self.resource {
                return wrong("another request");
            }
            if terms.caller.as_ref().is_some_and(|caller| caller != agent.did()) {
                return wrong("another caller");
            }
            if terms.redeem_by <= agent.now().unix() {
                let detail = "the quote's receipt could no longer be redeemed";
                return Err(Refusal::new(Code::QuoteExpired, detail));
            }
        }
        agent.verify_quote(token).await
    }
}

/// Puts a receipt where the server that signed its `quote` looks for it.
pub(in crate::client) fn show_receipt(
    headers: &mut HeaderMap,
    receipt: &Token,
    quote: Option<&Quote>,
) -> Result<(), ClientError> {
    headers.insert(ACK_RECEIPT, secret_header(receipt.as_str())?);
    // A quote without our terms is the SDK's, whose servers look only here.
    if quote.is_some_and(|quote| quote.terms.is_none()) {
        let bearer = secret_header(&format!("Bearer {}", receipt.as_str()))?;
        headers.entry(AUTHORIZATION).or_insert(bearer);
    }
    Ok(())
}

fn secret_header(text: &str) -> Result<HeaderValue, ClientError> {
    let mut value = HeaderValue::try_from(text).map_err(ClientError::request)?;
    value.set_sensitive(true);
    Ok(value)
}
