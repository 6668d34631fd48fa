//! The payment layer.

use std::fmt;
use std::mem::take;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::request::Parts;
use http::{Extensions, Method, Response};
use tracing::Span;

use super::admission::{self, Admitted};
use super::checkout::Checkout;
use super::customers::ReceiptHolders;
use super::delivery::Delivery;
use super::kept::{self, Keeping};
use super::verified::Verified;
use super::{Price, PriceRequest, Priced, sweep};
use crate::gate::call::Call;
use crate::gate::granted::Granted;
use crate::gate::{Entry, Framing, Guard, caching, service};
use crate::id::Strangers;
use crate::ways::selling::{PaymentTrust, Rejected};
use crate::{Agent, Body, BoxError, Code, Error, Refusal, VerifiedPeer};

/// Serves only requests that have been paid for, and answers the others with a signed quote.
///
/// A receipt is good for the request and the caller that were quoted. One use is taken before the
/// handler runs, and given back if the response is a failure; see [`Charge`](super::Charge).
/// Handlers get a [`PaidReceipt`](super::PaidReceipt).
///
/// A request with a signed `Idempotency-Key` runs to its end even if its caller hangs up, and its
/// answer is kept. The same caller with the same key and receipt then gets that answer again.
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
    pub(crate) guard: Arc<PaymentCheck>,
}

#[derive(Debug, Clone)]
pub(crate) struct PaymentCheck {
    agent: Agent,
    pricing: Pricing,
    pub(crate) trust: Arc<PaymentTrust>,
    pub(crate) keeping: Keeping,
    pub(crate) charges_messages_only: bool,
    settles_first: bool,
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
    /// Sells every request at `price`, with quotes that `agent` signs.
    pub fn new(agent: &Agent, price: Price) -> Self {
        Self::with_pricing(agent, Pricing::Fixed(price))
    }

    /// Asks `pricer` on every request, the paid one too. Its error is a 503, unless it is that of
    /// [`PriceRequest::mcp_tool`]; only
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
        Arc::make_mut(&mut Arc::make_mut(&mut self.guard).trust).is_bearer = true;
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
        let trust = Arc::make_mut(&mut Arc::make_mut(&mut self.guard).trust);
        trust.former_issuers.push(issuer.as_ref().trim().parse()?);
        Ok(self)
    }

    /// Stores none of this route's answers. A buyer who loses one is treated as after a crash.
    pub fn without_kept_answers(mut self) -> Self {
        Arc::make_mut(&mut self.guard).keeping.keeps_answers = false;
        self
    }

    /// Lets the handler run again for a call whose answer was not kept, as it does for a GET. It
    /// can tell such a call by [its key](super::PaidReceipt::idempotency_key).
    pub fn safe_to_repeat(mut self) -> Self {
        Arc::make_mut(&mut self.guard).keeping.is_safe_to_repeat = true;
        self
    }

    /// Settles an x402 or MPP payment before the handler runs, for work that is costly or cannot be
    /// undone. If the handler then fails, the money has moved. A buyer with an identity or an
    /// idempotency key can show the same payment again, and any other is owed a refund. By default
    /// a payment is settled after the handler's head and before its first byte.
    pub fn settle_first(mut self) -> Self {
        Arc::make_mut(&mut self.guard).settles_first = true;
        self
    }

    /// The same settings at another price.
    pub(crate) fn repriced(mut self, price: Price) -> Self {
        Arc::make_mut(&mut self.guard).pricing = Pricing::Fixed(price);
        self
    }

    fn with_pricing(agent: &Agent, pricing: Pricing) -> Self {
        agent.warn_if_forgetful();
        Strangers::of(agent).except("receipts".into(), ReceiptHolders);
        let (agent, (trust, keeping)) = (agent.clone(), Default::default());
        let (charges_messages_only, settles_first) = (false, false);
        let check =
            PaymentCheck { agent, pricing, trust, keeping, charges_messages_only, settles_first };
        Self { guard: Arc::new(check) }
    }
}

service!(AckPayLayer, AckPay, PaymentCheck);

impl Guard for PaymentCheck {
    const NAME: &'static str = "pay";
    const OUTLASTS_CALLER: bool = true;
    /// `None` if the request is free.
    type Ticket = Option<Delivery>;

