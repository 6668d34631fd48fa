//! Calls that draw on a prepaid balance. They show no payment, and are known by their key alone.

use super::call::{Call, Sequel};
use super::record::Stage;
use super::rejection::{cause, is_about_key};
use super::sending;
use super::verdict::{Judged, Verdict};
use crate::Code;
use crate::client::fate::{Fate, tell};
use crate::client::transport::Outcome;
use crate::client::{ClientError, ClientErrorKind, Purchase};
use crate::proto::headers::{ACK_BALANCE, IDEMPOTENT_REPLAYED};
use crate::proto::{Quote, Tariff};

const NO_LONGER_CALLED: &str = "it is no longer called";

impl Call {
    /// Whether the route is known to draw on a balance.
    fn is_metered(&self) -> bool {
        self.meters.as_ref().is_some_and(|meters| meters.routes.contains_key(&self.wanted.route()))
    }

    /// Refuses to go on with a seller that has taken more than it quoted. Any of its routes may
    /// draw on the balance, so none is called.
    pub(super) async fn check_meters(&mut self) -> Result<(), ClientError> {
        let overcharge = self.meters.as_ref().and_then(|meters| meters.overcharge.clone());
        let Some(what) = overcharge else { return Ok(()) };
        if std::mem::take(&mut self.may_pay_again) {
            self.meters = Some(self.route().forgive().await?);
            return Ok(());
        }
        let error = ClientError::new(ClientErrorKind::OverBudget, what);
        Err(error.turned_down(NO_LONGER_CALLED))
    }

    /// Ends a call whose top-ups were all credited and gone at once, and the trade with its seller.
    pub(super) async fn stop_topping_up(&mut self, last: Purchase) -> Outcome {
        let (origin, count) = (&self.wanted.origin, self.orders);
        let what = format!("{origin} took {count} top-ups for one call, and did not serve it");
        self.start_over().await;
        let error = match self.route().stop(&what).await {
            Ok(_) => ClientError::new(ClientErrorKind::NotHonoured, what),
            Err(error) => error.into(),
        };
        tell(Err(error), Some(last), Fate::TurnedDown(NO_LONGER_CALLED))
    }

    /// Notes a quote's terms if it is for a top-up, and says whether it is.
    pub(super) async fn note_tariff(&mut self, quote: &Quote) -> Result<bool, ClientError> {
        let Some(balance) = quote.terms.as_ref().and_then(|terms| terms.balance.clone()) else {
            return Ok(false);
        };
        let tariff: Tariff = serde_json::from_value(balance).map_err(|error| {
            let why = format!("the terms of its balance cannot be read: {error}");
            ClientError::unverified(crate::Refusal::new(Code::QuoteInvalid, why))
        })?;
        self.meters = Some(self.route().quoted(&tariff).await?);
        self.check_meters().await?;
        Ok(true)
    }

    /// Sends the request to an origin that keeps a balance. Its key is stored first, so that the
    /// repeated call is not charged twice.
    pub(super) async fn send_on_balance(&mut self) -> Result<Sequel, ClientError> {
        let is_metered = self.is_metered();
        let held = match self.own_record().await {
            // It may be a redirect, before or after the request that the caller's key stands for.
            Err(error) if error.code() == Some(Code::IdempotencyKeyReused) && !is_metered => {
                return Ok(self.try_unpaid().await);
            }
            held => held?,
        };
        if held.record.payment.is_some() {
            return Ok(Sequel::Again);
        }
        let was_charged = matches!(held.record.stage, Stage::Served | Stage::TurnedDown);
        let is_repeat = held.record.stage != Stage::Open;
        if !is_repeat {
            held.record.stage = Stage::Sent;
            held.save().await?;
        }
        let key = held.record.key.clone();
        let request = self.wanted.attempt(&key, None)?;
        let is_safe = is_metered || request.method().is_safe();
        let attempt = (request, self.wanted.form);
        let mut judged =
            sending::until_answered(&self.payer, &mut self.next, attempt, is_safe).await;
        self.watch_charge(&mut judged).await;
        let [has_balance, is_replayed] = [ACK_BALANCE, IDEMPOTENT_REPLAYED]
            .map(|name| judged.headers().is_some_and(|headers| headers.contains_key(name)));
        let is_repeat = is_repeat || judged.is_retry;
        let status = judged.status().unwrap_or_default();
        let may_be_charged = match judged.is_from_handler() {
            // A second run that fails leaves the charge of the first.
            true => is_repeat && status.is_server_error() && !is_replayed,
            false => is_metered || is_repeat || !status.is_client_error(),
        };
        let Judged { verdict, outcome, is_whole, .. } = judged;
        let loss = match verdict {
            Verdict::Served if has_balance || outcome.is_err() => {
                return Ok(Sequel::End(self.deliver(outcome, None, is_whole).await));
            }
            Verdict::InProgress(_) | Verdict::Unknown => return Ok(Sequel::End(outcome)),
            Verdict::Failed(Some(Code::SaleUnanswered)) => Code::SaleUnanswered,
            Verdict::Failed(Some(code)) if is_metered && is_about_key(code) => code,
            Verdict::Asked(_) if was_charged => Code::ReceiptSpent,
            // The top-up goes with the same key, under which an earlier run may stand charged.
            Verdict::Asked(demand) if is_repeat && has_balance => {
                let can_pay = self.payer.understands(&demand);
                return Ok(if can_pay { Sequel::Pay(demand) } else { Sequel::End(outcome) });
            }
            Verdict::Failed(_) if may_be_charged => return Ok(Sequel::End(outcome)),
            _ if was_charged => return Ok(Sequel::End(outcome)),
            verdict => {
                self.start_over().await;
                return Ok(match verdict {
                    Verdict::Asked(demand) if self.payer.understands(&demand) => {
                        Sequel::Pay(demand)
                    }
                    _ => Sequel::End(outcome),
                });
            }
        };
        if std::mem::take(&mut self.may_pay_again) {
            self.start_over().await;
            return Ok(Sequel::Again);
        }
        self.held.iter_mut().for_each(|held| held.record.stage = Stage::TurnedDown);
        Ok(Sequel::End(tell(outcome, None, Fate::TurnedDown(cause(loss).unwrap_or_default()))))
    }

    /// Checks the charge that an answer tells, and learns that its route is metered.
    pub(super) async fn watch_charge(&self, judged: &mut Judged) {
        if let Ok(response) = &mut judged.outcome
            && response.headers().contains_key(ACK_BALANCE)
        {
            self.route().watch(response).await;
        }
    }
}
