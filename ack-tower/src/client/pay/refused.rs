//! What follows when a seller does not serve a call for its payment.

use super::call::{Call, Sequel};
use super::record::{Payment, Stage};
use super::rejection::{Rejection, cause, is_about_key};
use crate::Code;
use crate::client::error::printable;
use crate::client::fate::{Fate, tell};
use crate::client::transport::Outcome;
use crate::client::{ClientError, ClientErrorKind, Purchase};
use crate::proto::headers::ACK_USE;
use crate::proto::random;
use crate::ways::buying::Demand;
use crate::ways::protocol::Protocol;

/// How often one call tops a balance up before it takes the seller for one that serves nothing.
const MAX_ORDERS: u32 = 3;

/// An attempt with a payment, and how it ended.
pub(super) struct Shown {
    pub(super) payment: Payment,
    pub(super) purchase: Purchase,
    pub(super) outcome: Outcome,
}

impl Call {
    /// Whether the payment is a pass that the seller has honoured, now or before.
    fn is_good_pass(&self, payment: &Payment) -> bool {
        payment.pass.is_some() && self.pass.is_none()
    }

    /// The handler has failed, and the payment is as good as before.
    pub(super) fn failed(&mut self, Shown { payment, purchase, outcome }: Shown) -> Outcome {
        let is_free_answer = outcome.as_ref().is_ok_and(|response| {
            response.status().as_u16() < 400 && response.headers().contains_key(ACK_USE)
        });
        let has_nothing_to_keep = self.is_good_pass(&payment);
        if let Some(held) = self.held.as_mut().filter(|held| held.record.stage != Stage::Served) {
            held.record.stage = Stage::Open;
            if has_nothing_to_keep && held.is_listed() {
                held.record.clear();
            } else if is_free_answer && held.is_listed() {
                // That call has had its answer. The payment is left for another.
                held.record.key = random::uuid().to_string();
            }
        }
        tell(outcome, Some(purchase), Fate::Open)
    }

    /// The seller will not answer for the payment. A pass that has run out is replaced. Any other
    /// payment stays with its call until the user says otherwise.
    pub(super) async fn turned_down(
        &mut self,
        shown: Shown,
        Rejection { code, cause: why }: Rejection,
        demand: Option<Demand>,
    ) -> Sequel {
        let is_good_pass = self.is_good_pass(&shown.payment);
        let Some(held) = &mut self.held else { return Sequel::End(shown.outcome) };
        let (is_named, was_served) = (!held.is_listed(), held.record.stage == Stage::Served);
        if code == Code::ReceiptMismatch && !self.is_quoted && !is_named && !is_good_pass {
            self.let_go().await;
            self.has_passed_over = true;
            return Sequel::Again;
        }
        let has_run_out = is_good_pass && !was_served && !is_about_key(code);
        if has_run_out && self.has_ordered && self.orders >= MAX_ORDERS {
            return Sequel::End(self.stop_topping_up(shown.purchase).await);
        }
        if self.may_pay_again || has_run_out {
            return self.replace(shown, code, demand, has_run_out).await;
        }
        if !was_served {
            held.record.stage = Stage::TurnedDown;
        }
        let Shown { payment, purchase, mut outcome } = shown;
        if let Some(demand) = demand {
            let reason = self.payer.way(payment.protocol).ok().and_then(|way| way.reason(&demand));
            let done = if payment.protocol == Protocol::Ack { "paid" } else { "sent a payment of" };
            let mut why = format!("the server was {done} {} and asks again", purchase.amount());
            why.extend(reason.map(|text| format!(": {}", printable(&text))));
            outcome = Err(ClientError::new(ClientErrorKind::NotHonoured, why));
        }
        let why = cause(Code::ReceiptSpent).filter(|_| was_served).unwrap_or(why);
        Sequel::End(tell(outcome, Some(purchase), Fate::TurnedDown(why)))
    }

    /// Takes the payment out of the call, which goes on without it if it may.
    async fn replace(
        &mut self,
        shown: Shown,
        code: Code,
        demand: Option<Demand>,
        has_run_out: bool,
    ) -> Sequel {
        let (payer, had_the_word) = (self.payer.clone(), self.may_pay_again);
        self.may_pay_again &= has_run_out;
        if let Some(held) = self.paying_record() {
            payer.give_up(held).await;
            held.record.clear();
        }
        self.leave_pass().await;
        let (pass, may_top_up) = (shown.payment.pass.as_ref(), shown.payment.is_top_up());
        if may_top_up && !is_about_key(code) {
            self.drop_top_up();
        } else {
            self.start_over().await;
        }
        if !is_about_key(code) {
            self.used_up = Some(shown.purchase.receipt().clone());
        }
        let may_go_on = !std::mem::take(&mut self.has_ordered) || may_top_up;
        match (demand.filter(|demand| payer.understands(demand)), pass) {
            _ if !may_go_on => {}
            (Some(demand), _) => return Sequel::Pay(demand),
            _ if had_the_word => return Sequel::Again,
            _ if code == Code::ReceiptMismatch && !self.is_quoted => return Sequel::Again,
            (None, Some(pass)) => self.forget_pass(&pass.name).await,
            (None, None) => {}
        }
        Sequel::End(tell(shown.outcome, Some(shown.purchase), Fate::Ended))
    }
}
