//! Settling an authorisation with one transaction, and telling one caller of the success.

use std::time::Duration;

use ack_axum::Agent;
use ack_axum::evm::Reason;
use alloy_primitives::U256;
use tokio::time::{Instant, sleep, timeout_at};

use super::order::Order;
use super::table::{self, Row};
use super::trial::Plan;
use crate::Error;
use crate::error::QueryResult;
use crate::rail::evm::{Mined, Outbox, Progress, Wallet};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);
const PUSH_EVERY: Duration = Duration::from_secs(1);
/// How long a copy leaves the success to the request that began the settlement. A transaction is
/// public from when it is sent, so a copy may be a stranger's.
const HEAD_START: Duration = Duration::from_secs(2);

/// The wallet that pays the gas, and its limits.
pub(super) struct Settler {
    pub(super) agent: Agent,
    pub(super) wallet: Wallet,
    pub(super) max_gas: u64,
    pub(super) wait: Duration,
}

pub(super) enum Ending {
    Settled(String),
    /// With the hash of our transaction, if that is pending, failed, or paid this very order.
    Refused(Reason, Option<String>),
}

enum Start {
    /// This request stored the transaction.
    First,
    Known(Row),
    Refused(Reason),
    /// The payer's balance does not cover both the order and what is on its way, such as this job.
    Behind(String),
}

async fn find(order: &Order<'_>) -> Result<Option<Row>, Error> {
    table::find(&mut *order.scope.chain.database.pool().reader().await.db()?, order).await
}

/// Whether the order's transaction has moved nothing, and nobody else has used its nonce.
async fn has_reverted(order: &Order<'_>) -> Result<bool, Error> {
    let progress = order.scope.chain.progress(&order.id(), order.scope.confirmations).await?;
    let Progress::Final(mined) = progress else { return Ok(false) };
    Ok(!mined.touched(order.transfer.token) && order.is_used().await? == Some(false))
}

