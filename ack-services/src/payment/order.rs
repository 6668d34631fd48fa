//! From a payer's order to a stored payment.

use ack_axum::VerifiedPeer;
use ack_axum::proto::{Did, PaymentOption, Quote, Token};
use serde::Deserialize;
use uuid::Uuid;

use super::Inner;
use super::conversion::{Conversion, Rounding};
use super::issuer::names;
use super::record::{Progress, Record, Request, Step};
use crate::money::Sum;
use crate::problem::Problem;
use crate::rail::Transfer;
use crate::receipt::check_size;
use crate::{Error, ErrorKind};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Order {
    payment_request_token: Token,
    payment_option_id: String,
    max_charge: Option<Sum>,
}

impl Order {
    fn option<'a>(&self, quote: &'a Quote) -> Result<&'a PaymentOption, Problem> {
        let option = quote.request().option(&self.payment_option_id);
        option.ok_or_else(|| {
            Problem::refused("unknown_option", "the quote has no option with this id")
        })
    }
}

fn unsupported(detail: &str) -> Problem {
    Problem::refused("unsupported_option", detail)
}

impl Inner {
    /// The payment for this order: an earlier one, or else a new one.
    pub(super) async fn place(
        &self,
        peer: &VerifiedPeer,
        order: &Order,
    ) -> Result<Record, Problem> {
        let (payer, token) = (peer.did(), order.payment_request_token.as_str());
        // Before all checks: whatever has changed since, the payer must learn what it was charged.
        if let Some(record) = self.table.by_order(payer, token, &order.payment_option_id).await? {
            return Ok(record);
        }
        let quote = self.verify(order).await?;
        let asked = Transfer::for_option("", payer, order.option(&quote)?);
        let record =
            match self.table.by_request(payer, quote.issuer(), quote.request().id()).await? {
                Some(record) => record,
                None => self.table.insert(self.draft(peer, order, &quote).await?).await?,
            };
        if !record.transfer.pays_the_same(&asked)
            || record.request.reference.as_deref() != quote.request().reference()
        {
            let detail = format!("the payment {} is for this request, on other terms", record.id());
            return Err(Error::new(ErrorKind::Conflict, detail).into());
        }
        if record.request.token == token && record.request.option_id == order.payment_option_id {
            return Ok(record);
        }
        // Or else this order would start a payment of its own once that one has ended uncharged.
        Ok(self.table.attach(&record, token, &order.payment_option_id).await?)
    }

    pub(super) async fn verify(&self, order: &Order) -> Result<Quote, Problem> {
        let quote = self.agent.verify_quote(&order.payment_request_token).await;
        quote.map_err(|refusal| Problem::of("invalid_quote", &refusal))
    }

    /// Checks all that can be known before money moves.
    pub(super) async fn draft(
        &self,
        peer: &VerifiedPeer,
        order: &Order,
        quote: &Quote,
    ) -> Result<Record, Problem> {
        let (now, request, option) = (self.agent.now(), quote.request(), order.option(quote)?);
        check_size(quote, option)?;
        quote.check_payable(now).map_err(|refusal| Problem::of("quote_expired", &refusal))?;
        if option.payment_service().is_some_and(|named| !names(named, self.agent.did())) {
            return Err(unsupported("the option names another payment service"));
        }
        let receipt_service = self.issuer_for(quote, option.id()).cloned();
        let receipt_service = receipt_service.ok_or_else(|| {
            unsupported("the option wants a receipt that this service cannot get")
        })?;
        // A payer who writes the request could pick amounts that always round its way.
        let rounding = if quote.issuer() == peer.did() { Rounding::Up } else { self.rounding };
        let (rail, transfer, conversion) = self.route(peer.did(), option, rounding).await?;
        if let Some(Sum(most)) = &order.max_charge
            && !transfer.charge().le(most)
        {
            let detail = format!("the charge of {} is not within {most}", transfer.charge());
            return Err(Problem::refused("charge_too_high", detail));
        }
        let latest = now + self.hold_for;
        Ok(Record {
            step: Step::Screening,
            day_total: Sum(transfer.charge().clone()),
            transfer,
            rail,
            conversion,
            owner: peer.controller().cloned(),
            request: Request {
                token: quote.token().as_str().to_owned(),
                issuer: quote.issuer().clone(),
                id: request.id().to_owned(),
                option_id: option.id().to_owned(),
                description: request.description().map(str::to_owned),
                reference: request.reference().map(str::to_owned),
                callback: request.service_callback().map(str::to_owned),
            },
            receipt_service,
            created_at: now.unix(),
            expires_at: quote.expires_at().map_or(latest, |time| time.min(latest)).unix(),
            progress: Progress::default(),
        })
    }

    /// The first rail that can charge the payer, in the option's currency or at a known rate.
    /// Of its currencies, the first that covers the charge, or else the first.
    async fn route(
        &self,
        payer: &Did,
        option: &PaymentOption,
        rounding: Rounding,
    ) -> Result<(String, Transfer, Option<Conversion>), Problem> {
        let transfer = Transfer::for_option(&Uuid::new_v4().to_string(), payer, option);
        for rail in &self.rails {
            let mut first = None;
            for currency in rail.currencies(&transfer).await? {
                let Some((transfer, conversion)) =
                    self.price(&transfer, &currency, rounding).await?
                else {
                    continue;
                };
                if rail.covers(&transfer).await? {
                    return Ok((rail.name().to_owned(), transfer, conversion));
                }
                first.get_or_insert((rail.name().to_owned(), transfer, conversion));
            }
            if let Some(first) = first {
                return Ok(first);
            }
        }
        Err(unsupported(
            "the payer has no account here that can pay this amount to this recipient on this network",
        ))
    }

    /// The transfer as it is charged in `currency`, if it can be.
    async fn price(
        &self,
        transfer: &Transfer,
        currency: &str,
        rounding: Rounding,
    ) -> Result<Option<(Transfer, Option<Conversion>)>, Error> {
        let amount = transfer.amount();
        if currency == amount.currency() {
            return Ok(Some((transfer.clone(), None)));
        }
        let rate = self.rates.rate(amount.currency(), currency).await?;
        Ok(rate.filter(|rate| rate.charges_in(currency)).and_then(|rate| {
            let charged = transfer.clone().charging(rate.convert(amount, rounding)?);
            Some((charged, Some(Conversion { rate: rate.to_string(), rounding })))
        }))
    }
}
