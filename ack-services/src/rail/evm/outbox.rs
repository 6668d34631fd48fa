//! A wallet's transactions, in the order of their nonces.
//!
//! Each job, a transfer or a settlement, gets one nonce for good, and each transaction is stored
//! before it is sent. However often it is sent or repriced, the chain takes only one transaction
//! with that nonce.

use alloy_consensus::TxEip1559;
use alloy_consensus::transaction::RlpEcdsaDecodableTx;
use alloy_primitives::{hex, keccak256};
use sqlx::AnyConnection;

use super::account::Wallet;
use super::chain::Chain;
use super::fees;
use super::mined::Progress;
use super::node::Market;
use crate::Error;
use crate::database::Transaction;
use crate::error::QueryResult;

/// How many earlier jobs one job takes along at a time.
const EARLIER: i64 = 64;

pub(crate) struct Stored {
    pub(crate) hash: String,
    pub(super) sender: String,
    raw: String,
    pub(super) transaction: TxEip1559,
}

pub(crate) fn column(number: impl TryInto<i64>) -> Result<i64, Error> {
    number.try_into().map_err(|_| Error::unavailable("the node gave a number that is too large"))
}

pub(super) fn newest(stored: &[Stored]) -> Result<&Stored, Error> {
    stored.last().ok_or_else(|| Error::unavailable("a transaction is missing"))
}

impl Chain {
    /// The job's transactions, cheapest first.
    pub(crate) async fn stored(&self, job: &str) -> Result<Vec<Stored>, Error> {
        let query = sqlx::query_as(
            "SELECT hash, sender, raw FROM evm_transactions
             WHERE transfer = $1 ORDER BY max_fee, tip",
        );
        let rows: Vec<(String, String, String)> =
            query.bind(job).fetch_all(self.database.pool()).await.db()?;
        let read = |(hash, sender, raw)| {
            let signed = TxEip1559::eip2718_decode(&mut &*hex::decode(&raw).ok()?).ok()?;
            Some(Stored { hash, sender, raw, transaction: signed.strip_signature() })
        };
        let stored: Option<_> = rows.into_iter().map(read).collect();
        stored.ok_or_else(|| Error::unavailable("a stored transaction cannot be read"))
    }

    /// How the job stands, by whichever of its transactions is in a block.
    pub(crate) async fn progress(&self, job: &str, confirmations: u64) -> Result<Progress, Error> {
        for Stored { hash, .. } in self.stored(job).await?.iter().rev() {
            match self.node.progress(hash, confirmations).await? {
                Progress::Unseen => {}
                seen => return Ok(seen),
            }
        }
        Ok(Progress::Unseen)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Outbox<'a> {
    pub(crate) chain: &'a Chain,
    pub(crate) wallet: &'a Wallet,
}

impl Outbox<'_> {
    /// The lock under which the wallet's nonces are given out.
    pub(crate) async fn lock(&self) -> Result<Transaction, Error> {
        self.chain.database.lock(&self.wallet.name()).await
    }

    /// Stores the job's first transaction, with a nonce that no other job has.
    pub(crate) async fn append(
        &self,
        lock: &mut Transaction,
        job: &str,
        transaction: TxEip1559,
    ) -> Result<(), Error> {
        let next: i64 = sqlx::query_scalar(
            "SELECT COALESCE(MAX(nonce) + 1, 0) FROM evm_transactions
             WHERE network = $1 AND sender = $2",
        )
        .bind(&self.chain.network)
        .bind(self.wallet.name())
        .fetch_one(&mut **lock)
        .await
        .db()?;
        let nonce = transaction.nonce.max(next.unsigned_abs());
        self.store(lock, job, &TxEip1559 { nonce, ..transaction }).await
    }

