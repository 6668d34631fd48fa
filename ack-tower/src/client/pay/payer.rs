//! What all calls of one paying layer share.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::budget::Budget;
use super::lease::Holder;
use super::spending;
use crate::client::{ClientError, ClientErrorKind};
use crate::proto::{Money, Timestamp};
use crate::store::Key;
use crate::ways::ack::buy::AckBuyer;
use crate::ways::buying::{Buying, Demand, Offer, Subject};
use crate::ways::protocol::Protocol;
use crate::{Agent, Error};

#[derive(Clone)]
pub(in crate::client) struct Payer {
    pub(super) agent: Agent,
    pub(super) holder: Arc<Holder>,
    pub(super) budget: Budget,
    /// Invoices are paid over ACK alone.
    pub(super) ack: Option<AckBuyer>,
    pub(super) ways: Vec<Arc<dyn Buying>>,
    pub(in crate::client) settings: Settings,
}

#[derive(Debug, Clone)]
pub(in crate::client) struct Settings {
    pub(in crate::client) patience: Duration,
    pub(in crate::client) retention: Option<Duration>,
    pub(in crate::client) waits_for_confirmation: bool,
    /// Where the command of release 0.1 would have kept the payment of this client's one call.
    pub(in crate::client) former_record: Option<Key>,
}

impl Default for Settings {
    fn default() -> Self {
        let patience = Duration::from_secs(300);
        Self { patience, retention: None, waits_for_confirmation: false, former_record: None }
    }
}

impl Payer {
    pub(super) fn new(agent: &Agent, budget: Budget) -> Self {
        let (agent, holder) = (agent.clone(), Arc::new(Holder::new(agent)));
        Self { agent, holder, budget, ack: None, ways: Vec::new(), settings: Settings::default() }
    }

    pub(in crate::client) async fn remaining(&self) -> Result<Vec<Money>, Error> {
        spending::remaining(&self.agent, &self.budget).await
    }

    /// Until when something that has ended now is kept.
    pub(super) fn kept_until(&self) -> Timestamp {
        self.settings.retention.map_or(Timestamp::MAX, |time| self.agent.now() + time)
    }

    /// The way in which an earlier payment was made.
    pub(super) fn way(&self, protocol: Protocol) -> Result<&dyn Buying, ClientError> {
        let way = self.ways.iter().find(|way| way.protocol() == protocol);
        way.map(|way| &**way).ok_or_else(|| {
            let why = format!(
                "this call has an earlier payment over {protocol}; repeat it with that wallet"
            );
            ClientError::new(ClientErrorKind::PaymentPending, why)
        })
    }

    pub(super) fn understands(&self, demand: &Demand) -> bool {
        self.ways.iter().any(|way| way.is_offered(demand))
    }

    /// Every offer that could be paid, the preferred one first. It is an error if there is none.
    pub(super) async fn offers(
        &self,
        subject: &Subject<'_>,
        demand: &Demand,
    ) -> Result<Vec<Offer>, ClientError> {
        let (mut offers, mut refusal) = (Vec::new(), None);
        for way in &self.ways {
            match way.offers(&self.agent, subject, demand).await {
                Ok(found) => offers.extend(found),
                Err(why) => refusal = refusal.or(Some(why)),
            }
        }
        if offers.is_empty() {
            let why = "the seller takes none of the tokens and chains that the wallet lists";
            let unpayable = || ClientError::new(ClientErrorKind::NotPaid, why);
            return Err(refusal.map_or_else(unpayable, ClientError::unverified));
        }
        Ok(offers)
    }
}

impl fmt::Debug for Payer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Payer").field("budget", &self.budget).finish_non_exhaustive()
    }
}
