//! Sending a transfer at most once.

use alloy_consensus::TxEip1559;

use super::abi::TokenTransfer;
use super::mined::Progress;
use super::outbox::Outbox;
use crate::Error;
use crate::error::QueryResult;
use crate::rail::Outcome;
use crate::rail::decision::Decision;

pub(super) struct Sending<'a> {
    pub(super) outbox: Outbox<'a>,
    pub(super) id: &'a str,
    pub(super) transfer: TokenTransfer,
}

impl Sending<'_> {
    pub(super) async fn run(&self) -> Result<Outcome, Error> {
        let pool = self.outbox.chain.database.pool();
        let decided = Decision::read(&mut *pool.reader().await.db()?, self.id).await?;
        let is_new = decided.is_none();
        let decision = match decided {
            Some(decision) => decision,
            None => self.decide().await?,
        };
        if let Err(outcome) = decision.note() {
            return Ok(outcome);
        }
        let sent = if is_new {
            self.outbox.send(self.id).await
        } else if let Some(outcome) = self.look().await? {
            return Ok(outcome);
        } else {
            self.outbox.push(self.id).await
        };
        match self.look().await? {
            Some(outcome) => Ok(outcome),
            None => sent.map(|()| Outcome::Pending),
        }
    }

    /// Takes a nonce, unless the transfer is bound to fail and would only burn gas.
    async fn decide(&self) -> Result<Decision, Error> {
        let plan = self.plan().await?;
        let mut lock = self.outbox.lock().await?;
        if let Some(decision) = Decision::read(&mut lock, self.id).await? {
            return Ok(decision);
        }
        let go = |_| Decision::Go(self.outbox.wallet.name());
        let proposal = plan.as_ref().map_or_else(Decision::clone, go);
        // The decision comes first: a refusal needs no lock, and must leave no nonce taken.
        let decision = proposal.clone().propose(&mut lock, self.id).await?;
        if let Ok(transaction) = plan
            && decision == proposal
        {
            self.outbox.append(&mut lock, self.id, transaction).await?;
        }
        lock.commit().await.db()?;
        Ok(decision)
    }

    async fn plan(&self) -> Result<Result<TxEip1559, Decision>, Error> {
        let (chain, TokenTransfer { token, from, amount, .. }) = (self.outbox.chain, self.transfer);
        let refuse = |why: &str| Decision::Refuse(why.to_owned());
        if chain.node.token_balance(token, from).await? < amount {
            return Ok(Err(Decision::Short));
        }
        let call = self.transfer.call();
        let Some(gas) = chain.node.estimate_gas(from, &call).await? else {
            return Ok(Err(refuse("the token refuses this transfer")));
        };
        Ok(chain.price(from, call, gas.saturating_mul(2)).await?.map_err(refuse))
    }

    /// How the transfer stands, if one of its transactions is in a block.
    async fn look(&self) -> Result<Option<Outcome>, Error> {
        let chain = self.outbox.chain;
        Ok(Some(match chain.progress(self.id, chain.confirmations).await? {
            Progress::Unseen => return Ok(None),
            Progress::Shallow => Outcome::Pending,
            Progress::Final(mined) if mined.made(&self.transfer) => Outcome::Settled(mined.hash),
            Progress::Final(mined) if mined.touched(self.transfer.token) => {
                let problem = format!("{} moved other than was asked", mined.hash);
                return Err(Error::unavailable(problem));
            }
            Progress::Final(_) => Outcome::Declined("the token refused the transfer".into()),
        }))
    }
}
