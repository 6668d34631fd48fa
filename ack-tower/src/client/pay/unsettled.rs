//! Payments that cost nothing until the seller cashes them: x402's and MPP's authorizations.
//!
//! One counts against the budget from its signing, whatever the seller answers. It enters the books
//! once it has bought something or been given up, and is freed only if the chain says that it has
//! expired unused.

use bytes::Bytes;
use http::HeaderMap;
use serde::{Deserialize, Serialize};

use super::held::Held;
use super::payer::Payer;
use super::record::{Payment, Step};
use super::spending::Share;
use crate::proto::json;
use crate::store::{Key, Lifetime, StoreError};

const FORMAT: u32 = 1;
/// Beyond so many, the oldest stay counted until their period ends.
const MAX_WATCHED: usize = 32;
const WATCHED_FOR: std::time::Duration = std::time::Duration::from_secs(31 * 86_400);

/// The authorizations whose calls have ended without an answer.
#[derive(Serialize, Deserialize)]
struct Watched {
    v: u32,
    payments: Vec<Payment>,
}

impl Payer {
    /// The record's payment, if it is an authorization that is not in the books.
    fn unsettled<'a>(&self, held: &'a Held) -> Option<&'a Payment> {
        let payment = held.record.payment.as_ref().filter(|it| it.books_from.is_some())?;
        self.way(payment.protocol).is_ok_and(|way| way.resumes().is_none()).then_some(payment)
    }

    /// Books an authorization if the response names its settlement, or if it `is_spent` anyway.
    pub(super) async fn settle(
        &self,
        held: &mut Held,
        headers: Option<&HeaderMap>,
        is_spent: bool,
    ) {
        let Some(payment) = self.unsettled(held) else { return };
        let settling = async {
            let (way, order) =
                (self.way(payment.protocol).ok()?, payment.order(self.agent.did()).ok()?);
            way.settled(&self.agent, &order, headers?).await
        };
        match (settling.await, &mut held.record.payment) {
            (Some(receipt), Some(Payment { step: Step::Paid { proof, .. }, .. })) => {
                proof.receipt = receipt;
                // The books know a payment by its receipt.
                if let Err(error) = held.save().await {
                    tracing::warn!(%error, "the record of a purchase is a step behind");
                }
            }
            _ if is_spent => {}
            _ => return,
        }
        self.book(held).await;
    }

    pub(super) async fn has_lapsed(&self, payment: &Payment) -> bool {
        match (self.way(payment.protocol), payment.proof()) {
            (Ok(way), Some(proof)) => way.has_lapsed(&self.agent, proof).await,
            _ => false,
        }
    }

    /// Notes an authorization that its call leaves behind, so that other calls can free its share.
    pub(super) async fn watch(&self, held: &Held) {
        let Some(payment) = self.unsettled(held) else { return };
        let add = |payments: &mut Vec<Payment>| {
            payments.retain(|known| known.share != payment.share);
            payments.push(payment.clone());
            payments.drain(..payments.len().saturating_sub(MAX_WATCHED));
        };
        if let Err(error) = self.edit_watched(add).await {
            tracing::warn!(%error, "an authorization will count against the budget even if it lapses");
        }
    }

    /// Frees the shares of those that have expired unused, and says whether there were any.
    pub(super) async fn free_lapsed(&self) -> Result<bool, StoreError> {
        let (agent, mut freed) = (&self.agent, Vec::new());
        for payment in self.watched().await?.1 {
            if let (true, Some(id)) = (self.has_lapsed(&payment).await, &payment.share) {
                let order = payment.order(agent.did())?;
                Share::counted(agent, &self.budget, &order).release(agent, id).await;
                freed.push(payment.share);
            }
        }
        if !freed.is_empty() {
            self.edit_watched(|all| all.retain(|payment| !freed.contains(&payment.share))).await?;
        }
        Ok(!freed.is_empty())
    }

    fn watched_key(&self) -> Key {
        Key::new(&["buyer authorizations", self.agent.did().canonical()])
    }

    async fn watched(&self) -> Result<(Option<Bytes>, Vec<Payment>), StoreError> {
        let Some(bytes) = self.agent.store().get(self.watched_key(), self.agent.now()).await?
        else {
            return Ok((None, Vec::new()));
        };
        let list = serde_json::from_slice(&bytes).ok().filter(|list: &Watched| list.v == FORMAT);
        let damaged =
            || StoreError::new("the list of authorizations is damaged or in a newer format");
        Ok((Some(bytes), list.ok_or_else(damaged)?.payments))
    }

    /// A swap fails only because another succeeded, so the loop ends.
    async fn edit_watched(&self, edit: impl Fn(&mut Vec<Payment>)) -> Result<(), StoreError> {
        loop {
            let (before, mut payments) = self.watched().await?;
            edit(&mut payments);
            let after = json::to_vec(&Watched { v: FORMAT, payments }).into();
            let life = Lifetime::new(self.agent.now(), self.agent.now() + WATCHED_FOR);
            if self.agent.store().swap(self.watched_key(), before, after, life).await? {
                return Ok(());
            }
        }
    }
}
