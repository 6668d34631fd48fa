//! Picks the offer to pay: the first that the budget, the wallet and the owner allow.

use std::collections::VecDeque;
use std::sync::Arc;

use super::budget::{Owner, Scope, units};
use super::payer::Payer;
use super::spending::Share;
use crate::client::{ClientError, ClientErrorKind};
use crate::ways::buying::Offer;
use crate::ways::order::Order;
use crate::ways::protocol::Protocol;

pub(super) struct Choice {
    offers: VecDeque<Offer>,
    has_several: bool,
    /// Why nothing has been paid so far.
    refusal: Option<ClientError>,
    /// The wallet's word on each offer that it cannot pay.
    unsupported: Vec<String>,
}

impl Choice {
    pub(super) fn new(offers: Vec<Offer>) -> Self {
        let has_several = offers.len() > 1;
        Self { has_several, offers: offers.into(), refusal: None, unsupported: Vec::new() }
    }

    /// The next offer to try. The owner's no ends the choice, since it is a no to the purchase.
    pub(super) async fn next(&mut self, payer: &Payer) -> Result<Offer, ClientError> {
        while let Some(offer) = self.offers.pop_front() {
            if let Err(error) = check(payer, &offer.order).await {
                self.failed(&offer, error)?;
            } else if self.has_several
                && let Err(why) = offer.means.check(&offer.order).await
            {
                self.unsupported.push(format!("{}: {why}", offer.order.option.amount()));
            } else {
                approve(payer, &offer.order).await?;
                return Ok(offer);
            }
        }
        let reasons = self.unsupported.join("; ");
        let why = format!("the wallet supports none of the quote's options ({reasons})");
        Err(self.refusal.take().unwrap_or_else(|| ClientError::new(ClientErrorKind::NotPaid, why)))
    }

    /// Goes on to the other offers, if it is certain that this one has cost nothing.
    pub(super) fn failed(&mut self, offer: &Offer, error: ClientError) -> Result<(), ClientError> {
        match error.kind() {
            ClientErrorKind::OverBudget => self.refusal = self.refusal.take().or(Some(error)),
            ClientErrorKind::NotPaid => {
                // A wallet knows an order by its request, so the quote's other options are gone too.
                let id = offer.order.quote.request().id();
                self.offers.retain(|other| other.order.quote.request().id() != id);
                self.refusal = Some(error);
            }
            _ => return Err(error),
        }
        Ok(())
    }
}

async fn check(payer: &Payer, order: &Order) -> Result<(), ClientError> {
    let (agent, share) = (&payer.agent, Share::of(&payer.agent, &payer.budget, order)?);
    if order.protocol == Protocol::Ack && share.check(agent).await.is_ok() {
        return Ok(());
    }
    payer.reconcile_watched().await?;
    share.check(agent).await
}

async fn approve(payer: &Payer, order: &Order) -> Result<(), ClientError> {
    let money = order.option.amount();
    let mut asked: Vec<&Owner> = Vec::new();
    for rule in payer.budget.rules_for(money.currency()) {
        // A budget that was given for two wallets has each rule twice.
        if let Scope::Ask(owner) = &rule.scope
            && units(money).is_none_or(|amount| amount > rule.units)
            && !asked.iter().any(|other| Arc::ptr_eq(&other.0, &owner.0))
        {
            if !owner.0(order.clone()).await {
                let why = format!("the owner did not approve paying {money}");
                return Err(ClientError::new(ClientErrorKind::OverBudget, why));
            }
            asked.push(owner);
        }
    }
    // The owner may have taken long.
    order.quote.check_payable(payer.agent.now()).map_err(ClientError::unverified)
}
