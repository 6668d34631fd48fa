//! Sends a call's request, and decides what follows from the seller's answer.

use http::header::LOCATION;

use super::call::Call;
use super::delivery::Delivery;
use super::handover::Pending;
use super::held::{Found, Held, Place};
use super::record::{Payment, Record, Stage, Step};
use super::sending;
use super::verdict::{Judged, Verdict};
use crate::client::Purchase;
use crate::client::fate::{Fate, tell};
use crate::client::marks::{FollowsRedirects, Prices};
use crate::client::transport::Outcome;
use crate::client::{ClientError, ClientErrorKind};
use crate::gate::served::SPENT;
use crate::proto::headers::ACK_USE;
use crate::proto::{Timestamp, random};
use crate::ways::buying::Demand;
use crate::{Code, Error};

/// How often one call sends its request anew, as when other calls use up each pass that it finds.
const MAX_ROUNDS: usize = 1000;

/// How often one call tops a balance up that other calls drain first.
const MAX_ORDERS: u32 = 3;

enum Sequel {
    End(Outcome),
    Pay(Demand),
    /// Send the request again, with what the call has now.
    Again,
}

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
            let orders = self.offers(&demand).await?.into_iter().map(|offer| offer.order);
            response.extensions_mut().insert(Prices(orders.collect()));
        }
        outcome
    }

    async fn buy(&mut self) -> Outcome {
        // A store that is down stops only calls that have a price.
        let mut trouble = self.recall().await.err();
        if trouble.is_some() {
            self.let_go().await;
        }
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

    async fn send_unpaid(&mut self) -> Judged {
        let (wanted, body_time) = (&self.wanted, self.payer.agent.limits().body_time);
        Judged::of(self.next.send(wanted.request.clone()).await, wanted.form, false, body_time)
            .await
    }

    async fn send(&mut self) -> Result<Sequel, ClientError> {
        let payer = self.payer.clone();
        if let Some(held) = self.held.as_mut().filter(|_| !self.has_ordered) {
            payer.resume(held).await?;
            self.rejoin_pass().await?;
        }
        let record = self.held.as_ref().map(|held| held.record.clone());
        let Some(Record { key, payment: Some(payment), .. }) = record else {
            let Judged { verdict, outcome, .. } = self.send_unpaid().await;
            return Ok(match verdict {
                Verdict::Asked(demand) if payer.understands(&demand) => Sequel::Pay(demand),
                _ => Sequel::End(outcome),
            });
        };
        let Step::Paid { proof, at } = &payment.step else { return Ok(Sequel::Again) };
        let purchase = Purchase::new(proof.receipt.clone(), Timestamp::from_unix(*at));
        let mut purchase = purchase.map_err(Error::from)?;
        purchase.is_earlier = !self.has_ordered;
        let (way, order) = (payer.way(payment.protocol)?, payment.order(payer.agent.did())?);
        let request = self.wanted.attempt(&key, Some((way, &order, proof)));
        let request = request.map_err(|error| error.with_purchase(Some(&purchase)))?;
        let is_safe = payment.is_served_once || request.method().is_safe();
        let attempt = (request, self.wanted.form);
        let judged = sending::until_answered(&payer, &mut self.next, attempt, is_safe).await;
        self.conclude(&payment, purchase, judged).await
    }

    async fn conclude(
        &mut self,
        payment: &Payment,
        purchase: Purchase,
        judged: Judged,
    ) -> Result<Sequel, ClientError> {
        // A top-up is credited even if its call is then asked for more.
        let is_top_up =
            purchase.quote().terms.as_ref().is_some_and(|terms| terms.balance.is_some());
        let is_credited =
            is_top_up && judged.headers().is_some_and(|all| all.get(ACK_USE) == Some(&SPENT));
        let Judged { verdict, outcome, is_whole } = judged;
        let is_lost = matches!(verdict, Verdict::Failed(Some(Code::SaleUnanswered)));
        if (is_credited || is_lost || matches!(verdict, Verdict::Served))
            && let Some(mut pass) = self.pass.take()
        {
            pass.record.serve_as_pass(purchase.quote());
            pass.keep().await;
        }
        let is_good_pass = payment.pass.is_some() && self.pass.is_none();
        let (demand, code) = match verdict {
            Verdict::Served => {
                return Ok(Sequel::End(self.deliver(outcome, purchase, is_whole).await));
            }
            Verdict::Asked(demand) => (Some(demand), Code::PaymentRequired),
            Verdict::Failed(Some(code)) if cause(code).is_some() => (None, code),
            Verdict::Failed(_) => {
                return Ok(Sequel::End(self.fail(outcome, purchase, is_good_pass)));
            }
            Verdict::InProgress(_) | Verdict::Unknown => {
                return Ok(Sequel::End(tell(outcome, Some(purchase), Fate::Open)));
            }
        };
        let may_pay_again = self.may_pay_again;
        let Some(held) = &mut self.held else { return Ok(Sequel::End(outcome)) };
        let was_served = held.record.stage == Stage::Served;
        if code == Code::ReceiptMismatch && !self.is_quoted && held.is_listed() && !is_good_pass {
            self.let_go().await;
            self.has_passed_over = true;
            return Ok(Sequel::Again);
        }
        let is_named_loss = !held.is_listed() && (was_served || is_lost);
        let is_run_out = is_good_pass && !is_named_loss;
        if may_pay_again || is_run_out {
            self.may_pay_again &= is_run_out;
            held.record.clear();
            if let Some(held) = self.held.take_if(|held| held.is_listed()) {
                held.remove().await;
            }
            if let Some(mut pass) = self.pass.take() {
                pass.record.clear();
                pass.release().await;
            }
            if !is_lost {
                self.used_up = Some(purchase.receipt().clone());
            }
            let may_go_on =
                !std::mem::take(&mut self.has_ordered) || (is_credited && self.orders < MAX_ORDERS);
            match demand.filter(|demand| self.payer.understands(demand)) {
                _ if !may_go_on => {}
                Some(demand) => return Ok(Sequel::Pay(demand)),
                None if may_pay_again => return Ok(Sequel::Again),
                None if code == Code::ReceiptMismatch && !self.is_quoted => {
                    return Ok(Sequel::Again);
                }
                _ => self.forget_pass(payment).await,
            }
            return Ok(Sequel::End(tell(outcome, Some(purchase), Fate::Ended)));
        }
        if !was_served {
            held.record.stage = Stage::TurnedDown;
        }
        let outcome = match code {
            Code::PaymentRequired => {
                let why = format!("the server was paid {} and asks again", purchase.amount());
                Err(ClientError::new(ClientErrorKind::NotHonoured, why))
            }
            _ => outcome,
        };
        let cause = cause(if was_served { Code::ReceiptSpent } else { code }).unwrap_or_default();
        Ok(Sequel::End(tell(outcome, Some(purchase), Fate::TurnedDown(cause))))
    }

    /// The seller has not served the call, and has nothing against its payment.
    fn fail(&mut self, outcome: Outcome, purchase: Purchase, is_good_pass: bool) -> Outcome {
        let is_free_answer = outcome.as_ref().is_ok_and(|response| {
            response.status().as_u16() < 400 && response.headers().contains_key(ACK_USE)
        });
        let is_definite = outcome.as_ref().map_or_else(|error| error.status().is_some(), |_| true);
        if let Some(held) = self.held.as_mut().filter(|held| held.record.stage != Stage::Served) {
            held.record.stage = Stage::Open;
            if is_good_pass && is_definite && held.is_listed() {
                held.record.clear();
            } else if is_free_answer && held.is_listed() {
                // That call has had its answer. The payment is left for another.
                held.record.key = random::uuid().to_string();
            }
        }
        tell(outcome, Some(purchase), Fate::Open)
    }

    async fn deliver(
        &mut self,
        outcome: Outcome,
        mut purchase: Purchase,
        is_whole: bool,
    ) -> Outcome {
        let Some(mut held) = self.held.take() else { return outcome };
        if held.record.stage == Stage::TurnedDown {
            held.record.stage = Stage::Open;
        }
        let delivery = Delivery::new(held, self.payer.kept_until());
        let is_success = outcome.as_ref().is_ok_and(|response| response.status().as_u16() < 400);
        let ends_call = !(is_success && self.payer.settings.waits_for_confirmation);
        if !ends_call {
            let delivery = delivery.clone();
            purchase.on_confirm(move || {
                let delivery = delivery.clone();
                Box::pin(async move { delivery.complete().await })
            });
        }
        let fate = if is_success { Fate::Served } else { Fate::Ended };
        let mut outcome = tell(outcome, Some(purchase), fate);
        let pending = Pending { delivery, ends_call };
        match &mut outcome {
            Ok(response)
                if response.status().is_redirection()
                    && response.headers().contains_key(LOCATION)
                    && self.wanted.has::<FollowsRedirects>() =>
            {
                response.extensions_mut().insert(pending);
            }
            Ok(response) => pending.hand_over(response, is_whole).await,
            Err(_) => pending.delivery.complete().await,
        }
        outcome
    }

    /// Gives up a pass that the seller has complained about. Another call may have bought a new one
    /// meanwhile, and that one stays.
    async fn forget_pass(&self, payment: &Payment) {
        let (Some(used), Some(receipt)) = (&payment.pass, &self.used_up) else { return };
        let (place, blank) = (Place::Pass { name: &used.name }, Record::new("", String::new()));
        let is_other = |pass: &Record| pass.receipt() != Some(receipt);
        match Held::wait_for(&self.payer.holder, place, &blank, is_other).await {
            Ok(Found::Held(pass)) => pass.remove().await,
            Ok(Found::Shared(_)) => {}
            Err(error) => tracing::warn!(%error, "a pass that was refused will be shown again"),
        }
    }
}

/// The likely cause, if this refusal means that the payment will not get the call its answer.
fn cause(code: Code) -> Option<&'static str> {
    Some(match code {
        Code::PaymentRequired => {
            "a gateway in front of the server may be dropping the header that carries the payment"
        }
        Code::ReceiptInvalid => "the server may not trust the issuer of this wallet's receipts",
        Code::ReceiptMismatch => "something on the way may be changing the request",
        Code::ReceiptSpent => "the payment has been used, and the server has kept no answer",
        Code::ReceiptExpired => "the payment was not used in time",
        Code::ReceiptRevoked => "the payment may have been refunded",
        Code::SaleUnanswered => "the seller has recorded the loss, and can refund it",
        Code::IdempotencyKeyReused => "the server knows this Idempotency-Key for another request",
        _ => return None,
    })
}
