//! A request that may have a price: finding and checking its quote, and adding a receipt to it.

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{Request, Response, StatusCode};
use serde_json::Value;

use super::Purchase;
use crate::agent::target_of;
use crate::body::Peeked;
use crate::client::a2a::{Outgoing, Replies};
use crate::client::request::secret_header;
use crate::client::response::MAX_NOTICE_BYTES;
use crate::client::{ClientError, ExpectedServer};
use crate::proto::a2a::tokens::PAYMENT_RECEIPT;
use crate::proto::headers::ACK_RECEIPT;
use crate::proto::{Quote, Token, json, quote};
use crate::{Agent, Body, Code, Refusal};

pub(super) struct Wanted {
    request: Request<Bytes>,
    target: String,
    /// The name that the server gives it in a quote.
    pub(super) resource: String,
}

/// What a response means to a payer.
pub(super) enum Verdict {
    Quoted(Token),
    Served(Response<Body>),
    /// It failed, with this code if the server gave one.
    Failed(Response<Body>, Option<Code>),
}

impl Wanted {
    pub(super) fn new(request: Request<Bytes>) -> Result<Self, ClientError> {
        let target = target_of(request.uri())?;
        let call = request.extensions().get::<Outgoing>().map(|outgoing| &outgoing.call);
        let resource = match call.and_then(|call| Some((call.message.as_ref()?, &call.params))) {
            Some((message, params)) => {
                quote::message_resource(&target, params.get("tenant"), message)
            }
            None => quote::http_resource(request.method(), &target, request.body()),
        };
        Ok(Self { request, target, resource })
    }

    /// Whether the caller has put a receipt in by itself.
    pub(super) fn has_receipt(request: &Request<Bytes>) -> bool {
        let message = request.extensions().get::<Outgoing>().and_then(|o| o.call.message.as_ref());
        request.headers().contains_key(ACK_RECEIPT)
            || message.is_some_and(|message| message.metadata().contains_key(PAYMENT_RECEIPT))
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
            call.message =
                call.message.map(|message| message.with_metadata(PAYMENT_RECEIPT, receipt));
            *request.body_mut() = call.to_body().into();
            return Ok(request);
        }
        request.headers_mut().insert(ACK_RECEIPT, secret_header(receipt)?);
        // A quote without our terms is the SDK's, whose servers look only here.
        if purchase.quote().terms.is_none() {
            let bearer = secret_header(&format!("Bearer {receipt}"))?;
            request.headers_mut().entry(AUTHORIZATION).or_insert(bearer);
        }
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
        }
        agent.verify_quote(token).await
    }
}

fn quote_in(offer: &Value) -> Option<Token> {
    offer["paymentRequestToken"].as_str().map(Token::new)
}

impl Verdict {
    /// A 402 without a quote is some other protocol's, and is just a failure.
    pub(super) async fn of(response: Response<Body>) -> Self {
        if let Some(replies) = response.extensions().get::<Replies>() {
            return replies.offer().and_then(quote_in).map_or(Self::Served(response), Self::Quoted);
        }
        let status = response.status();
        if status.as_u16() < 400 {
            return Self::Served(response);
        }
        if !matches!(status.as_u16(), 402 | 403 | 409) {
            return Self::Failed(response, None);
        }
        let (head, body) = response.into_parts();
        let body = body.peek(MAX_NOTICE_BYTES).await;
        let said = match &body {
            Peeked::Whole(bytes) => json::parse(bytes).unwrap_or_default(),
            Peeked::Other(_) => Value::Null,
        };
        match quote_in(&said).filter(|_| status == StatusCode::PAYMENT_REQUIRED) {
            Some(token) => Self::Quoted(token),
            None => {
                let code = said["code"].as_str().and_then(Code::from_name);
                Self::Failed(Response::from_parts(head, body.into()), code)
            }
        }
    }
}

/// Whether one payment of the quote buys more than one request.
pub(super) fn is_pass(quote: &Quote) -> bool {
    quote.terms.as_ref().is_some_and(|terms| terms.uses.is_none_or(|count| count.get() > 1))
}

/// Whether a refusal means that the receipt will never work again.
pub(super) fn ends_receipt(code: Option<Code>) -> bool {
    matches!(code, Some(Code::ReceiptSpent | Code::ReceiptExpired | Code::ReceiptRevoked))
}
