//! The payment layer.

use std::fmt;
use std::mem::take;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::request::Parts;
use http::{Extensions, Method, Response};
use tracing::Span;

use super::sale::{Sale, is_single};
use super::spend::Spend;
use super::{PaidReceipt, Price, PriceRequest, Priced, answer};
use crate::gate::endpoint::A2aCall;
use crate::gate::served::ErrorForm;
use crate::gate::{Entry, Framing, Guard, service};
use crate::proto::{Did, quote};
use crate::{Agent, Body, BoxError, Code, Error, Refusal, VerifiedPeer};

/// Serves only requests that have been paid for, and answers the others with a signed quote.
///
/// A receipt is good for the request and the caller that were quoted. One use is taken before the
/// handler runs, and given back if the response is a failure; see [`Charge`](super::Charge).
/// Handlers get a [`PaidReceipt`].
///
/// Put it inside [`AckIdLayer`](crate::AckIdLayer). In Axum, write `get(handler).route_layer(pay)`,
/// so that a 404 or a 405 is not for sale.
///
/// ```
/// # use ack_tower::{AckPayLayer, Agent, Price};
/// # let folder = tempfile::tempdir()?;
/// let agent = Agent::open("https://api.example.com", &folder)?;
/// let layer = AckPayLayer::new(&agent, Price::new("0.05 USD", "did:web:receipts.example.com")?);
/// # Ok::<(), ack_tower::BoxError>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct AckPayLayer {
    guard: Arc<Till>,
}

#[derive(Debug, Clone)]
struct Till {
    agent: Agent,
    pricing: Pricing,
    is_bearer: bool,
    charges_messages_only: bool,
    former_issuers: Vec<Did>,
}

type Pricer = dyn Fn(PriceRequest) -> BoxFuture<'static, Result<Price, BoxError>> + Send + Sync;

#[derive(Clone)]
enum Pricing {
    Fixed(Price),
    Dynamic(Arc<Pricer>),
}

impl fmt::Debug for Pricing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(price) => price.fmt(f),
            Self::Dynamic(_) => f.write_str("Dynamic"),
        }
    }
}

impl AckPayLayer {
    /// Sells at one price.
    pub fn new(agent: &Agent, price: Price) -> Self {
        Self::with_pricing(agent, Pricing::Fixed(price))
    }

    /// Asks `pricer` on every request, the paid one too. Its error is a 503; only
    /// [`Price::free`] is free. A quote that was given stands, whatever the price is later.
    ///
    /// ```
    /// # use ack_tower::{AckPayLayer, Agent, Price};
    /// # let folder = tempfile::tempdir()?;
    /// # let agent = Agent::open("https://api.example.com", &folder)?;
    /// let layer = AckPayLayer::dynamic(&agent, |request| async move {
    ///     match request.body().len() {
    ///         ..1000 => Ok(Price::free()),
    ///         _ => Price::new("0.05 USD", "did:web:receipts.example.com"),
    ///     }
    /// });
    /// # Ok::<(), ack_tower::BoxError>(())
    /// ```
    pub fn dynamic<F, E>(
        agent: &Agent,
        pricer: impl Fn(PriceRequest) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Price, E>> + Send + 'static,
        E: Into<BoxError>,
    {
        let pricer: Arc<Pricer> = Arc::new(move |request| {
            let pricing = pricer(request);
            Box::pin(async { pricing.await.map_err(Into::into) })
        });
        Self::with_pricing(agent, Pricing::Dynamic(pricer))
    }

    /// Sells to callers without identity too. Whoever holds such a caller's receipt can spend it.
    pub fn bearer(mut self) -> Self {
        Arc::make_mut(&mut self.guard).is_bearer = true;
        self
    }

    /// At an A2A endpoint, charges only for sending a message. Reading or cancelling a task then
    /// reaches the handler unpaid.
    pub fn messages_only(mut self) -> Self {
        Arc::make_mut(&mut self.guard).charges_messages_only = true;
        self
    }

    /// Still takes receipts from an issuer that the price no longer names, for quotes that did.
    pub fn former_issuer(mut self, issuer: impl AsRef<str>) -> Result<Self, Error> {
        Arc::make_mut(&mut self.guard).former_issuers.push(issuer.as_ref().trim().parse()?);
        Ok(self)
    }

    fn with_pricing(agent: &Agent, pricing: Pricing) -> Self {
        agent.warn_if_forgetful();
        let (agent, former_issuers) = (agent.clone(), Vec::new());
        let till =
            Till { agent, pricing, is_bearer: false, charges_messages_only: false, former_issuers };
        Self { guard: Arc::new(till) }
    }
}

service!(AckPayLayer, AckPay, Till);

impl Guard for Till {
    const NAME: &'static str = "pay";
    /// The use that was taken, and how a failure would show.
    type Ticket = Option<(Arc<Spend>, ErrorForm)>;

