//! A purchase as it is stored.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::lease::Lease;
use crate::proto::{Did, Quote, Timestamp, Token, json};
use crate::store::StoreError;
use crate::ways::buying::{Offer, Proof};
use crate::ways::order::Order;
use crate::ways::protocol::Protocol;

const FORMAT: u32 = 1;
/// How long a record lives that has no money in it.
const UNPAID_LIFE: Duration = Duration::from_secs(2 * 86_400);

/// One intended call, one pass or one invoice.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    v: u32,
    /// Who works on it.
    pub(super) lease: Option<Lease>,
    /// The name of the request.
    pub(super) request: String,
    /// The call's `Idempotency-Key`.
    pub(super) key: String,
    pub(super) payment: Option<Payment>,
    pub(super) stage: Stage,
    /// When it may go, if that is settled. Money that is still owed an answer stays for good.
    pub(super) until: Option<u64>,
}

/// How far the seller has come with it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Stage {
    /// It has not been served, as far as is known.
    Open,
    /// It has no payment of its own, and may have been charged to a balance.
    Sent,
    /// The seller would not take the payment, or has lost the answer.
    TurnedDown,
    /// A call has its answer, or a pass has been honoured.
    Served,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Payment {
    pub(super) protocol: Protocol,
    pub(super) seller: String,
    /// The name of the wallet that has the order.
    pub(super) wallet: Option<String>,
    pub(super) is_served_once: bool,
    /// Its name in the budget's records, while its share can still be freed.
    pub(super) share: Option<String>,
    /// The number from which on it may stand in the books. `None` once it is known to be there.
    pub(super) books_from: Option<u64>,
    /// In a call's record: the pass that this is a use of.
    pub(super) pass: Option<PassUse>,
    pub(super) step: Step,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PassUse {
    /// The name of the pass's own record.
    pub(super) name: String,
    pub(super) was_honoured: bool,
    /// Whether it fills a balance, so that other calls need not show it.
    #[serde(default)]
    pub(super) is_top_up: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "camelCase")]
pub(super) enum Step {
    /// The budget may count it. No wallet has seen it.
    Chosen {
        quote: Token,
        option: String,
    },
    /// The budget counts it, and the wallet may have paid.
    Ordered {
        quote: Token,
        option: String,
    },
    Paid {
        proof: Proof,
        at: u64,
    },
}

fn damaged() -> StoreError {
    StoreError::new("the record of a purchase is damaged or in a newer format")
}

impl Record {
    pub(super) fn new(request: &str, key: String) -> Self {
        let (request, stage) = (request.to_owned(), Stage::Open);
        Self { v: FORMAT, lease: None, request, key, payment: None, stage, until: None }
    }

    pub(super) fn read(bytes: &[u8]) -> Result<Self, StoreError> {
        (serde_json::from_slice(bytes).ok().filter(|it: &Self| it.v == FORMAT)).ok_or_else(damaged)
    }

    pub(super) fn to_bytes(&self) -> Bytes {
        json::to_vec(self).into()
    }

    pub(super) fn kept_until(&self, now: Timestamp) -> Timestamp {
        let usual = if self.payment.is_some() { Timestamp::MAX } else { now + UNPAID_LIFE };
        self.until.map_or(usual, Timestamp::from_unix)
    }

    pub(super) fn receipt(&self) -> Option<&Token> {
        Some(self.payment.as_ref()?.proof()?.receipt.token())
    }

    /// Notes that the seller has honoured this pass. All calls share it from now on, for as long
    /// as its quote says that it can be used.
    pub(super) fn serve_as_pass(&mut self, quote: &Quote) {
        let terms = quote.terms.as_ref();
        let last_use = terms.map(|terms| terms.redeem_by.saturating_add(terms.period.unwrap_or(0)));
        (self.stage, self.until) = (Stage::Served, last_use.map(|time| time.saturating_add(1)));
    }

    /// Whether nothing would be lost with it.
    pub(super) fn is_blank(&self) -> bool {
        self.payment.is_none() && self.stage == Stage::Open
    }

    /// Makes room for another payment.
    pub(super) fn clear(&mut self) {
        (self.payment, self.stage, self.until) = (None, Stage::Open, None);
    }
}

impl Payment {
    pub(super) fn chosen(offer: &Offer, share: String) -> Self {
        let Order { quote, option, protocol, seller, .. } = &offer.order;
        Self {
            protocol: *protocol,
            seller: seller.clone(),
            wallet: offer.means.name().map(str::to_owned),
            is_served_once: offer.is_served_once,
            share: Some(share),
            books_from: None,
            pass: None,
            step: Step::Chosen { quote: quote.token().clone(), option: option.id().into() },
        }
    }

    /// Whether it is a call's copy of a payment that fills a balance.
    pub(super) fn is_top_up(&self) -> bool {
        self.pass.as_ref().is_some_and(|pass| pass.is_top_up)
    }

    pub(super) fn proof(&self) -> Option<&Proof> {
        if let Step::Paid { proof, .. } = &self.step { Some(proof) } else { None }
    }

    /// What was ordered. Its signatures were checked before it was written down.
    pub(super) fn order(&self, payer: &Did) -> Result<Order, StoreError> {
        let (quote, option) = match &self.step {
            Step::Chosen { quote, option } | Step::Ordered { quote, option } => {
                let (quote, _) = Quote::parse(quote.clone()).map_err(|_| damaged())?;
                let option = quote.request().option(option).ok_or_else(damaged)?.clone();
                (quote, option)
            }
            Step::Paid { proof, .. } => {
                let receipt = proof.receipt.read().map_err(|_| damaged())?;
                (receipt.quote().clone(), receipt.option().clone())
            }
        };
        let (payer, seller) = (payer.clone(), self.seller.clone());
        Ok(Order { payer, quote, option, protocol: self.protocol, seller, is_repeat: true })
    }

    /// The same payment, for the record of a call that makes one use of it.
    pub(super) fn one_use(&self, pass: PassUse) -> Self {
        Self { share: None, books_from: None, pass: Some(pass), ..self.clone() }
    }
}
