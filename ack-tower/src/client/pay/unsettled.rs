//! Payments that cost nothing until the seller cashes them: x402's and MPP's authorizations.
//!
//! One counts against the budget from its signing, whatever the seller answers. It enters the books
//! once it has been cashed or given up, and is freed only if the chain says that it has expired
//! unused.

use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use serde::{Deserialize, Serialize};

use super::held::Held;
use super::history;
use super::payer::Payer;
use super::record::{Payment, Step};
use super::spending::{self, Share};
use crate::Error;
use crate::proto::{Money, Timestamp, json};
use crate::store::{Key, Lifetime, StoreError};
use crate::ways::buying::Cashing;

const FORMAT: u32 = 1;
/// Beyond so many, the oldest stay counted until their period ends.
const MAX_WATCHED: usize = 32;
const WATCHED_FOR: Duration = Duration::from_secs(31 * 86_400);
/// How long a payment waits for the chain to tell of earlier ones.
const RECONCILING_TIME: Duration = Duration::from_secs(10);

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
                proof.receipt = receipt.into();
            }
            _ if is_spent => {}
            _ => return,
        }
        self.book(held).await;
    }

    /// Books an authorization that its call will show no more. Its share can still be freed.
    pub(super) async fn give_up(&self, held: &mut Held) {
        if self.unsettled(held).is_some() {
            self.watch(held).await;
            held.record.payment.iter_mut().for_each(|payment| payment.share = None);
            self.book(held).await;
        }
    }

    /// Asks the chain about an authorization, and books it or frees its share.
    pub(super) async fn reconcile(&self, payment: &Payment) -> Result<Cashing, StoreError> {
        let (Ok(way), Step::Paid { proof, at }, Some(from)) =
            (self.way(payment.protocol), &payment.step, payment.books_from)
        else {
            return Ok(Cashing::Unknown);
        };
        let (agent, order) = (&self.agent, payment.order(self.agent.did())?);
        let cashing = way.cashing(agent, &order, proof).await;
        match (&cashing, &payment.share) {
            (Cashing::Cashed(receipt), _) => {
                let entry = (&receipt.clone().into(), Timestamp::from_unix(*at));
                history::enter(agent, entry, from, self.kept_until()).await?;
            }
            (Cashing::Lapsed, Some(id)) => {
                Share::counted(agent, &self.budget, &order).release(agent, id).await;
            }
            _ => {}
        }
        Ok(cashing)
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

    /// Reconciles those that were left behind. What is not reached in time is left to the next.
    pub(super) async fn reconcile_watched(&self) -> Result<(), StoreError> {
        let reconciling = async {
            for payment in self.watched().await?.1 {
                if self.reconcile(&payment).await? != Cashing::Unknown {
                    self.edit_watched(|all| all.retain(|it| it.share != payment.share)).await?;
                }
            }
            Ok(())
        };
        tokio::time::timeout(RECONCILING_TIME, reconciling).await.unwrap_or(Ok(()))
    }

    /// What the budget allows, without the authorizations that have lapsed.
    pub(in crate::client) async fn remaining(&self) -> Result<Vec<Money>, Error> {
        self.reconcile_watched().await?;
        spending::remaining(&self.agent, &self.budget).await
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
