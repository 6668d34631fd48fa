//! Sending a token from the address that a seller is paid to.

use std::time::Duration;

use super::address::{Address, Bytes32};
use super::authorization::Authorization;
use super::endpoint::CallError;
use super::key::EvmSigner;
use super::node::State;
use super::reason::Reason;
use super::requirements::Requirements;
use super::terms::Terms;
use crate::proto::json::Object;
use crate::proto::{Amount, Timestamp};

/// Tries within one such span sign the same authorization, which a facilitator sends only once.
const SPAN_SECONDS: u64 = 120;
const WINDOW: Duration = Duration::from_secs(2 * SPAN_SECONDS);

/// A transfer that is made at most once, since its nonce follows from its name.
pub(crate) struct Transfer<'a> {
    pub(crate) name: &'a str,
    pub(crate) to: Address,
    pub(crate) value: Amount,
    pub(crate) first_tried: Timestamp,
}

/// Why a transfer has not been made.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TransferError {
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Unavailable(#[from] CallError),
}

impl Terms {
    pub(crate) fn has_node(&self) -> bool {
        self.0.node.is_some()
    }

    /// Returns the transaction, or `None` while it is not known to be in a block.
    pub(crate) async fn transfer(
        &self,
        key: &dyn EvmSigner,
        transfer: &Transfer<'_>,
        now: Timestamp,
    ) -> Result<Option<Bytes32>, TransferError> {
        let (asset, refused) = (self.asset(), TransferError::Refused);
        let node = self.0.node.as_ref().ok_or_else(|| refused("the terms have no node".into()))?;
        let made_at = |time: Timestamp| {
            let until = Timestamp::from_unix(time.unix() / SPAN_SECONDS * SPAN_SECONDS) + WINDOW;
            let nonce = Bytes32::keccak(format!("ack transfer {}", transfer.name));
            Authorization::new(key.address(), transfer.to, transfer.value, until, nonce)
        };
        let authorization = made_at(now);
        // The node searches only the blocks just before an authorization's end.
        let state = match node.state(asset, &authorization).await {
            Err(error) => node.state(asset, &made_at(transfer.first_tried)).await.or(Err(error))?,
            Ok(state) => state,
        };
        match state {
            State::Transferred(transaction) => return Ok(Some(transaction)),
            State::Void => return Err(refused("its nonce was cancelled or used otherwise".into())),
            State::Open | State::Expired => {}
        }

        let signature = key.sign(asset, &authorization).await;
        let signature =
            signature.map_err(|error| refused(format!("the key cannot sign: {error}")))?;
        let (chain_id, pay_to, amount) = (asset.chain_id(), transfer.to, transfer.value);
        let terms =
            Requirements { chain_id, asset: asset.address(), pay_to, amount, window: WINDOW };
        let request =
            terms.request(asset, &authorization.with_signature(signature), &Object::new());
        match self.0.facilitator.settle(request, now).await {
            Ok(settlement) => match settlement.refusal {
                None => Ok(settlement.transaction),
                Some(reason) if reason == Reason::PENDING || reason == Reason::NONCE_USED => {
                    Ok(None)
                }
                Some(reason) => Err(refused(format!("the facilitator says {reason}"))),
            },
            Err(CallError::Unanswered(_)) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}
