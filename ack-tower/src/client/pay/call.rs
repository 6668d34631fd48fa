//! One call of a paying client, from its first request to its answer.
//!
//! ```text
//! earlier record? ─ no ─▶ pass? ─ no ─▶ send unpaid ─ 402 ─▶ chosen ─▶ ordered ─▶ paid
//!       │ yes               │ yes                                                  │
//!       └───────────────────┴──────────────▶ send with key and payment ◀───────────┘
//!                                              │            │            │
//!                                            served       failed     turned down
//!                                         ends with its   stays     stays until the user
//!                                            answer        open     says "pay again"
//! ```
//!
//! This file has the call and its own record. `sequel` runs it, and `providing`, `passes`,
//! `metered`, `refused` and `handover` have its steps.

use std::sync::Arc;

use super::held::{Held, Place};
use super::lookup;
use super::meters::{Meters, Route};
use super::payer::Payer;
use super::record::{Payment, Record, Stage};
use super::wanted::Wanted;
use crate::Code;
use crate::client::transport::{Next, Outcome};
use crate::client::{ClientError, PayAgain};
use crate::proto::{Did, Token, random};
use crate::ways::buying::Demand;

pub(super) struct Call {
    pub(super) payer: Arc<Payer>,
    pub(super) next: Next,
    pub(super) wanted: Wanted,
    /// The call's own record, once it needs one.
    pub(super) held: Option<Held>,
    /// A pass that has not been honoured yet. Other calls wait, so that they buy one between them.
    pub(super) pass: Option<Held>,
    /// The pass or top-up that this call has found to be used up.
    pub(super) used_up: Option<Token>,
    /// What is known of the origin's balances, if it keeps any.
    pub(super) meters: Option<Meters>,
    /// Whether a quote has told which variant of the resource the request is for.
    pub(super) is_quoted: bool,
    /// Whether an earlier call's record was left because it may be for another variant.
    pub(super) has_passed_over: bool,
    /// Whether this call has ordered the payment that it shows.
    pub(super) has_ordered: bool,
    /// How many payments it has ordered. Only a balance that others drain takes more than one.
    pub(super) orders: u32,
    /// Whether it has the user's word to give an earlier payment up. That counts for one payment.
    pub(super) may_pay_again: bool,
}

/// What follows an answer.
pub(super) enum Sequel {
    End(Outcome),
    Pay(Demand),
    /// Send the request again, with what the call has now.
    Again,
}

impl Call {
    pub(super) fn new(payer: Arc<Payer>, next: Next, wanted: Wanted) -> Self {
        Self {
            may_pay_again: wanted.has::<PayAgain>(),
            payer,
            next,
            wanted,
            held: None,
            pass: None,
            used_up: None,
            meters: None,
            is_quoted: false,
            has_passed_over: false,
            has_ordered: false,
            orders: 0,
        }
    }

    pub(super) fn payment(&self) -> Option<&Payment> {
        self.held.as_ref()?.record.payment.as_ref()
    }

    /// The record whose money the call's payment is.
    pub(super) fn paying_record(&mut self) -> Option<&mut Held> {
        self.pass.as_mut().or(self.held.as_mut())
    }

    pub(super) fn route(&self) -> Route {
        let (agent, origin) = (self.payer.agent.clone(), self.wanted.origin.clone());
        Route { agent, origin, name: self.wanted.route() }
    }

    fn blank(&self) -> Record {
        let key = self.wanted.own_key.clone().unwrap_or_else(|| random::uuid().to_string());
        Record::new(&self.wanted.name, key)
    }

    /// Leaves what the call holds to others.
    pub(super) async fn let_go(&mut self) {
        for held in [self.pass.take(), self.held.take()].into_iter().flatten() {
            self.payer.watch(&held).await;
            held.release().await;
        }
    }

    /// Empties the call's record, whose key has bought nothing. A name stays held.
    pub(super) async fn start_over(&mut self) {
        self.held.iter_mut().for_each(|held| held.record.clear());
        if let Some(held) = self.held.take_if(|held| held.is_listed()) {
            held.remove().await;
        }
    }

    /// Takes a top-up out of the call's record. The key stays, since the balance may have been
    /// charged under it.
    pub(super) fn drop_top_up(&mut self) {
        if let Some(held) = &mut self.held {
            held.record.clear();
            held.record.stage = Stage::Sent;
        }
    }

    /// Takes up the record of the call that this one repeats, if there is one.
    pub(super) async fn find_earlier(&mut self, variant: Option<&str>) -> Result<(), ClientError> {
        let Self { payer, wanted, .. } = &*self;
        self.held = match &wanted.own_key {
            Some(key) => {
                let place = Place::Named { origin: &wanted.origin, key };
                // Under another request's key, this one may yet be free, or a redirect to that.
                let known = place.read(&payer.agent).await?;
                let is_ours = known.is_some_and(|(_, record)| record.request == wanted.name);
                if !is_ours && !self.is_quoted {
                    return Ok(());
                }
                Some(self.hold_named(key).await?)
            }
            None => {
                let fits = |record: &Record| is_for(record, payer.agent.did(), variant);
                lookup::abandoned(&payer.holder, &wanted.name, fits).await?
            }
        };
        Ok(())
    }

    async fn hold_named(&self, key: &str) -> Result<Held, ClientError> {
        let place = Place::Named { origin: &self.wanted.origin, key };
        let held = Held::acquire(&self.payer.holder, place, &self.blank()).await?;
        if held.record.request != self.wanted.name {
            held.keep().await;
            let why = "this Idempotency-Key has been used for another request";
            return Err(ClientError::request(why).with_code(Code::IdempotencyKeyReused));
        }
        Ok(held)
    }

    /// The call's record, which is made if it has none.
    pub(super) async fn own_record(&mut self) -> Result<&mut Held, ClientError> {
        let held = match (self.held.take(), &self.wanted.own_key) {
            (Some(held), _) => held,
            (None, None) => Held::new_call(&self.payer.holder, self.blank()),
            (None, Some(key)) => self.hold_named(key).await?,
        };
        Ok(self.held.insert(held))
    }
}

/// A payment that was turned down stands for every variant. Otherwise a server that always asks
/// could be paid on each retry, by naming another one.
fn is_for(record: &Record, payer: &Did, variant: Option<&str>) -> bool {
    let order = record.payment.as_ref().and_then(|payment| payment.order(payer).ok());
    let own = order.as_ref().and_then(|order| order.quote.terms.as_ref()?.variant.as_deref());
    own == variant || record.stage == Stage::TurnedDown
}
