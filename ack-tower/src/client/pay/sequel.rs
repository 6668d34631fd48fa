//! Runs a call: sends its request, and decides what follows from the seller's answer.

use http::header::{HeaderValue, TE};

use super::call::{Call, Sequel};
use super::record::{Payment, Record, Step};
use super::refused::Shown;
use super::rejection::Rejection;
use super::verdict::{Judged, Verdict};
use super::{sending, upgrade};
use crate::client::fate::{Fate, tell};
use crate::client::marks::Prices;
use crate::client::transport::Outcome;
use crate::client::{ClientError, ClientErrorKind, Purchase};
use crate::gate::served::SPENT;
use crate::proto::Timestamp;
use crate::proto::headers::ACK_USE;
use crate::{Code, Error};

/// How often one call sends its request anew, as when other calls use up each pass that it finds.
const MAX_ROUNDS: usize = 1000;
const TRAILERS: HeaderValue = HeaderValue::from_static("trailers");

impl Call {
    pub(super) async fn run(mut self) -> Outcome {
        let outcome = if self.wanted.has::<Prices>() { self.ask().await } else { self.buy().await };
        self.let_go().await;
        outcome
    }

    async fn ask(&mut self) -> Outcome {
        let Judged { verdict, mut outcome, .. } = self.send_unpaid().await;
        if let (Verdict::Asked(demand), Ok(response)) = (verdict, &mut outcome)
            && self.payer.understands(&demand)
        {
            let orders = self.offers(&demand).await?.0.into_iter().map(|offer| offer.order);
            response.extensions_mut().insert(Prices(orders.collect()));
        }
        outcome
    }

    async fn buy(&mut self) -> Outcome {
        // A store that is down stops only calls that have a price. A balance is charged unasked,
        // so at an origin that keeps one, that may be any call.
        let mut trouble = match self.recall().await {
            Err(error) if self.meters.is_some() => return Err(error),
            recalled => recalled.err(),
        };
        if trouble.is_some() {
            self.let_go().await;
        }
        self.check_meters().await?;
        for _ in 0..MAX_ROUNDS {
            match self.send().await? {
                Sequel::End(outcome) => return outcome,
                Sequel::Pay(demand) => {
                    trouble.take().map_or(Ok(()), Err)?;
                    self.provide(&demand).await?;
                }
                Sequel::Again => {}
            }
        }
        Err(ClientError::new(ClientErrorKind::NotPaid, "other calls used up every pass first"))
    }

    /// Finds what can be shown before the seller has said anything: an earlier call's payment, or
    /// a pass.
    async fn recall(&mut self) -> Result<(), ClientError> {
        self.meters = self.route().meters().await?;
        upgrade::move_former_record(&self.payer, &self.wanted).await?;
        self.find_earlier(None).await?;
        if self.payment().is_none() { self.recall_pass().await } else { Ok(()) }
    }

    async fn send(&mut self) -> Result<Sequel, ClientError> {
        let payer = self.payer.clone();
        if let Some(held) = self.held.as_mut().filter(|_| !self.has_ordered) {
            payer.resume(held).await?;
            self.rejoin_pass().await?;
        }
        if self.meters.is_some() {
            // Over HTTP/1.1, a server sends a stream's charge only to a client that asks for it.
            self.wanted.request.headers_mut().entry(TE).or_insert(TRAILERS);
        }
        let record = self.held.as_ref().map(|held| held.record.clone());
        let Some(Record { key, payment: Some(payment), .. }) = record else {
            if self.meters.is_some() || self.held.as_ref().is_some_and(|it| !it.record.is_blank()) {
                return self.send_on_balance().await;
            }
            return Ok(self.try_unpaid().await);
        };
        let Step::Paid { proof, .. } = &payment.step else { return Ok(Sequel::Again) };
        let purchase = self.purchase(&payment)?;
        let (way, order) = (payer.way(payment.protocol)?, payment.order(payer.agent.did())?);
        let request = self.wanted.attempt(&key, Some((way, &order, proof)));
        let request = request.map_err(|error| error.with_purchase(Some(&purchase)))?;
        let is_safe = payment.is_served_once || request.method().is_safe();
        let attempt = (request, self.wanted.form);
        let mut judged = sending::until_answered(&payer, &mut self.next, attempt, is_safe).await;
        self.watch_charge(&mut judged).await;
        self.conclude(payment, judged).await
    }

    fn purchase(&self, payment: &Payment) -> Result<Purchase, ClientError> {
        let Step::Paid { proof, at } = &payment.step else {
            return Err(ClientError::new(
                ClientErrorKind::PaymentPending,
                "the payment has not ended",
            ));
        };
        let purchase = Purchase::new(&proof.receipt, Timestamp::from_unix(*at));
        let mut purchase = purchase.map_err(Error::from)?;
        purchase.is_earlier = !self.has_ordered;
        Ok(purchase)
    }

    async fn conclude(&mut self, payment: Payment, judged: Judged) -> Result<Sequel, ClientError> {
        // A top-up is credited even if its call is then asked for more.
        let is_credited = payment.is_top_up()
            && judged.headers().is_some_and(|headers| headers.get(ACK_USE) == Some(&SPENT));
        let is_taken = is_credited
            || matches!(
                judged.verdict,
                Verdict::Served | Verdict::Failed(Some(Code::SaleUnanswered))
            );
        let (payer, headers) = (self.payer.clone(), judged.headers().cloned());
        let mut settled = None;
        if let Some(held) = self.paying_record() {
            payer.settle(held, headers.as_ref(), is_taken).await;
            settled = held.record.payment.clone();
        }
        let purchase = self.purchase(settled.as_ref().unwrap_or(&payment))?;
        if is_taken {
            self.share_pass(purchase.quote()).await;
        }
        let rejection = Rejection::of(&judged, &payment, &purchase);
        let is_from_handler = judged.is_from_handler();
        let is_server_error = judged.status().is_some_and(|status| status.is_server_error());
        let Judged { verdict, outcome, is_whole, .. } = judged;
        let shown = Shown { payment, purchase, outcome };
        Ok(match (verdict, rejection) {
            (Verdict::Asked(demand), Some(why)) => self.turned_down(shown, why, Some(demand)).await,
            (_, Some(why)) => self.turned_down(shown, why, None).await,
            // The seller's word is on the top-up. An earlier run of the call may stand charged.
            (Verdict::Served, _) if is_credited && is_server_error => {
                self.drop_top_up();
                Sequel::End(tell(shown.outcome, Some(shown.purchase), Fate::Open))
            }
            (Verdict::Served, _) => {
                Sequel::End(self.deliver(shown.outcome, Some(shown.purchase), is_whole).await)
            }
            (Verdict::Failed(_), _) if is_from_handler => Sequel::End(self.failed(shown)),
            _ => Sequel::End(tell(shown.outcome, Some(shown.purchase), Fate::Open)),
        })
    }
}
