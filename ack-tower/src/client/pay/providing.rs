//! Finds out a seller's demand for money, and answers it.

use super::call::{Call, Sequel};
use super::choice::Choice;
use super::verdict::{Judged, Verdict};
use crate::client::{ClientError, ExpectedServer};
use crate::proto::{Did, Quote};
use crate::ways::ack::buy::checked_quote;
use crate::ways::buying::{Demand, Offer, Subject};

impl Call {
    pub(super) async fn send_unpaid(&mut self) -> Judged {
        let (wanted, body_time) = (&self.wanted, self.payer.agent.limits().body_time);
        let outcome = self.next.send(wanted.request.clone()).await;
        let mut judged = Judged::of(outcome, wanted.form, false, body_time).await;
        self.watch_charge(&mut judged).await;
        judged
    }

    pub(super) async fn try_unpaid(&mut self) -> Sequel {
        let Judged { verdict, outcome, .. } = self.send_unpaid().await;
        match verdict {
            Verdict::Asked(demand) if self.payer.understands(&demand) => Sequel::Pay(demand),
            _ => Sequel::End(outcome),
        }
    }

    /// What could be paid, and the seller's own quote, whose terms hold for every protocol.
    pub(super) async fn offers(
        &self,
        demand: &Demand,
    ) -> Result<(Vec<Offer>, Option<Quote>), ClientError> {
        let wanted = &self.wanted;
        let subject = Subject {
            resource: &wanted.resource,
            origin: &wanted.origin,
            names_signer: wanted.has::<ExpectedServer>(),
            check_signer: &|signer: &Did| wanted.check_signer(signer),
        };
        let mut offers = self.payer.offers(&subject, demand).await?;
        let quote = match offers.iter().find(|offer| offer.order.quote.terms.is_some()) {
            Some(offer) => Some(offer.order.quote.clone()),
            None => checked_quote(&self.payer.agent, &subject, demand).await.ok().flatten(),
        };
        if quote.as_ref().is_some_and(|quote| quote.terms.is_some()) {
            offers.iter_mut().for_each(|offer| offer.is_served_once = true);
        }
        Ok((offers, quote))
    }

    /// Answers a demand with something to show: what is there already, or else a new payment.
    pub(super) async fn provide(&mut self, demand: &Demand) -> Result<(), ClientError> {
        let (payer, (offers, quote)) = (self.payer.clone(), self.offers(demand).await?);
        let variant = quote.as_ref().and_then(|quote| quote.terms.as_ref()?.variant.as_deref());
        let is_first_quote = !std::mem::replace(&mut self.is_quoted, true);
        let may_have_missed =
            variant.is_some() || self.has_passed_over || self.wanted.own_key.is_some();
        if self.held.is_none() && is_first_quote && may_have_missed {
            self.find_earlier(variant).await?;
            if self.held.as_ref().is_some_and(|held| !held.record.is_blank()) {
                return Ok(());
            }
        }
        let (mut pass, mut is_top_up) = (None, false);
        if let Some(quote) = &quote {
            (pass, is_top_up) = (self.wanted.pass_of(quote), self.note_tariff(quote).await?);
        }
        if let Some(name) = &pass
            && self.find_pass(name, is_top_up).await?
        {
            return Ok(());
        }
        let mut choice = Choice::new(offers);
        loop {
            let offer = choice.next(&payer).await?;
            // Only a receipt can be shown as a pass, but any payment can fill a balance.
            let name = pass.as_ref().filter(|_| is_top_up || offer.order.quote.terms.is_some());
            let held = match (name, &mut self.pass) {
                (Some(_), Some(pass)) => pass,
                _ => self.own_record().await?,
            };
            if let Err(error) = payer.order(held, &offer).await {
                choice.failed(&offer, error)?;
                continue;
            }
            let paid = held.record.clone();
            (self.has_ordered, self.may_pay_again) = (true, false);
            self.orders += 1;
            match name {
                Some(name) => self.use_pass((name, is_top_up), &paid).await?,
                None => self.leave_pass().await,
            }
            return Ok(());
        }
    }
}