    async fn store(
        &self,
        db: &mut AnyConnection,
        job: &str,
        transaction: &TxEip1559,
    ) -> Result<(), Error> {
        let raw = self.wallet.sign(transaction);
        sqlx::query(
            "INSERT INTO evm_transactions
             (hash, transfer, network, sender, nonce, gas, max_fee, tip, raw)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING",
        )
        .bind(keccak256(&raw).to_string())
        .bind(job)
        .bind(&self.chain.network)
        .bind(self.wallet.name())
        .bind(column(transaction.nonce)?)
        .bind(column(transaction.gas_limit)?)
        .bind(column(transaction.max_fee_per_gas)?)
        .bind(column(transaction.max_priority_fee_per_gas)?)
        .bind(hex::encode_prefixed(&raw))
        .execute(db)
        .await
        .map(drop)
        .db()
    }

    async fn own(&self, job: &str) -> Result<Vec<Stored>, Error> {
        let stored = self.chain.stored(job).await?;
        // Repricing with another key would make a second transaction that can also be mined.
        if stored.iter().any(|stored| stored.sender != self.wallet.name()) {
            return Err(Error::unavailable("the wallet's key changed while a transfer was open"));
        }
        Ok(stored)
    }

    /// Stores a dearer transaction for the job, if there is one that the wallet can pay for.
    async fn replace(&self, job: &str, dearer: Option<TxEip1559>) -> Result<bool, Error> {
        let Some(dearer) = dearer else { return Ok(false) };
        let can_pay = self.chain.can_pay(self.wallet.address, &dearer).await?;
        if can_pay {
            let mut db = self.chain.database.pool().begin().await.db()?;
            self.store(&mut db, job, &dearer).await?;
            db.commit().await.db()?;
        }
        Ok(can_pay)
    }

    /// Replaces the job's transaction if the market has outgrown it.
    async fn reprice(&self, job: &str, market: Market) -> Result<bool, Error> {
        let stored = self.own(job).await?;
        let dearer = fees::for_market(&newest(&stored)?.transaction, market, self.chain.max_fee);
        self.replace(job, dearer).await
    }

    /// Hands the job's newest transaction to the node.
    pub(crate) async fn send(&self, job: &str) -> Result<(), Error> {
        let (node, stored) = (&self.chain.node, self.own(job).await?);
        let sent = node.send(&newest(&stored)?.raw).await;
        if let Ok(Ok(())) = sent {
            return Ok(());
        }
        for Stored { hash, .. } in self.own(job).await?.iter().rev() {
            if node.knows(hash).await? {
                return Ok(());
            }
        }
        let Err(refusal) = sent? else { return Ok(()) };
        let (old, market) = (&newest(&stored)?.transaction, node.market().await?);
        if !self.replace(job, fees::for_refusal(old, &refusal, market, self.chain.max_fee)).await? {
            return Err(refusal.into());
        }
        Ok(node.send(&newest(&self.own(job).await?)?.raw).await??)
    }

    /// Sends a job that is still in no block again, at a higher fee if it needs one. So it does
    /// for the earlier jobs that hold it up, since nobody may be left who waits for those.
    pub(crate) async fn push(&self, job: &str) -> Result<(), Error> {
        let (node, address) = (&self.chain.node, self.wallet.address);
        let nonce = newest(&self.own(job).await?)?.transaction.nonce;
        let (market, mined) = (node.market().await?, node.nonce(address, "latest").await?);
        let earlier: Vec<(i64, String)> = sqlx::query_as(
            "SELECT DISTINCT nonce, transfer FROM evm_transactions
             WHERE network = $1 AND sender = $2 AND nonce >= $3 AND nonce < $4
             ORDER BY nonce LIMIT $5",
        )
        .bind(&self.chain.network)
        .bind(self.wallet.name())
        .bind(column(mined)?)
        .bind(column(nonce)?)
        .bind(EARLIER)
        .fetch_all(self.chain.database.pool())
        .await
        .db()?;
        if !earlier.is_empty() {
            let pooled = node.nonce(address, "pending").await?;
            for (nonce, job) in &earlier {
                if self.reprice(job, market).await? || nonce.unsigned_abs() >= pooled {
                    self.send(job).await.map_err(|error| {
                        Error::unavailable(format!("it waits for the nonce {nonce}, and {error}"))
                    })?;
                }
            }
        }
        if nonce >= mined {
            self.reprice(job, market).await?;
        }
        self.send(job).await
    }
}
