//! Sending a transfer at most once.
//!
//! A transfer gets one nonce for good, and each transaction is stored before it is sent. However
//! often it is sent or repriced, the chain takes only one transaction with that nonce.

use sqlx::AnyConnection;

use super::Chain;
use super::account::{Terms, TokenTransfer, Wallet, keccak, to_hex};
use super::node::Progress;
use crate::Error;
use crate::error::QueryResult;
use crate::rail::Outcome;
use crate::rail::decision::Decision;

struct Signed {
    hash: String,
    raw: String,
    terms: Terms,
}

pub(super) struct Sending<'a> {
    pub(super) chain: &'a Chain,
    pub(super) id: &'a str,
    pub(super) wallet: &'a Wallet,
    pub(super) transfer: TokenTransfer,
}

fn column(number: u64) -> Result<i64, Error> {
    number.try_into().map_err(|_| Error::unavailable("the node gave a number that is too large"))
}

impl Sending<'_> {
    pub(super) async fn run(&self) -> Result<Outcome, Error> {
        let (node, pool) = (&self.chain.node, self.chain.database.pool());
        let decided = Decision::read(&mut *pool.acquire().await.db()?, self.id).await?;
        let decision = match decided {
            Some(decision) => decision,
            None => self.decide().await?,
        };
        if let Err(outcome) = decision.note() {
            return Ok(outcome);
        }
        let mut signed = self.signed().await?;
        if let Some(outcome) = self.look(&signed).await? {
            return Ok(outcome);
        }
        let newest = signed.last().ok_or_else(|| Error::unavailable("a transaction is missing"))?;
        if let Some(terms) = self.reprice(newest.terms).await? {
            self.store(&mut *pool.acquire().await.db()?, terms).await?;
            signed = self.signed().await?;
        }
        let mut sent = Ok(());
        if let Some(newest) = signed.last()
            && let Err(error) = node.send(&newest.raw).await
            && !node.knows(&newest.hash).await?
        {
            sent = Err(error);
        }
        match self.look(&signed).await? {
            Some(outcome) => Ok(outcome),
            None => sent.map(|()| Outcome::Pending),
        }
    }

    /// Takes a nonce, unless the transfer is bound to fail and would only burn gas.
    async fn decide(&self) -> Result<Decision, Error> {
        let plan = self.plan().await?;
        let sender = self.wallet.address.to_string();
        let mut transaction = self.chain.database.lock(&sender).await?;
        if let Some(decision) = Decision::read(&mut transaction, self.id).await? {
            return Ok(decision);
        }
        let proposal = plan.as_ref().map_or_else(Decision::clone, |_| Decision::Go(sender.clone()));
        // The decision comes first: a refusal needs no lock, and must leave no nonce taken.
        let decision = proposal.clone().propose(&mut transaction, self.id).await?;
        if let Ok(terms) = plan
            && decision == proposal
        {
            let next: i64 = sqlx::query_scalar(
                "SELECT COALESCE(MAX(nonce) + 1, 0) FROM evm_transactions
                 WHERE network = $1 AND sender = $2",
            )
            .bind(&self.chain.network)
            .bind(&sender)
            .fetch_one(&mut *transaction)
            .await
            .db()?;
            let nonce = terms.nonce.max(next.unsigned_abs());
            self.store(&mut transaction, Terms { nonce, ..terms }).await?;
        }
        transaction.commit().await.db()?;
        Ok(decision)
    }

    async fn plan(&self) -> Result<Result<Terms, Decision>, Error> {
        let (node, transfer) = (&self.chain.node, &self.transfer);
        let refuse = |why: &str| Ok(Err(Decision::Refuse(why.to_owned())));
        if node.token_balance(transfer.token, transfer.from).await? < transfer.amount {
            return Ok(Err(Decision::Short));
        }
        let Some(gas) = node.estimate_gas(transfer).await? else {
            return refuse("the token refuses this transfer");
        };
        let (base_fee, tip) = node.fees().await?;
        if base_fee > self.chain.max_fee {
            return refuse("the network's fee is above this service's limit");
        }
        let max_fee = base_fee.saturating_mul(2).saturating_add(tip).min(self.chain.max_fee);
        let gas = gas.saturating_mul(2);
        if node.gas_balance(transfer.from).await? < u128::from(gas) * u128::from(max_fee) {
            return refuse("the wallet cannot pay the network's fee");
        }
        let nonce = node.nonce(transfer.from, "pending").await?;
        Ok(Ok(Terms { nonce, gas, max_fee, tip: tip.min(max_fee) }))
    }

    /// Higher fees, if the chain's have outgrown ours. Nodes want both raised by a tenth.
    async fn reprice(&self, old: Terms) -> Result<Option<Terms>, Error> {
        let (base_fee, _) = self.chain.node.fees().await?;
        let raised = |fee: u64| fee + fee / 8 + 1;
        let tip = raised(old.tip);
        let max_fee = base_fee.saturating_mul(2).saturating_add(tip).min(self.chain.max_fee);
        let helps = base_fee > old.max_fee && max_fee >= raised(old.max_fee);
        Ok(helps.then_some(Terms { max_fee, tip, ..old }))
    }

    async fn store(&self, db: &mut AnyConnection, terms: Terms) -> Result<(), Error> {
        let raw = self.wallet.sign(self.chain.id, &self.transfer, terms);
        sqlx::query(
            "INSERT INTO evm_transactions
             (hash, transfer, network, sender, nonce, gas, max_fee, tip, raw)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING",
        )
        .bind(to_hex(&keccak(&raw)))
        .bind(self.id)
        .bind(&self.chain.network)
        .bind(self.wallet.address.to_string())
        .bind(column(terms.nonce)?)
        .bind(column(terms.gas)?)
        .bind(column(terms.max_fee)?)
        .bind(column(terms.tip)?)
        .bind(to_hex(&raw))
        .execute(db)
        .await
        .map(drop)
        .db()
    }

    /// The transfer's transactions, cheapest first.
    async fn signed(&self) -> Result<Vec<Signed>, Error> {
        let rows: Vec<(String, String, String, i64, i64, i64, i64)> = sqlx::query_as(
            "SELECT sender, hash, raw, nonce, gas, max_fee, tip FROM evm_transactions
             WHERE transfer = $1 ORDER BY max_fee",
        )
        .bind(self.id)
        .fetch_all(self.chain.database.pool())
        .await
        .db()?;
        // Repricing with another key would make a second transaction that can also be mined.
        if rows.iter().any(|row| row.0 != self.wallet.address.to_string()) {
            return Err(Error::unavailable("the wallet's key changed while a transfer was open"));
        }
        let read = |(_, hash, raw, nonce, gas, max_fee, tip)| {
            let [nonce, gas, max_fee, tip] = [nonce, gas, max_fee, tip].map(i64::unsigned_abs);
            Signed { hash, raw, terms: Terms { nonce, gas, max_fee, tip } }
        };
        Ok(rows.into_iter().map(read).collect())
    }

    /// How the transfer stands, if one of its transactions is in a block.
    async fn look(&self, signed: &[Signed]) -> Result<Option<Outcome>, Error> {
        for Signed { hash, .. } in signed {
            return Ok(Some(
                match self.chain.node.progress(hash, self.chain.confirmations).await? {
                    Progress::Unseen => continue,
                    Progress::Shallow => Outcome::Pending,
                    Progress::Final(mined) if mined.made(&self.transfer) => {
                        Outcome::Settled(hash.clone())
                    }
                    Progress::Final(mined) if mined.touched(self.transfer.token) => {
                        return Err(Error::unavailable(format!(
                            "{hash} moved other than was asked"
                        )));
                    }
                    Progress::Final(_) => {
                        Outcome::Declined("the token refused the transfer".into())
                    }
                },
            ));
        }
        Ok(None)
    }
}