    async fn enter(
        &self,
        head: &mut Parts,
        body: &mut Body,
    ) -> Result<Entry<Self::Ticket>, Refusal> {
        let (agent, free) = (&self.agent, Ok(Entry::Pass(None, Span::none())));
        let peer = self.check_place(&mut head.extensions)?;
        let call = head.extensions.get::<A2aCall>().map(|call| call.0.clone());
        if self.charges_messages_only && call.as_ref().is_some_and(|call| call.message.is_none()) {
            return free;
        }
        let bytes = agent.reader().read(&head.headers, take(body)).await?;
        *body = bytes.clone().into();
        let price = self.price(head, &bytes).await?;
        if price.0.is_free() {
            return free;
        }
        if peer.is_none() && !self.is_bearer {
            return Err(Refusal::new(Code::ProofMissing, "buying this needs a proof of identity"));
        }
        if head.method == Method::HEAD {
            return Err(Refusal::new(Code::PaymentRequired, "HEAD is neither quoted nor served"));
        }

        let target = agent.target_uri(head)?;
        let message = call.as_ref().and_then(|call| Some((call.message.as_deref()?, &call.frame)));
        let tenant = call.as_ref().and_then(|call| call.params.get("tenant"));
        let sale = Sale {
            agent,
            price: &price.0,
            resource: match message {
                Some((message, _)) => quote::message_resource(&target, tenant, message),
                None => quote::http_resource(&head.method, &target, &bytes),
            },
            caller: peer.as_ref().map(VerifiedPeer::did),
            message,
            is_bearer: self.is_bearer,
            former_issuers: &self.former_issuers,
        };
        let quote = async |why| Box::pin(sale.quote(why)).await.map(Entry::Answer);
        let Some(token) = sale.shown(head)? else { return quote("no receipt was given").await };
        let Some((receipt, claim)) = sale.redeem(&token).await? else {
            return quote("the pass has run out").await;
        };
        let is_single = is_single(claim.uses());
        let Some(spend) = Spend::take(agent, PaidReceipt(Arc::new(receipt)), claim).await? else {
            if is_single {
                return Err(Refusal::new(Code::ReceiptSpent, "the receipt has been used"));
            }
            return quote("the pass has run out").await;
        };
        let span = tracing::info_span!("ack_pay", payment = spend.paid.request_id());
        head.extensions.insert(spend.paid.clone());
        let in_band = if call.is_some() { ErrorForm::A2a } else { ErrorForm::of_request(&bytes) };
        Ok(Entry::Pass(Some((spend, in_band)), span))
    }

    async fn leave(&self, ticket: Self::Ticket, response: Response<Body>) -> Response<Body> {
        match ticket {
            Some((spend, in_band)) => answer::settle(spend, in_band, response).await,
            None => response,
        }
    }

    async fn fail(&self, ticket: Self::Ticket) {
        if let Some((spend, _)) = ticket {
            spend.give_back().await;
        }
    }
}

impl Till {
    /// Refuses a stack in which this layer cannot work, and yields the caller.
    fn check_place(&self, extensions: &mut Extensions) -> Result<Option<VerifiedPeer>, Refusal> {
        let misplaced = |why| Err(Refusal::new(Code::Misconfigured, why));
        if extensions.insert(Priced).is_some() {
            return misplaced("this route has two `AckPayLayer`s, and a request shows one receipt");
        }
        if let Framing::Grpc = Framing::of(extensions) {
            return misplaced("`AckPayLayer` cannot quote over gRPC");
        }
        match VerifiedPeer::find(extensions) {
            Err(_) if self.is_bearer => Ok(None),
            Err(_) => misplaced(
                "`AckPayLayer` does not know the caller: put `AckIdLayer` outside it, or sell \
                 without identity with `AckPayLayer::bearer`",
            ),
            peer => peer,
        }
    }

    async fn price(&self, head: &Parts, body: &Bytes) -> Result<Price, Refusal> {
        let pricer = match &self.pricing {
            Pricing::Fixed(price) => return Ok(price.clone()),
            Pricing::Dynamic(pricer) => pricer,
        };
        pricer(PriceRequest { head: head.clone(), body: body.clone() }).await.map_err(|error| {
            tracing::error!(%error, "the pricer failed");
            Refusal::new(Code::PriceUnavailable, "the server cannot tell the price; try again")
        })
    }
}
