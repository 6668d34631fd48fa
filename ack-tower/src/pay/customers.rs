//! Knows a caller by a receipt, so that a flood of strangers does not keep it from what it bought.

use async_trait::async_trait;
use http::request::Parts;

use crate::gate::call::Call;
use crate::id::Customers;
use crate::ways::ack::sell::receipt_in;
use crate::{Agent, VerifiedPeer};

/// Callers who show a true receipt for a quote that this agent gave them.
pub(super) struct ReceiptHolders;

#[async_trait]
impl Customers for ReceiptHolders {
    async fn include(&self, agent: &Agent, peer: &VerifiedPeer, head: &Parts) -> bool {
        let call = Call::of(&head.extensions);
        let Ok(Some(shown)) = receipt_in(&head.headers, call.receipt()) else { return false };
        // The quote names the issuer, so nothing is fetched before the quote is known to be ours.
        let Ok(read) = agent.read_receipt(&shown, |_| true) else { return false };
        let (receipt, quote) = (&read.receipt, read.receipt.quote());
        let is_for_caller = quote.terms.as_ref().is_some_and(|terms| {
            terms.caller.as_ref() == Some(peer.did())
                && terms.receipt_issuers.get(receipt.option().id()) == Some(receipt.issuer())
        });
        is_for_caller
            && quote.issuer() == agent.did()
            && agent.verify_quote(quote.token()).await.is_ok()
            && agent.check_receipt(read).await.is_ok()
    }
}
