//! Ending a transfer without sending it.

use super::account::address_on;
use super::chain::Chain;
use super::mined::Progress;
use super::outbox::newest;
use crate::rail::Outcome;
use crate::rail::decision::{Decision, has_charged};
use crate::{Error, ErrorKind};

impl Chain {
    /// Records a refusal, unless the transfer has a decision, and returns the one that stands.
    pub(super) async fn refuse(&self, id: &str, refusal: Decision) -> Result<Decision, Error> {
        refusal.propose_alone(&self.database, id).await
    }

    /// Declines, unless the transfer was begun under earlier settings.
    pub(super) async fn decline(&self, id: &str, why: &str) -> Result<Outcome, Error> {
        let decision = self.refuse(id, Decision::Refuse(why.to_owned())).await?;
        decision.note().err().ok_or_else(|| Error::unavailable(why))
    }

    /// Fails if the transfer paid. Fails also while it holds a nonce that the chain has not used
    /// for good: it may yet pay, and all of the wallet's later transactions wait for it.
    pub(super) async fn write_off(&self, id: &str) -> Result<(), Error> {
        let Decision::Go(sender) = self.refuse(id, Decision::written_off()).await? else {
            return Ok(());
        };
        let nonce = newest(&self.stored(id).await?)?.transaction.nonce;
        let detail = match self.ending(id, &sender, nonce).await {
            Ok(Ending::Unpaid) => return Ok(()),
            Ok(Ending::Paid(hash)) => return Err(has_charged(&format!("the transaction {hash}"))),
            Ok(Ending::Open) | Err(_) => format!(
                "a transaction with the nonce {nonce} of {sender} is signed and may yet be mined; \
                 mend the cause and retry, or use up that nonce first"
            ),
        };
        Err(Error::new(ErrorKind::Conflict, detail))
    }

    async fn ending(&self, id: &str, sender: &str, nonce: u64) -> Result<Ending, Error> {
        self.check().await?;
        let Some(sender) = address_on(&self.network, sender) else { return Ok(Ending::Open) };
        // The nonce is read first, or our own transaction could use it between the two questions.
        let deep = self.node.height().await?.saturating_sub(self.confirmations - 1);
        let is_used = self.node.nonce(sender, &format!("{deep:#x}")).await? > nonce;
        Ok(match self.progress(id, self.confirmations).await? {
            Progress::Final(mined) if mined.transfers().any(|(_, made)| made.from == sender) => {
                Ending::Paid(mined.hash)
            }
            Progress::Final(_) => Ending::Unpaid,
            Progress::Unseen if is_used => Ending::Unpaid,
            Progress::Unseen | Progress::Shallow => Ending::Open,
        })
    }
}

/// What became of a transfer that was signed.
enum Ending {
    Open,
    Paid(String),
    Unpaid,
}
