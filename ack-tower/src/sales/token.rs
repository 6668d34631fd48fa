//! Returning an x402 or MPP payment as a token transfer.

use std::fmt;
use std::sync::Arc;

use crate::books::Entry;
use crate::client::{ClientError, ClientErrorKind};
use crate::evm::transfer::{Transfer, TransferError};
use crate::evm::{Address, EvmSigner, Terms};
use crate::proto::{Amount, Timestamp};

/// An address that is paid in one token, with its key.
#[derive(Clone)]
pub(super) struct TokenAccount {
    terms: Terms,
    key: Arc<dyn EvmSigner>,
}

impl TokenAccount {
    pub(super) fn new(terms: &Terms, key: impl EvmSigner) -> Self {
        Self { terms: terms.clone(), key: Arc::new(key) }
    }

    /// Only the address that was paid may pay back: the token takes a nonce once for each
    /// address, so a second key would return the money again.
    pub(super) fn was_paid(&self, paid: &Entry) -> bool {
        let asset = self.terms.asset();
        paid.network() == Some(&asset.network())
            && paid.asset().and_then(Address::read) == Some(asset.address())
            && paid.recipient().and_then(Address::read) == Some(self.key.address())
    }

    /// To whom and how much, if the entry's money can be sent.
    pub(super) fn check(&self, entry: &Entry) -> Result<(Address, Amount), ClientError> {
        if !self.terms.has_node() {
            return Err(ClientError::request("a refund needs terms with a node"));
        }
        let payer = entry.payer().and_then(|did| Address::read(did.rsplit(':').next()?));
        let amount = entry.amount();
        payer.zip(self.terms.asset().subunits_of(amount)).ok_or_else(|| {
            ClientError::request(format_args!("{amount} cannot go to its payer in this token"))
        })
    }

    /// Returns the transaction, or `None` while the money is on its way.
    pub(super) async fn refund(
        &self,
        begun: &Entry,
        name: &str,
        now: Timestamp,
    ) -> Result<Option<String>, ClientError> {
        let (to, value) = self.check(begun)?;
        let transfer = Transfer { name, to, value, first_tried: begun.time() };
        let sent = self.terms.transfer(&*self.key, &transfer, now).await.map_err(|error| {
            let kind = match error {
                TransferError::Refused(_) => ClientErrorKind::Refused,
                TransferError::Unavailable(_) => ClientErrorKind::Transport,
            };
            ClientError::new(kind, format!("the token was not sent back: {error}"))
        })?;
        Ok(sent.map(|transaction| transaction.to_string()))
    }
}

impl fmt::Debug for TokenAccount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TokenAccount").field(&self.key.address()).finish()
    }
}