    async fn enter(
        &self,
        head: &mut Parts,
        body: &mut Body,
    ) -> Result<Entry<Self::Ticket>, Refusal> {
        let (agent, free) = (&self.agent, Ok(Entry::Pass(None, Span::none())));
        let peer = check_place(&mut head.extensions, self.trust.is_bearer)?;
        if self.charges_messages_only && Call::of(&head.extensions).is_follow_up() {
            return free;
        }
        let bytes = agent.reader().read(&head.headers, take(body)).await?;
        *body = bytes.clone().into();
        let price = self.price(head, &bytes).await?;
        if price.is_free() {
            return free;
        }
        if peer.is_none() && !self.trust.is_bearer {
            return Err(Refusal::new(Code::ProofMissing, "buying this needs a proof of identity"));
        }
        if head.method == Method::HEAD {
            return Err(Refusal::new(Code::PaymentRequired, "HEAD is neither quoted nor served"));
        }
        sweep::when_due(agent, price.ways());
        let mut checkout = Checkout::new(agent, (price, self.trust.clone()), peer, (head, bytes))?;
        let sale = match self.admit(&mut checkout, head).await {
            Ok(Admitted::Run(sale)) => sale,
            Ok(Admitted::Replay(mut response)) => {
                caching::make_private(response.headers_mut());
                return Ok(Entry::Answer(response));
            }
            Err(why) => {
                return Box::pin(checkout.reject(&head.headers, why)).await.map(Entry::Answer);
            }
        };
        checkout.peer.as_ref().inspect(|peer| Strangers::of(agent).remember(peer.did()));
        let span = tracing::info_span!("ack_pay", payment = sale.payment.paid.request_id());
        head.extensions.insert(sale.payment.paid.clone());
        let (error_form, framing) =
            (checkout.call.error_form, Framing::of(&head.extensions).clone());
        let request =
            sale.payment.transfer.as_ref().map(|_| Box::new((checkout, head.headers.clone())));
        Ok(Entry::Pass(Some(Delivery { sale, error_form, framing, request }), span))
    }

    async fn leave(&self, ticket: Self::Ticket, response: Response<Body>) -> Response<Body> {
        match ticket {
            Some(delivery) => delivery.finish(response).await,
            None => response,
        }
    }

    async fn fail(&self, ticket: Self::Ticket) {
        if let Some(delivery) = ticket {
            delivery.sale.give_back(false).await;
        }
    }
}

impl PaymentCheck {
    async fn admit(&self, checkout: &mut Checkout, head: &Parts) -> Result<Admitted, Rejected> {
        // It is read first, so that a key which will not do is refused before anybody pays.
        let key = kept::key_of(head, &checkout.call, checkout.peer.is_some())?;
        let shown = checkout.verify(&head.headers).await?;
        let shown = shown.ok_or_else(|| Rejected::declined("no receipt was given"))?;
        let mut payment = Verified::new(checkout, shown, key, None);
        payment.settles_first = self.settles_first;
        let presence = head.extensions.get().cloned().unwrap_or_default();
        admission::admit(checkout, payment, self.keeping, presence).await
    }

    async fn price(&self, head: &Parts, body: &Bytes) -> Result<Price, Refusal> {
        let pricer = match &self.pricing {
            Pricing::Fixed(price) => return Ok(price.clone()),
            Pricing::Dynamic(pricer) => pricer,
        };
        pricer(PriceRequest::new(head, body)).await.map_err(|error| {
            match error.downcast_ref::<Refusal>() {
                Some(refusal)
                    if matches!(refusal.code(), Code::InvalidJson | Code::InvalidRequest) =>
                {
                    refusal.clone()
                }
                _ => {
                    tracing::error!(%error, "the pricer failed");
                    Refusal::new(
                        Code::PriceUnavailable,
                        "the server cannot tell the price; try again",
                    )
                }
            }
        })
    }
}

/// Refuses a stack in which a payment layer cannot work, and yields the caller.
pub(crate) fn check_place(
    extensions: &mut Extensions,
    is_bearer: bool,
) -> Result<Option<VerifiedPeer>, Refusal> {
    let misplaced = |why| Err(Refusal::new(Code::Misconfigured, why));
    if extensions.insert(Priced).is_some() {
        return misplaced(
            "this route has two `AckPayLayer`s or `AckMeterLayer`s, and a request shows one receipt",
        );
    }
    if Granted::of(extensions).has_spent() {
        return misplaced(
            "a 402 would spend the grant: give the payment layer to \
             `GrantLayer::single_use_around`, in place of `single_use`",
        );
    }
    if let Framing::Grpc = Framing::of(extensions) {
        return misplaced("`AckPayLayer` and `AckMeterLayer` cannot quote over gRPC");
    }
    match VerifiedPeer::find(extensions) {
        Err(_) if is_bearer => Ok(None),
        Err(_) => misplaced(
            "`AckPayLayer` does not know the caller: put `AckIdLayer` outside it, or sell \
             without identity with `AckPayLayer::bearer`",
        ),
        peer => peer,
    }
}
