//! From a payer's order to a stored payment.

use ack_axum::VerifiedPeer;
use ack_axum::grant::VerifiedGrant;
use ack_axum::proto::{Did, PaymentOption, Quote, Timestamp, Token};
use serde::Deserialize;
use uuid::Uuid;

use super::conversion::{Conversion, Rounding};
use super::grant_chain::Chain;
use super::issuer::names;
use super::processor::Processor;
use super::record::{Progress, Record, Request};
use super::step::Step;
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

impl Processor {
    /// The payment for this order: an earlier one, or else a new one.
    pub(super) async fn place(
        &self,
        peer: &VerifiedPeer,
        grant: Option<&VerifiedGrant>,
        order: &Order,
    ) -> Result<Record, Problem> {
        // Before all checks: whatever has changed since, the payer must learn what it was charged.
        if let Some(record) = self.by_order(peer.did(), order).await? {
            return Ok(record);
        }
        let quote = match self.verify(order).await {
            Ok(quote) => quote,
            Err(refusal) => return self.await_order(peer.did(), order).await?.ok_or(refusal),
        };
        let record = match self.draft(peer, grant, order, &quote).await {
            Ok(draft) => self.store(draft).await?,
            Err(refusal) => self.by_request(peer.did(), &quote).await?.ok_or(refusal)?,
        };
        self.tie(record, order, &quote).await
    }

    /// The payment that an earlier order began, for a payer who may begin no more.
    pub(super) async fn find(&self, payer: &Did, order: &Order) -> Result<Option<Record>, Problem> {
        if let Some(record) = self.await_order(payer, order).await? {
            return Ok(Some(record));
        }
        // No quote is verified, and so nothing is fetched, on the word of one who never paid here.
        if !self.table.knows_payer(payer).await? {
            return Ok(None);
        }
        let quote = self.verify(order).await?;
        match self.by_request(payer, &quote).await? {
            Some(record) => self.tie(record, order, &quote).await.map(Some),
            None => Ok(None),
        }
    }

    async fn by_order(&self, payer: &Did, order: &Order) -> Result<Option<Record>, Error> {
        let token = order.payment_request_token.as_str();
        self.table.by_order(payer, token, &order.payment_option_id).await
    }

    async fn await_order(&self, payer: &Did, order: &Order) -> Result<Option<Record>, Error> {
        let token = order.payment_request_token.as_str();
        self.table.await_order(payer, token, &order.payment_option_id).await
    }

    async fn by_request(&self, payer: &Did, quote: &Quote) -> Result<Option<Record>, Error> {
        self.table.by_request(payer, quote.issuer(), quote.request().id()).await
    }

    /// Makes the payment for the order's request the order's own, if it is on the same terms.
    async fn tie(&self, record: Record, order: &Order, quote: &Quote) -> Result<Record, Problem> {
        let token = order.payment_request_token.as_str();
        let asked = Transfer::for_option("", record.transfer.payer(), order.option(quote)?);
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
        grant: Option<&VerifiedGrant>,
        order: &Order,
        quote: &Quote,
    ) -> Result<Record, Problem> {
        let (now, request, option) = (self.agent.now(), quote.request(), order.option(quote)?);
        check_size(quote, option)?;
        quote.check_payable(now).map_err(|refusal| Problem::of("quote_expired", &refusal))?;
        if option.payment_service().is_some_and(|named| !names(named, self.agent.did())) {
            return Err(unsupported("the option names another payment service"));
        }
        let receipt_service = self.issuers.wanted_by(quote, option.id()).cloned();
        let receipt_service = receipt_service.ok_or_else(|| {
            unsupported("the option wants a receipt that this service cannot get")
        })?;
        // A payer who writes the request could pick amounts that always round its way.
        let rounding = if quote.issuer() == peer.did() { Rounding::Up } else { self.rounding };
        let allowance = grant.map(Chain::read).transpose()?;
        let payer = allowance.as_ref().map_or(peer.did(), |chain| &chain.owner);
        let credential = self.admit(peer, payer).await?;
        let is_counted = |currency: &str| allowance.iter().all(|chain| chain.counts_in(currency));
        let (rail, transfer, conversion) = self.route(payer, option, rounding, is_counted).await?;
        if let Some(chain) = &allowance {
            let allows_fees = self.allowances.as_ref().is_some_and(|it| it.allows_uncounted_fees);
            chain.check(self.rail(&rail)?, &transfer, allows_fees)?;
        }
        if let Some(Sum(most)) = &order.max_charge
            && !transfer.charge().le(most)
        {
            let detail = format!("the charge of {} is not within {most}", transfer.charge());
            return Err(Problem::refused("charge_too_high", detail));
        }
        let last_allowed = allowance.as_ref().map(|chain| Timestamp::from_unix(chain.expires_at()));
        let latest = last_allowed.unwrap_or(Timestamp::MAX).min(now + self.hold_for);
        Ok(Record {
            step: Step::Screening,
            day_total: Sum(transfer.charge().clone()),
            transfer,
            rail,
            conversion,
            owner: peer.controller().cloned(),
            credential,
            allowance,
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
            receipt_entry: None,
        })
    }

    /// The first rail that can charge the payer, in the option's currency or at a known rate.
    /// Of its currencies, the first that covers the charge, or else the first. A currency in which
    /// the allowance does not count comes last, and will be refused.
    async fn route(
        &self,
        payer: &Did,
        option: &PaymentOption,
        rounding: Rounding,
        is_counted: impl Fn(&str) -> bool,
    ) -> Result<(String, Transfer, Option<Conversion>), Problem> {
        let transfer = Transfer::for_option(&Uuid::new_v4().to_string(), payer, option);
        for rail in &self.rails {
            let (mut first, mut uncounted) = (None, None);
            let currencies = rail.currencies(&transfer).await?;
            let has_choice = currencies.len() > 1;
            for currency in currencies {
                let Some((transfer, conversion)) =
                    self.price(&transfer, &currency, rounding).await?
                else {
                    continue;
                };
                if !is_counted(&currency) {
                    uncounted.get_or_insert((rail.name().to_owned(), transfer, conversion));
                    continue;
                }
                if !has_choice || rail.covers(&transfer).await? {
                    return Ok((rail.name().to_owned(), transfer, conversion));
                }
                first.get_or_insert((rail.name().to_owned(), transfer, conversion));
            }
            if let Some(first) = first.or(uncounted) {
                return Ok(first);
            }
        }
        let objection = self.rails.iter().find_map(|rail| rail.objection(&transfer));
        Err(unsupported(objection.as_deref().unwrap_or(
            "the payer has no account here that can pay this amount to this recipient on this network",
        )))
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
