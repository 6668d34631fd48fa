//! Ending a transfer without sending it.

use super::Chain;
use super::account::Address;
use crate::error::QueryResult;
use crate::rail::Outcome;
use crate::rail::decision::Decision;
use crate::{Error, ErrorKind};

impl Chain {
    /// Records a refusal, unless the transfer has a decision, and returns the one that stands.
    pub(super) async fn refuse(&self, id: &str, refusal: Decision) -> Result<Decision, Error> {
        refusal.propose(&mut *self.database.pool().acquire().await.db()?, id).await
    }

    /// Declines, unless the transfer was begun under earlier settings.
    pub(super) async fn decline(&self, id: &str, why: &str) -> Result<Outcome, Error> {
        let decision = self.refuse(id, Decision::Refuse(why.to_owned())).await?;
        decision.note().err().ok_or_else(|| Error::unavailable(why))
    }

    /// Fails while the transfer holds a nonce that the chain has not used: all of the wallet's
    /// later transactions would wait for it for ever.
    pub(super) async fn write_off(&self, id: &str) -> Result<(), Error> {
        let refusal = Decision::Refuse("the network did not take the payment".into());
        let Decision::Go(sender) = self.refuse(id, refusal).await? else { return Ok(()) };
        let query = sqlx::query_scalar("SELECT nonce FROM evm_transactions WHERE transfer = $1");
        let nonce: i64 = query.bind(id).fetch_one(self.database.pool()).await.db()?;
        if let Some(address) = Address::parse(&sender, &self.network)
            && self.check().await.is_ok()
            && self
                .node
                .nonce(address, "latest")
                .await
                .is_ok_and(|next| next > nonce.unsigned_abs())
        {
            return Ok(());
        }
        let detail = format!(
            "a transaction with the nonce {nonce} of {sender} is signed and may yet be mined; \
             mend the cause and retry, or use up that nonce first"
        );
        Err(Error::new(ErrorKind::Conflict, detail))
    }
}
