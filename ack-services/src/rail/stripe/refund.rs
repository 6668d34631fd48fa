//! Returning a charge, or a part of it.

use super::account::{Account, created};
use super::amount::minor_units;
use super::api::{Twice, known};
use crate::Error;
use crate::rail::decision::Decision;
use crate::rail::{Outcome, Transfer};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    Whole,
    Part,
}

impl Account {
    pub(super) async fn refund(
        &self,
        transfer: &Transfer,
        intent: &str,
        extent: Extent,
    ) -> Result<Outcome, Error> {
        let id =
            match self.object_of(transfer, self.create_refund(transfer, intent, extent)).await? {
                Ok(id) => id,
                Err(outcome) => return Ok(outcome),
            };
        let refund = known(self.api.get(&["refunds", &id], &[]).await?)?;
        Ok(match refund["status"].as_str() {
            Some("succeeded") => Outcome::Settled(id),
            Some("failed" | "canceled") => Outcome::Declined("the refund failed at Stripe".into()),
            _ => Outcome::Pending,
        })
    }

    async fn create_refund(
        &self,
        transfer: &Transfer,
        intent: &str,
        extent: Extent,
    ) -> Result<Decision, Error> {
        let Some(amount) = minor_units(transfer.amount()).map(|amount| amount.to_string()) else {
            return Ok(Decision::Refuse(format!("Stripe cannot return {}", transfer.amount())));
        };
        if let Some(found) = self.find_refund(transfer, intent, extent).await? {
            return Ok(found);
        }
        let mut form = vec![("payment_intent", intent), ("metadata[ack_transfer]", transfer.id())];
        // Stripe returns no more than was charged, which does not stop a second part.
        let mut twice = Twice::Harmless;
        if extent == Extent::Part {
            form.push(("amount", &amount));
            twice = Twice::PaysTwice;
        }
        match created(self.api.post(&["refunds"], transfer.id(), &form, twice).await?)? {
            // "Already refunded" may be the work of another instance.
            refusal @ Decision::Refuse(_) => {
                Ok(self.find_refund(transfer, intent, extent).await?.unwrap_or(refusal))
            }
            made => Ok(made),
        }
    }

    /// The transfer's own refund or, for the whole amount, one that has not failed, whoever made it.
    async fn find_refund(
        &self,
        transfer: &Transfer,
        intent: &str,
        extent: Extent,
    ) -> Result<Option<Decision>, Error> {
        let refunds = self.api.list("refunds", &[("payment_intent", intent)]).await?;
        let found = refunds.into_iter().find(|refund| {
            let is_whole = extent == Extent::Whole
                && refund["amount"].as_u64() == minor_units(transfer.amount());
            let is_ours = refund["metadata"]["ack_transfer"] == transfer.id();
            is_ours
                || (is_whole && !matches!(refund["status"].as_str(), Some("failed" | "canceled")))
        });
        found.map(|refund| created(Ok(refund))).transpose()
    }
}
