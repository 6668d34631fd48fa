//! From a payer's order to a stored payment.

use ack_axum::VerifiedPeer;
use ack_axum::proto::{Did, PaymentOption, Quote, Token};
use serde::Deserialize;
use uuid::Uuid;

use super::Inner;
use super::conversion::Conversion;
use super::issuer::names;
use super::record::{Progress, Record, Request, Step};
use crate::money::Sum;
use crate::problem::Problem;
use crate::rail::Transfer;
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
        Ok(record)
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
        quote.check_payable(now).map_err(|refusal| Problem::of("quote_expired", &refusal))?;
        if option.payment_service().is_some_and(|named| !names(named, self.agent.did())) {
            return Err(unsupported("the option names another payment service"));
        }
        let receipt_service = self.issuer_for(quote, option.id()).cloned();
        let receipt_service = receipt_service.ok_or_else(|| {
            unsupported("the option wants a receipt that this service cannot get")
        })?;
        let (rail, transfer, conversion) = self.route(peer.did(), option).await?;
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
    async fn route(
        &self,
        payer: &Did,
        option: &PaymentOption,
    ) -> Result<(String, Transfer, Option<Conversion>), Problem> {
        let transfer = Transfer::for_option(&Uuid::new_v4().to_string(), payer, option);
        let (amount, rounding) = (option.amount(), self.rounding);
        for rail in &self.rails {
            for currency in rail.currencies(&transfer).await? {
                if currency == amount.currency() {
                    return Ok((rail.name().to_owned(), transfer, None));
                }
                let rate = self.rates.rate(amount.currency(), &currency).await?;
                if let Some(rate) = rate.filter(|rate| rate.charges_in(&currency))
                    && let Some(charge) = rate.convert(amount, rounding)
                {
                    let conversion = Conversion { rate: rate.to_string(), rounding };
                    return Ok((
                        rail.name().to_owned(),
                        transfer.charging(charge),
                        Some(conversion),
                    ));
                }
            }
        }
        Err(unsupported(
            "the payer has no account here that can pay this amount to this recipient on this network",
        ))
    }
}
