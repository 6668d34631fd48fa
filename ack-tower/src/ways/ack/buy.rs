//! Buying over ACK-Pay: a signed quote, a wallet that pays it, and the receipt.

use std::sync::Arc;

use async_trait::async_trait;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};

use super::wallet::Wallet;
use crate::proto::headers::ACK_RECEIPT;
use crate::proto::{Quote, Token, json};
use crate::ways::buying::{Buying, Carrier, Demand, Means, Offer, Proof, Subject};
use crate::ways::order::{Order, PayError};
use crate::ways::protocol::Protocol;
use crate::{Agent, Code, Error, Refusal};

#[derive(Clone)]
pub(crate) struct AckBuyer(pub(crate) Arc<dyn Wallet>);

impl AckBuyer {
    /// One offer for each option of a quote that has been checked.
    pub(crate) fn options(&self, agent: &Agent, quote: &Quote) -> Vec<Offer> {
        let offer = |option| Offer {
            order: Order::of_quote(agent.did(), quote, option),
            // A quote without our terms is the SDK's, whose servers take a receipt again and again.
            is_served_once: quote.terms.is_some(),
            is_last_resort: false,
            means: Arc::new(self.clone()),
        };
        quote.request().options().iter().map(offer).collect()
    }
}

/// Only the signed token counts, never the JSON beside it.
fn token_in(demand: &Demand) -> Option<Token> {
    json::parse(&demand.body).ok()?["paymentRequestToken"].as_str().map(Token::new)
}

/// The demand's quote, if it is the server's, payable, and for this request and caller.
pub(crate) async fn checked_quote(
    agent: &Agent,
    subject: &Subject<'_>,
    demand: &Demand,
) -> Result<Option<Quote>, Refusal> {
    let Some(token) = token_in(demand) else { return Ok(None) };
    let (claimed, _) = Quote::parse(token.clone())?;
    (subject.check_signer)(claimed.issuer())?;
    claimed.check_payable(agent.now())?;
    if let Some(terms) = &claimed.terms {
        let wrong =
            |what| Err(Refusal::new(Code::QuoteInvalid, format!("the quote is for {what}")));
        if terms.resource != subject.resource {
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
    agent.verify_quote(&token).await.map(Some)
}

#[async_trait]
impl Buying for AckBuyer {
    fn protocol(&self) -> Protocol {
        Protocol::Ack
    }

    fn is_offered(&self, demand: &Demand) -> bool {
        token_in(demand).is_some()
    }

    async fn offers(
        &self,
        agent: &Agent,
        subject: &Subject<'_>,
        demand: &Demand,
    ) -> Result<Vec<Offer>, Refusal> {
        let quote = checked_quote(agent, subject, demand).await?;
        Ok(quote.map(|quote| self.options(agent, &quote)).unwrap_or_default())
    }

    fn resumes(&self) -> Option<Arc<dyn Means>> {
        Some(Arc::new(self.clone()))
    }

    fn present(&self, order: &Order, proof: &Proof, carrier: Carrier<'_>) -> Result<(), Error> {
        let Some(place) = carrier.in_body else {
            return show_receipt(carrier.headers, proof.receipt.token(), Some(&order.quote));
        };
        *place = Some(proof.receipt.token().clone());
        Ok(())
    }
}

#[async_trait]
impl Means for AckBuyer {
    fn name(&self) -> Option<&str> {
        self.0.name()
    }

    async fn check(&self, order: &Order) -> Result<(), PayError> {
        self.0.check(order).await
    }

    async fn pay(&self, order: &Order) -> Result<Proof, PayError> {
        Ok(Proof { receipt: self.0.pay(order).await?.into(), wire: Default::default() })
    }
}

/// Puts a receipt where the server that signed its `quote` looks for it.
pub(crate) fn show_receipt(
    headers: &mut HeaderMap,
    receipt: &Token,
    quote: Option<&Quote>,
) -> Result<(), Error> {
    headers.insert(ACK_RECEIPT, secret_header(receipt.as_str())?);
    // A quote without our terms is the SDK's, whose servers look only here.
    if quote.is_some_and(|quote| quote.terms.is_none()) {
        let bearer = secret_header(&format!("Bearer {}", receipt.as_str()))?;
        headers.entry(AUTHORIZATION).or_insert(bearer);
    }
    Ok(())
}

fn secret_header(text: &str) -> Result<HeaderValue, Error> {
    let mut value = HeaderValue::try_from(text)
        .map_err(|_| Error::invalid("the receipt holds a character that a header cannot"))?;
    value.set_sensitive(true);
    Ok(value)
}
