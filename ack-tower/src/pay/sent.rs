//! Remembers which transfers were sent to be settled, for as long as they can be shown. A call's
//! record goes sooner, and a buyer who has paid must not be asked again after that.
//!
//! Each mark holds the transfer's proof.

use bytes::Bytes;

use super::verified::Verified;
use crate::agent::store_failed;
use crate::proto::Token;
use crate::store::{Key, Lifetime, Swap};
use crate::ways::selling::{Outcome, Rejected, Transfer};
use crate::{Code, Refusal};

fn identifier_used() -> Refusal {
    Refusal::new(Code::ReceiptSpent, "this payment identifier has been used with another payment")
}

impl Verified {
    /// Lets a handler run for a transfer that is not settled. A new offer follows only if this
    /// one has certainly not been charged.
    pub(super) async fn authorise(&self, transfer: &dyn Transfer) -> Result<(), Rejected> {
        let now = self.agent.now();
        if now > self.end_by {
            let detail = "the authorization expired so long ago that the server no longer knows \
                          whether it was charged";
            return Err(Refusal::new(Code::ReceiptExpired, detail).into());
        }
        match transfer.authorise(now).await {
            Err(Rejected::Declined(_)) if self.read(self.transfer_mark()).await?.is_some() => {
                return Err(Refusal::new(Code::ReceiptSpent, "the payment has been used").into());
            }
            verdict => verdict?,
        }
        if let Some(key) = self.identifier_mark() {
            self.replaceable(key).await?;
        }
        Ok(())
    }

    /// Comes before the transfer is sent, and is safe to repeat.
    pub(super) async fn mark_sent(&self) -> Result<(), Refusal> {
        let store = self.agent.store();
        if let Some(key) = self.identifier_mark() {
            let swap = Swap::new(key, self.replaceable(key).await?, Some(self.mark()), self.life());
            if !store.apply(&swap).await.map_err(store_failed)? {
                return Err(identifier_used());
            }
        }
        store.put(self.transfer_mark(), self.mark(), self.life()).await.map_err(store_failed)
    }

    /// For a transfer that has certainly not settled. A mark that stays only refuses it.
    pub(super) async fn unmark_sent(&self) {
        for key in self.identifier_mark().into_iter().chain([self.transfer_mark()]) {
            let swap = Swap::new(key, Some(self.mark()), None, self.life());
            self.agent.store().apply(&swap).await.map_err(store_failed).ok();
        }
    }

    /// The identifier's mark, unless it is that of another transfer which may have paid.
    async fn replaceable(&self, key: Key) -> Result<Option<Bytes>, Refusal> {
        let found = self.read(key).await?;
        let Some(other) = found.as_ref().filter(|mark| **mark != self.mark()) else {
            return Ok(found);
        };
        match self.way.look_up(&Token::new(String::from_utf8_lossy(other))).await {
            Outcome::NotSettled(_) => Ok(found),
            Outcome::Settled(_) | Outcome::Unknown => Err(identifier_used()),
        }
    }

    async fn read(&self, key: Key) -> Result<Option<Bytes>, Refusal> {
        self.agent.store().get(key, self.agent.now()).await.map_err(store_failed)
    }

    fn transfer_mark(&self) -> Key {
        Key::new(&["transfer-sent", self.paid.request_id()])
    }

    fn identifier_mark(&self) -> Option<Key> {
        let (seller, payer) = (self.agent.did().canonical(), self.paid.payer().canonical());
        Some(Key::new(&["payment-identifier", seller, payer, self.identifier.as_ref()?]))
    }

    fn mark(&self) -> Bytes {
        self.paid.token().as_str().to_owned().into()
    }

    fn life(&self) -> Lifetime {
        Lifetime::new(self.agent.now(), self.claim.life().until())
    }
}
