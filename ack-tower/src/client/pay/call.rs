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
//! This file has the way to a payment, and [`sequel`](super::sequel) what follows its showing.

use std::sync::Arc;

use super::choice::Choice;
use super::held::{Found, Held, Place};
use super::payer::Payer;
use super::record::{Payment, Record, Stage};
use super::wanted::Wanted;
use super::{lookup, upgrade};
use crate::Code;
use crate::client::transport::Next;
use crate::client::{ClientError, PayAgain};
use crate::proto::{Did, Token, random};
use crate::ways::buying::{Demand, Offer, Subject};

pub(super) struct Call {
    pub(super) payer: Arc<Payer>,
    pub(super) next: Next,
    pub(super) wanted: Wanted,
    /// The call's own record, once it needs one.
    pub(super) held: Option<Held>,
    /// A pass that has not been honoured yet. Other calls wait, so that they buy one between them.
    pub(super) pass: Option<Held>,
    /// The pass that this call has found to be used up.
    pub(super) used_up: Option<Token>,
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
            is_quoted: false,
            has_passed_over: false,
            has_ordered: false,
            orders: 0,
        }
    }

    pub(super) fn payment(&self) -> Option<&Payment> {
        self.held.as_ref()?.record.payment.as_ref()
    }

    fn blank(&self) -> Record {
        let key = self.wanted.own_key.clone().unwrap_or_else(|| random::uuid().to_string());
        Record::new(&self.wanted.name, key)
    }

    /// Leaves what the call holds to others.
    pub(super) async fn let_go(&mut self) {
        for held in [self.pass.take(), self.held.take()].into_iter().flatten() {
            held.release().await;
        }
    }

    /// Finds what can be shown before the seller has said anything: an earlier call's payment, or
    /// a pass.
    pub(super) async fn recall(&mut self) -> Result<(), ClientError> {
        upgrade::move_former_record(&self.payer, &self.wanted).await?;
        self.find_earlier(None).await?;
        if self.payment().is_none() {
            let name = self.wanted.usual_pass();
            let pass = Place::Pass { name: &name }.read(&self.payer.agent).await?;
            if let Some((_, pass)) = pass.filter(|(_, pass)| pass.stage == Stage::Served) {
                self.use_pass(&name, &pass).await?;
            }
        }
        Ok(())
    }

    /// Takes up the record of the call that this one repeats, if there is one.
    async fn find_earlier(&mut self, variant: Option<&str>) -> Result<(), ClientError> {
        let (Self { payer, wanted, .. }, blank) = (&*self, self.blank());
        self.held = match &wanted.own_key {
            Some(key) => {
                let place = Place::Named { origin: &wanted.origin, key };
                // Under another request's key, this one may yet be free, or a redirect to that.
                let known = place.read(&payer.agent).await?;
                let is_ours = known.is_some_and(|(_, record)| record.request == wanted.name);
                if !is_ours && !self.is_quoted {
                    return Ok(());
                }
                Some(self.hold_named(place, &blank).await?)
            }
            None => {
                let fits = |record: &Record| is_for(record, payer.agent.did(), variant);
                lookup::abandoned(&payer.holder, &wanted.name, fits).await?
            }
        };
        Ok(())
    }

    async fn hold_named(&self, place: Place<'_>, blank: &Record) -> Result<Held, ClientError> {
        let held = Held::acquire(&self.payer.holder, place, blank).await?;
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
            (None, Some(key)) => {
                let place = Place::Named { origin: &self.wanted.origin, key };
                self.hold_named(place, &self.blank()).await?
            }
        };
        Ok(self.held.insert(held))
    }

    /// Writes down that the call makes a use of a pass. A call of the same name may have been
    /// quicker, and then its payment stands.
    async fn use_pass(&mut self, name: &str, pass: &Record) -> Result<(), ClientError> {
        let held = self.own_record().await?;
        if let (None, Some(payment)) = (&held.record.payment, &pass.payment) {
            held.record.payment = Some(payment.one_use(name, pass.stage == Stage::Served));
            held.save().await?;
        }
        Ok(())
    }

    pub(super) async fn offers(&self, demand: &Demand) -> Result<Vec<Offer>, ClientError> {
        let check_signer = |signer: &Did| self.wanted.check_signer(signer);
        let subject = Subject { resource: &self.wanted.resource, check_signer: &check_signer };
        self.payer.offers(&subject, demand).await
    }

    /// Answers a demand with something to show: what is there already, or else a new payment.
    pub(super) async fn provide(&mut self, demand: &Demand) -> Result<(), ClientError> {
        let (payer, offers) = (self.payer.clone(), self.offers(demand).await?);
        let quote = offers.iter().map(|offer| &offer.order.quote).find(|it| it.terms.is_some());
        let variant = quote.and_then(|quote| quote.terms.as_ref()?.variant.as_deref());
        let is_first_quote = !std::mem::replace(&mut self.is_quoted, true);
        let may_have_missed =
            variant.is_some() || self.has_passed_over || self.wanted.own_key.is_some();
        if self.held.is_none() && is_first_quote && may_have_missed {
            self.find_earlier(variant).await?;
            if self.payment().is_some() {
                return Ok(());
            }
        }
        let pass_name = quote.and_then(|quote| self.wanted.pass_of(quote));
        if let Some(name) = &pass_name
            && self.find_pass(name).await?
        {
            return Ok(());
        }
        let mut choice = Choice::new(offers);
        loop {
            let offer = choice.next(&payer).await?;
            let name = pass_name.as_ref().filter(|_| offer.order.quote.terms.is_some());
            let held = match (name, &mut self.pass) {
                (Some(_), Some(pass)) => pass,
                _ => self.own_record().await?,
            };
            match payer.order(held, &offer).await {
                Ok(()) => {
                    let paid = held.record.clone();
                    (self.has_ordered, self.may_pay_again) = (true, false);
                    self.orders += 1;
                    match name {
                        Some(name) => self.use_pass(name, &paid).await?,
                        None => self.leave_pass().await,
                    }
                    return Ok(());
                }
                Err(error) => choice.failed(&offer, error)?,
            }
        }
    }

    /// Uses the pass of this name, if there is one. Otherwise the call now holds its empty record.
    async fn find_pass(&mut self, name: &str) -> Result<bool, ClientError> {
        let (payer, used_up) = (self.payer.clone(), self.used_up.clone());
        let is_good =
            |pass: &Record| pass.stage == Stage::Served && pass.receipt() != used_up.as_ref();
        let blank = Record::new("", String::new());
        let pass =
            match Held::wait_for(&payer.holder, Place::Pass { name }, &blank, is_good).await? {
                Found::Shared(pass) => *pass,
                Found::Held(held) => {
                    let held = self.pass.insert(*held);
                    if held.record.stage == Stage::Served {
                        held.record.clear();
                    }
                    payer.resume(held).await?;
                    held.record.clone()
                }
            };
        if pass.payment.is_some() {
            self.use_pass(name, &pass).await?;
        }
        Ok(pass.payment.is_some())
    }

    /// Holds the pass that an earlier call has left unproven, if it still is.
    pub(super) async fn rejoin_pass(&mut self) -> Result<(), ClientError> {
        let used = self.payment().and_then(|payment| payment.pass.as_ref());
        let (None, Some(used)) = (&self.pass, used.filter(|used| !used.was_honoured)) else {
            return Ok(());
        };
        let receipt = self.held.as_ref().and_then(|held| held.record.receipt());
        let is_over = |pass: &Record| pass.stage == Stage::Served || pass.receipt() != receipt;
        let (place, blank) = (Place::Pass { name: &used.name }, Record::new("", String::new()));
        let found = Held::wait_for(&self.payer.holder, place, &blank, is_over).await?;
        if let Found::Held(held) = found {
            self.pass = Some(*held);
        }
        Ok(())
    }

    pub(super) async fn leave_pass(&mut self) {
        if let Some(pass) = self.pass.take() {
            pass.release().await;
        }
    }
}

/// A payment that was turned down stands for every variant. Otherwise a server that always asks
/// could be paid on each retry, by naming another one.
fn is_for(record: &Record, payer: &Did, variant: Option<&str>) -> bool {
    let order = record.payment.as_ref().and_then(|payment| payment.order(payer).ok());
    let own = order.as_ref().and_then(|order| order.quote.terms.as_ref()?.variant.as_deref());
    own == variant || record.stage == Stage::TurnedDown
}