impl Settler {
    fn outbox<'a>(&'a self, order: &'a Order<'_>) -> Outbox<'a> {
        Outbox { chain: &order.scope.chain, wallet: &self.wallet }
    }

    async fn try_out(&self, order: &Order<'_>) -> Result<Result<Plan, Reason>, Error> {
        order.try_out(self.wallet.address, self.max_gas, self.agent.now()).await
    }

    /// Why the order would not be settled now.
    pub(super) async fn verify(&self, order: &Order<'_>) -> Result<Option<Reason>, Error> {
        let Some(row) = find(order).await? else { return Ok(self.try_out(order).await?.err()) };
        // A seller takes a used nonce for a payment that may have been charged.
        let has_failed = row.has_same_terms && !row.is_told && has_reverted(order).await?;
        Ok(Some(if has_failed { Reason::TRANSACTION } else { Reason::NONCE_USED }))
    }

    /// An `Err` says nothing about the payment.
    pub(super) async fn settle(&self, order: &Order<'_>) -> Result<Ending, Error> {
        let deadline = Instant::now() + self.wait;
        let is_first = loop {
            match self.start(order).await? {
                Start::First => break true,
                Start::Known(row) if row.has_same_terms => break false,
                Start::Known(_) => return Ok(Ending::Refused(Reason::NONCE_USED, None)),
                Start::Refused(reason) => return Ok(Ending::Refused(reason, None)),
                Start::Behind(_) if Instant::now() >= deadline => {
                    return Ok(Ending::Refused(Reason::BALANCE, None));
                }
                Start::Behind(job) => {
                    sleep(LONGEST_PAUSE).await;
                    self.outbox(order).push(&job).await?;
                }
            }
        };
        if is_first && let Err(error) = self.outbox(order).send(&order.id()).await {
            tracing::warn!(%error, "a settlement's transaction was not sent");
        }
        let Ok(mined) = timeout_at(deadline, self.mined(order)).await else {
            let newest = order.scope.chain.stored(&order.id()).await?.pop();
            return Ok(Ending::Refused(Reason::PENDING, newest.map(|stored| stored.hash)));
        };
        if mined.made(&order.transfer) {
            return self.announce(order, mined.hash, is_first).await;
        }
        tracing::warn!(transaction = mined.hash, "a settlement's transaction did not pay");
        Ok(if mined.touched(order.transfer.token) {
            let reason = Reason::new("invalid_exact_evm_transfer_event_mismatch");
            Ending::Refused(reason, Some(mined.hash))
        } else if order.is_used().await? == Some(true) {
            Ending::Refused(Reason::NONCE_USED, None)
        } else {
            Ending::Refused(Reason::TRANSACTION, Some(mined.hash))
        })
    }

    /// Stores the order and its transaction in one step. A refusal is not stored, so strangers
    /// cannot fill the database.
    async fn start(&self, order: &Order<'_>) -> Result<Start, Error> {
        if let Some(row) = find(order).await? {
            return Ok(Start::Known(row));
        }
        if let Err(reason) = order.scope.admits(&order.transfer) {
            return Ok(Start::Refused(reason));
        }
        let outbox = self.outbox(order);
        // Read before the balance, so that a settlement is counted twice rather than not at all.
        let unmined = outbox.chain.node.nonce(self.wallet.address, "latest").await?;
        let Plan { transaction, balance } = match self.try_out(order).await? {
            Ok(plan) => plan,
            // The cause may be that a copy has been settled meanwhile.
            Err(reason) => {
                return Ok(find(order).await?.map_or(Start::Refused(reason), Start::Known));
            }
        };
        let mut lock = outbox.lock().await?;
        let mut drawing = table::drawing(&mut lock, outbox, order, unmined).await?;
        if !table::insert(&mut lock, order, self.agent.now()).await? {
            let row = table::find(&mut lock, order).await?;
            return row.map(Start::Known).ok_or_else(|| Error::unavailable("a record is missing"));
        }
        // Each of many authorisations on one small balance passes its simulation, and all but one
        // would revert at our cost.
        let amounts = drawing.iter().map(|(_, amount)| *amount);
        if amounts.fold(order.transfer.amount, U256::saturating_add) > balance
            && let Some((job, _)) = drawing.pop()
        {
            lock.rollback().await.db()?;
            return Ok(Start::Behind(job));
        }
        outbox.append(&mut lock, &order.id(), transaction).await?;
        lock.commit().await.db()?;
        Ok(Start::First)
    }

    /// Waits until the order's transaction is deep enough in the chain, through any outage.
    async fn mined(&self, order: &Order<'_>) -> Mined {
        let (id, outbox) = (order.id(), self.outbox(order));
        let (mut pause, mut pushed_at) = (FIRST_PAUSE, Instant::now());
        loop {
            let step = match outbox.chain.progress(&id, order.scope.confirmations).await {
                Ok(Progress::Final(mined)) => return mined,
                Ok(Progress::Unseen) if pushed_at.elapsed() >= PUSH_EVERY => {
                    pushed_at = Instant::now();
                    outbox.push(&id).await
                }
                other => other.map(drop),
            };
            if let Err(error) = step {
                tracing::warn!(%error, "a settlement is held up");
            }
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// A stock seller serves each success that it is told of, so only one caller is.
    async fn announce(
        &self,
        order: &Order<'_>,
        hash: String,
        is_first: bool,
    ) -> Result<Ending, Error> {
        let until = Instant::now() + HEAD_START;
        while !is_first
            && Instant::now() < until
            && find(order).await?.is_some_and(|row| !row.is_told)
        {
            sleep(LONGEST_PAUSE).await;
        }
        let mut db = order.scope.chain.database.pool().begin().await.db()?;
        let is_told = table::tell(&mut db, order, self.agent.now()).await?;
        db.commit().await.db()?;
        if !is_told {
            return Ok(Ending::Refused(Reason::NONCE_USED, Some(hash)));
        }
        tracing::info!(transaction = hash, "settled an authorisation");
        Ok(Ending::Settled(hash))
    }
}
