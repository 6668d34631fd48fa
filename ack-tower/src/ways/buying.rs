//! What a buyer needs of a way to pay: reading offers, paying one, and presenting the proof.
//!
//! Every way states its offers as [`Order`]s and its payments as receipts. So the budget, the
//! owner's approval, the stored purchase and the buyer's books are written once, above the ways.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use bytes::Bytes;
use http::HeaderMap;
use serde::{Deserialize, Serialize};

use super::order::{Order, PayError};
use super::protocol::Protocol;
use crate::proto::{Did, Receipt, Token};
use crate::{Agent, Error, Refusal};

/// A seller's demand for money: a 402, or its form in a message.
#[cfg_attr(not(any(feature = "x402", feature = "mpp")), allow(dead_code))]
pub(crate) struct Demand {
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

/// The request that a demand answered. An offer must be for it.
#[cfg_attr(not(any(feature = "x402", feature = "mpp")), allow(dead_code))]
pub(crate) struct Subject<'a> {
    /// The name that a seller gives the request in a quote.
    pub(crate) resource: &'a str,
    pub(crate) origin: &'a str,
    /// Whether the caller has named the DID that must have signed the offer.
    pub(crate) names_signer: bool,
    /// Refuses a signer who is not the server that was called.
    pub(crate) check_signer: &'a (dyn Fn(&Did) -> Result<(), Refusal> + Sync),
}

/// One thing that could be paid.
#[derive(Clone)]
pub(crate) struct Offer {
    pub(crate) order: Order,
    /// Whether the seller serves a payment once, however often the request is sent.
    pub(crate) is_served_once: bool,
    /// Whether the seller is likely to refuse it, so that any other offer is better.
    pub(crate) is_last_resort: bool,
    pub(crate) means: Arc<dyn Means>,
}

/// What a payment yields. It is stored before it is shown.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Proof {
    /// Says what was paid. A way that has no receipts has the buyer sign one for its own books.
    pub(crate) receipt: OwnReceipt,
    /// What only the way can read.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) wire: BTreeMap<String, Token>,
}

/// A receipt from the agent's own wallet, whose signature is the seller's to check. Each step of a
/// purchase looks into it, so it is read once.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct OwnReceipt {
    token: Token,
    #[serde(skip)]
    read: OnceLock<Arc<Receipt>>,
}

impl OwnReceipt {
    pub(crate) fn token(&self) -> &Token {
        &self.token
    }

    pub(crate) fn read(&self) -> Result<Arc<Receipt>, Refusal> {
        if let Some(receipt) = self.read.get() {
            return Ok(receipt.clone());
        }
        let receipt = Receipt::parse(self.token.clone())?.receipt;
        Ok(self.read.get_or_init(|| receipt.into()).clone())
    }
}

impl From<Token> for OwnReceipt {
    fn from(token: Token) -> Self {
        Self { token, read: OnceLock::new() }
    }
}

/// A request that is about to be sent with a payment.
pub(crate) struct Carrier<'a> {
    pub(crate) headers: &'a mut HeaderMap,
    /// The place for a receipt, if the request's body has one.
    pub(crate) in_body: Option<&'a mut Option<Token>>,
}

/// The buyer's side of a protocol.
#[async_trait]
pub(crate) trait Buying: Send + Sync {
    fn protocol(&self) -> Protocol;

    /// Whether the demand speaks this protocol at all.
    fn is_offered(&self, demand: &Demand) -> bool;

    /// The offers that pass every check, in the seller's order.
    async fn offers(
        &self,
        agent: &Agent,
        subject: &Subject<'_>,
        demand: &Demand,
    ) -> Result<Vec<Offer>, Refusal>;

    /// What finishes an order that has not ended. `None` if money moves only once the proof is
    /// presented, so that an order without a stored proof can be forgotten.
    fn resumes(&self) -> Option<Arc<dyn Means>>;

    /// Puts the proof where the seller looks for it.
    fn present(&self, order: &Order, proof: &Proof, carrier: Carrier<'_>) -> Result<(), Error>;

    /// The receipt with its settlement, if a response says that the proof has been cashed.
    async fn settled(&self, _agent: &Agent, _order: &Order, _headers: &HeaderMap) -> Option<Token> {
        None
    }

    /// The seller's own words on why it asks again.
    fn reason(&self, _demand: &Demand) -> Option<String> {
        None
    }

    /// What has become of a proof that the seller has to cash.
    async fn cashing(&self, _agent: &Agent, _order: &Order, _proof: &Proof) -> Cashing {
        Cashing::Unknown
    }
}

#[cfg_attr(not(any(feature = "x402", feature = "mpp")), allow(dead_code))]
#[derive(PartialEq, Eq)]
pub(crate) enum Cashing {
    Unknown,
    /// It has cost nothing, and never will.
    Lapsed,
    /// The money has moved. This is the receipt with its settlement.
    Cashed(Token),
}

/// What pays an offer.
#[async_trait]
pub(crate) trait Means: Send + Sync {
    /// Tells it from others of its protocol.
    fn name(&self) -> Option<&str> {
        None
    }

    /// Whether it could pay. It is asked only when there is a choice.
    async fn check(&self, _order: &Order) -> Result<(), PayError> {
        Ok(())
    }

    async fn pay(&self, order: &Order) -> Result<Proof, PayError>;
}
