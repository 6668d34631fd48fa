//! One request for something that has a price, put to each way to pay.

use std::sync::Arc;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Response};

use super::Price;
use crate::gate::buffered::BufferedCall;
use crate::gate::offer::Offer;
use crate::proto::Did;
use crate::ways::selling::{Asking, Payment, PaymentTrust, Rejected, SellingWay};
use crate::{Agent, Body, Code, Refusal, VerifiedPeer};

pub(crate) struct Checkout {
    pub(super) agent: Agent,
    pub(super) price: Price,
    pub(super) peer: Option<VerifiedPeer>,
    pub(crate) call: BufferedCall,
    trust: Arc<PaymentTrust>,
    /// The protocol of the payment that was shown.
    shown_by: Option<&'static str>,
}

impl Checkout {
    pub(crate) fn new(
        agent: &Agent,
        (price, trust): (Price, Arc<PaymentTrust>),
        peer: Option<VerifiedPeer>,
        (head, body): (&mut Parts, Bytes),
    ) -> Result<Self, Refusal> {
        let target = agent.target_uri(head)?;
        let call = BufferedCall::new(agent.reader(), head, target, body);
        Ok(Self { agent: agent.clone(), price, peer, call, trust, shown_by: None })
    }

    pub(super) fn caller(&self) -> Option<&Did> {
        self.peer.as_ref().map(VerifiedPeer::did)
    }

    /// The method and path, for the books. A query can hold secrets.
    pub(crate) fn route(&self) -> String {
        let url = self.call.target.split('?').next().unwrap_or_default();
        let path = self.agent.origin().and_then(|origin| url.strip_prefix(origin)).unwrap_or(url);
        format!("{} {path}", self.call.method)
    }

    fn asking<'a>(&'a self, headers: &'a HeaderMap) -> Asking<'a> {
        let Self { agent, call, trust, price, .. } = self;
        Asking { agent, headers, call, caller: self.caller(), goods: price.goods(), trust }
    }

    /// The payment that the request shows, if it shows one, and the way that vouches for it.
    pub(super) async fn verify(
        &mut self,
        headers: &HeaderMap,
    ) -> Result<Option<(Payment, Arc<dyn SellingWay>)>, Rejected> {
        let mut shown = Vec::new();
        for way in self.price.ways() {
            let found = way.recognise(&self.asking(headers));
            if !matches!(found, Ok(None))
                && self
                    .shown_by
                    .replace(way.protocol())
                    .is_some_and(|other| other != way.protocol())
            {
                return Err(Refusal::unreadable("the request carries two payments").into());
            }
            shown.extend(found?.map(|token| (way, token)));
        }
        // A price can list one protocol several times, as for two chains.
        let mut first = None;
        for (way, token) in shown {
            match way.verify(&self.asking(headers), token).await {
                Ok(payment) => return Ok(Some((payment, way.clone()))),
                Err(rejected) => drop(first.get_or_insert(rejected)),
            }
        }
        first.map_or(Ok(None), Err)
    }

    /// The refusal, or else one 402 with every way's offer. Nothing is stored.
    pub(crate) async fn reject(
        &self,
        headers: &HeaderMap,
        rejected: Rejected,
    ) -> Result<Response<Body>, Refusal> {
        let declined = match rejected {
            Rejected::Refused(refusal) => return Err(refusal),
            Rejected::Declined(declined) => declined,
        };
        // Nobody is asked to pay for what its grant no longer allows.
        self.call.granted.check_unspent()?;
        let (asking, mut offer) = (self.asking(headers), Offer::default());
        for way in self.price.ways() {
            let own = Some(&declined).filter(|_| self.shown_by == Some(way.protocol()));
            way.offer(&asking, own, &mut offer).await?;
        }
        metrics::counter!("ack_quotes_total").increment(1);
        let mut response = self.call.ask(offer);
        response.extensions_mut().insert(Refusal::new(Code::PaymentRequired, declined.detail));
        Ok(response)
    }
}
