//! Checking a transfer that its payer made itself.

use ack_axum::proto::Timestamp;
use alloy_primitives::B256;
use serde_json::{Map, Value};

use super::account::{address_on, from_hex};
use super::chain::Chain;
use super::mined::Progress;
use crate::Error;
use crate::error::QueryResult;
use crate::rail::{Outcome, Transfer};

impl Chain {
    /// A settlement for each of the transaction's transfers that fits, or why there is none. The
    /// only transfer of a transaction is named by the hash, and one of several by `HASH#PLACE`.
    pub(super) async fn check_claim(
        &self,
        transfer: &Transfer,
        evidence: &Map<String, Value>,
        not_before: Timestamp,
    ) -> Result<Vec<Outcome>, Error> {
        let decline = |why: &str| Ok(vec![Outcome::Declined(why.to_owned())]);
        let payer = Some(transfer.payer()).filter(|payer| payer.method() == "pkh");
        let Some(from) = payer.and_then(|did| address_on(&self.network, did.as_str())) else {
            return decline("the payer is not a did:pkh on this chain");
        };
        let Some(wanted) = self.read(transfer, from) else {
            return decline("the option's currency, amount or recipient is not one of this chain");
        };
        let Some(hash) = evidence.get("txHash").and_then(|hash| from_hex(hash.as_str()?)) else {
            return decline("metadata.txHash is not a transaction's hash");
        };
        let hash = B256::new(hash).to_string();
        let ours = sqlx::query("SELECT 1 FROM evm_transactions WHERE hash = $1").bind(&hash);
        if ours.fetch_optional(self.database.pool()).await.db()?.is_some() {
            return decline("the transaction belongs to a payment that this service made");
        }
        self.check().await?;
        let Progress::Final(mined) = self.node.progress(&hash, self.confirmations).await? else {
            return Ok(vec![Outcome::Pending]);
        };
        if !mined.made(&wanted) {
            return decline(
                "the transaction did not move this amount from the payer to the recipient",
            );
        }
        // Tokens log the use of an authorisation and its transfer in either order, so the payer's
        // other transfers in the transaction cannot be told from that one.
        if mined.used_authorization(wanted.token, from) {
            return decline(
                "the transfer was made with an EIP-3009 authorisation, which pays for an x402 or \
                 MPP sale; a receipt takes a transfer that the payer sent itself",
            );
        }
        if mined.time < not_before {
            return decline("the transaction is older than the payment request");
        }
        if mined.transfers().count() == 1 {
            return Ok(vec![Outcome::Settled(hash)]);
        }
        let fitting = mined.transfers().filter(|(_, made)| *made == wanted);
        Ok(fitting.map(|(place, _)| Outcome::Settled(format!("{hash}#{place}"))).collect())
    }
}
