//! The seller's side of a way to pay: offer, recognise, verify, settle.
//!
//! A way knows its wire. Single use, giving back, kept answers and the books are above it, in `pay`.

use std::any::Any;
use std::fmt;
use std::time::Duration;

use async_trait::async_trait;
use http::HeaderMap;
use serde_json::Value;

use crate::gate::buffered::BufferedCall;
use crate::gate::offer::Offer;
use crate::proto::json::Object;
use crate::proto::{Did, PaymentOption, Timestamp, Token};
use crate::store::Uses;
use crate::{Agent, Refusal};

/// One protocol, with its terms for one price.
#[async_trait]
pub(crate) trait SellingWay: Any + fmt::Debug + Send + Sync {
    /// The protocol's name in [`PaidReceipt::protocol`](crate::PaidReceipt::protocol) and the books.
    fn protocol(&self) -> &'static str;

    /// Adds this way's part to the 402. `declined` is there if this very way has just turned a
    /// payment down.
    async fn offer(
        &self,
        asking: &Asking<'_>,
        declined: Option<&Declined>,
        offer: &mut Offer,
    ) -> Result<(), Refusal>;

    /// The text of the payment that the request shows by this way, if it shows one.
    fn recognise(&self, asking: &Asking<'_>) -> Result<Option<Token>, Rejected>;

    /// Checks that the payment is genuine, and is for this request at this price.
    ///
    /// Whatever can change after a [`Transfer`] has settled, as the time and the price do, is left
    /// to [`Transfer::authorise`], because a buyer who lost its answer shows the same payment again.
    async fn verify(&self, asking: &Asking<'_>, shown: Token) -> Result<Payment, Rejected>;

    /// Names where this way settles, if it does. Ways with one name can look up each other's
    /// transfers.
    fn settles_on(&self) -> Option<String> {
        None
    }

    /// What has become of the transfer with this [proof](Payment::proof). It moves no money, and
    /// the proof may be of another price or another way.
    async fn look_up(&self, _proof: &Token) -> Outcome {
        Outcome::Unknown
    }
}

/// A request for something that has a price.
pub(crate) struct Asking<'a> {
    pub(crate) agent: &'a Agent,
    pub(crate) headers: &'a HeaderMap,
    pub(crate) call: &'a BufferedCall,
    /// The verified caller.
    pub(crate) caller: Option<&'a Did>,
    pub(crate) goods: &'a Goods,
    pub(crate) trust: &'a PaymentTrust,
}

/// What the money buys.
#[derive(Debug, Clone)]
pub(crate) struct Goods {
    pub(crate) uses: Uses,
    pub(crate) redeemable: Option<Duration>,
    pub(crate) variant: Option<String>,
    pub(crate) description: Option<String>,
    /// The set of routes that a pass is good for.
    pub(crate) covers: Option<String>,
    /// The terms of the balance that the money goes into.
    pub(crate) balance: Option<Value>,
}

/// Whose payments a layer takes, whatever the price.
#[derive(Debug, Clone, Default)]
pub(crate) struct PaymentTrust {
    /// Those of callers without identity.
    pub(crate) is_bearer: bool,
    pub(crate) former_issuers: Vec<Did>,
}

/// A payment that has been verified.
pub(crate) struct Payment {
    /// The same for every spelling of this payment, by whichever way it comes.
    pub(crate) id: String,
    pub(crate) payer: Did,
    /// Who signed the proof.
    pub(crate) issuer: Did,
    pub(crate) option: PaymentOption,
    /// The address of the token that moves.
    pub(crate) asset: Option<String>,
    pub(crate) metadata: Object,
    /// For a transfer it has one spelling, and covers all that the payer signed.
    pub(crate) proof: Token,
    pub(crate) uses: Uses,
    /// The last times for its first use and for any use.
    pub(crate) start_by: Timestamp,
    pub(crate) end_by: Timestamp,
    /// The protocol's own form of an idempotency key. It goes with one payment of its payer.
    pub(crate) key: Option<String>,
    /// What the payment itself says of the balance that it tops up.
    pub(crate) balance: Option<Value>,
    pub(crate) money: Funds,
}

/// Where a payment's money is.
pub(crate) enum Funds {
    /// With the seller, under this reference if there is one.
    Received(Option<String>),
    /// With the buyer. Such a payment buys one use.
    #[cfg_attr(not(any(feature = "x402", feature = "mpp")), allow(dead_code))]
    Promised(Box<dyn Transfer>),
}

/// The buyer's leave to move money.
#[async_trait]
pub(crate) trait Transfer: Send + Sync + 'static {
    /// Whether it is what the price asks for now. If not, it may have been when it was settled.
    fn meets_price(&self) -> bool;

    /// Checks that it meets the price, and can be settled now and after the handler. It moves no
    /// money.
    async fn authorise(&self, now: Timestamp) -> Result<(), Rejected>;

    /// Moves the money. It is called only while no earlier attempt can have.
    async fn settle(&self, now: Timestamp) -> Outcome;

    /// Goes on after an [unknown](Outcome::Unknown) outcome or a crash, and may move the money.
    async fn reconcile(&self, now: Timestamp) -> Outcome;

    /// Tells the buyer of the settlement.
    async fn acknowledge(&self, settlement: &str) -> Acknowledgement;
}

/// What came of a [`Transfer`].
#[cfg_attr(not(any(feature = "x402", feature = "mpp")), allow(dead_code))]
pub(crate) enum Outcome {
    /// The money has moved, under this reference.
    Settled(String),
    /// It has not, and nothing that was sent can still move it.
    NotSettled(Rejected),
    Unknown,
}

/// What a paid answer gains.
#[derive(Default)]
pub(crate) struct Acknowledgement {
    pub(crate) headers: HeaderMap,
    /// Members for the `_meta` of an MCP tool's result.
    pub(crate) tool_meta: Object,
}

/// Why a payment is not taken.
#[derive(Debug)]
pub(crate) enum Rejected {
    /// The caller gets this, and no new offer. An outage must be one.
    Refused(Refusal),
    /// The caller is asked to pay anew, so it must be certain that this payment costs it nothing more.
    Declined(Declined),
}

/// A reason that goes with a new offer.
#[derive(Debug, Clone)]
pub(crate) struct Declined {
    /// The protocol's own word for it. The sale above has none.
    #[cfg_attr(not(any(feature = "x402", feature = "mpp")), allow(dead_code))]
    pub(crate) reason: Option<String>,
    pub(crate) detail: String,
}

impl Rejected {
    pub(crate) fn declined(detail: &str) -> Self {
        Self::Declined(Declined { reason: None, detail: detail.to_owned() })
    }

    pub(crate) fn detail(&self) -> &str {
        match self {
            Self::Refused(refusal) => refusal.detail(),
            Self::Declined(declined) => &declined.detail,
        }
    }
}

impl From<Refusal> for Rejected {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

/// Whether a payment for `uses` buys one request.
pub(crate) fn is_single(uses: Uses) -> bool {
    matches!(uses, Uses::Count(count) if count.get() == 1)
}
