//! What all calls of one paying layer share.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use url::Url;

use super::budget::Budget;
use super::lease::Holder;
use crate::client::{ClientError, ClientErrorKind};
use crate::proto::{Did, Timestamp};
use crate::store::Key;
use crate::ways::ack::buy::AckBuyer;
use crate::ways::ack::wallet::Wallet;
use crate::ways::buying::{Buying, Demand, Offer, Subject};
use crate::ways::protocol::Protocol;
use crate::{Agent, Error};

#[derive(Clone)]
pub(in crate::client) struct Payer {
    pub(super) agent: Agent,
    pub(super) holder: Arc<Holder>,
    pub(in crate::client) budget: Budget,
    /// Invoices are paid over ACK alone.
    pub(super) ack: Option<AckBuyer>,
    pub(super) ways: Vec<Arc<dyn Buying>>,
    pub(in crate::client) settings: Settings,
}

#[derive(Debug, Clone)]
pub(in crate::client) struct Settings {
    pub(in crate::client) patience: Duration,
    pub(in crate::client) retention: Option<Duration>,
    /// The protocols that are paid, the preferred one first.
    pub(in crate::client) protocols: Vec<Protocol>,
    pub(in crate::client) waits_for_confirmation: bool,
    /// Where the command of release 0.1 would have kept the payment of this client's one call.
    pub(in crate::client) former_record: Option<Key>,
}

impl Default for Settings {
    fn default() -> Self {
        let patience = Duration::from_secs(300);
        let protocols = vec![Protocol::Ack, Protocol::X402, Protocol::Mpp];
        Self {
            patience,
            protocols,
            retention: None,
            waits_for_confirmation: false,
            former_record: None,
        }
    }
}

impl Settings {
    pub(in crate::client) fn prefer(
        &mut self,
        names: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<(), Error> {
        self.protocols =
            names.into_iter().map(|name| name.as_ref().parse()).collect::<Result<_, _>>()?;
        Ok(())
    }
}

impl Payer {
    pub(in crate::client) fn new(agent: &Agent, budget: Budget) -> Self {
        let (agent, holder) = (agent.clone(), Arc::new(Holder::new(agent)));
        Self { agent, holder, budget, ack: None, ways: Vec::new(), settings: Settings::default() }
    }

    pub(in crate::client) fn add_wallet(&mut self, wallet: Arc<dyn Wallet>) {
        self.ways.insert(0, Arc::new(self.ack.insert(AckBuyer(wallet)).clone()));
    }

    #[cfg(any(feature = "x402", feature = "mpp"))]
    pub(in crate::client) fn add_evm_wallet(
        &mut self,
        wallet: &crate::ways::eip3009::wallet::EvmWallet,
    ) {
        use crate::ways::eip3009::buy::EvmBuyer;
        let wallet = wallet.clone().in_network(self.agent.network());
        #[cfg(feature = "x402")]
        self.ways.insert(0, Arc::new(EvmBuyer(crate::ways::x402::buy::X402Wire, wallet.clone())));
        #[cfg(feature = "mpp")]
        self.ways.insert(0, Arc::new(EvmBuyer(crate::ways::mpp::buy::MppWire, wallet.clone())));
    }

    /// Whether the URL is at the origin of the payment service that is the wallet. Within an
    /// origin, a redirect takes the signature along.
    pub(in crate::client) fn is_wallet(&self, url: &Url) -> bool {
        let base = || self.ack.as_ref()?.0.name()?.parse::<Did>().ok()?.base_url().ok();
        base().is_some_and(|base| base.origin() == url.origin())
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
        self.preferred().any(|way| way.is_offered(demand))
    }

    fn preferred(&self) -> impl Iterator<Item = &dyn Buying> {
        self.settings.protocols.iter().filter_map(|protocol| self.way(*protocol).ok())
    }

    /// Every offer that could be paid, the preferred one first. It is an error if there is none.
    pub(super) async fn offers(
        &self,
        subject: &Subject<'_>,
        demand: &Demand,
    ) -> Result<Vec<Offer>, ClientError> {
        let (mut offers, mut refusal) = (Vec::new(), None);
        for way in self.preferred().collect::<Vec<_>>() {
            match way.offers(&self.agent, subject, demand).await {
                Ok(found) => offers.extend(found),
                Err(why) => refusal = refusal.or(Some(why)),
            }
        }
        if offers.is_empty() {
            let why =
                "the seller has no open offer in a token, chain and scheme that the wallet pays";
            let unpayable = || ClientError::new(ClientErrorKind::NotPaid, why);
            return Err(refusal.map_or_else(unpayable, ClientError::unverified));
        }
        offers.sort_by_key(|offer: &Offer| offer.is_last_resort);
        Ok(offers)
    }
}

impl fmt::Debug for Payer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Payer").field("budget", &self.budget).finish_non_exhaustive()
    }
}
