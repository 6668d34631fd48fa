//! Answers a quote by paying it and repeating the request.

use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::{Request, Response};
use tower_layer::Layer;
use tower_service::Service;

use super::offer::Wanted;
use super::pocket::{InHand, is_pass, variant_of};
use super::verdict::Verdict;
use super::{Budget, Payer, Purchase, Wallet};
use crate::client::transport::{Next, Outcome, ResponseFuture};
use crate::client::{ClientError, ClientErrorKind};
use crate::{Agent, Body, BoxError, Code};

/// Pays the quote in a 402 within a budget, and repeats the request with the receipt.
///
/// A call pays at most once. If it then fails, the receipt is in the error, or as a [`Purchase`]
/// in the response's extensions. It is also kept, in memory, for the next call that makes the same
/// request, so a retry layer further out does not pay again. If the server has spent it meanwhile,
/// that call gets the 409: do not retry that one, unless you mean to pay again. A pass is reused
/// until it runs out.
///
/// Put it outside a [`SignLayer`](crate::client::SignLayer). The client under it must not follow
/// redirects.
///
/// ```
/// # use ack_tower::{Agent, Body, proto::{Algorithm, PrivateKey}};
/// # use ack_tower::client::{Budget, PayLayer, RemoteWallet, SignLayer};
/// # let agent = Agent::builder(PrivateKey::generate(Algorithm::EdDsa)?).build()?;
/// # let hyper_client = tower::service_fn(async |_: http::Request<Body>| {
/// #     Ok::<_, std::io::Error>(http::Response::new(Body::default()))
/// # });
/// let wallet = RemoteWallet::new(&agent, "did:web:pay.example.com")?;
/// let client = tower::ServiceBuilder::new()
///     .layer(PayLayer::new(&agent, wallet, Budget::per_day("5.00 USD")?))
///     .layer(SignLayer::new(&agent))
///     .service(hyper_client);
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct PayLayer {
    pub(in crate::client) payer: Arc<Payer>,
}

/// In a request's extensions: the call has paid already, before a redirect.
#[derive(Clone)]
pub(in crate::client) struct HasPaid;

/// In a response's extensions: the server has taken a use of its [`Purchase`].
#[derive(Clone)]
pub(in crate::client) struct Served;

impl PayLayer {
    /// Pays for `agent` through `wallet`.
    pub fn new(agent: &Agent, wallet: impl Wallet, budget: Budget) -> Self {
        Self { payer: Arc::new(Payer::new(agent, wallet, budget)) }
    }
}

impl<S> Layer<S> for PayLayer {
    type Service = Pay<S>;

    fn layer(&self, inner: S) -> Pay<S> {
        Pay { inner, payer: self.payer.clone() }
    }
}

/// The service that [`PayLayer`] makes.
#[derive(Debug, Clone)]
pub struct Pay<S> {
    inner: S,
    payer: Arc<Payer>,
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for Pay<S>
where
    S: Service<Request<Bytes>, Response = Response<ResBody>> + Clone + Send + Sync + 'static,
    S::Future: Send + 'static,
    S::Error: Into<BoxError>,
    ReqBody: Into<Bytes>,
    ResBody: http_body::Body<Data = Bytes> + Send + 'static,
    ResBody::Error: Into<BoxError>,
{
    type Response = Response<Body>;
    type Error = ClientError;
    type Future = ResponseFuture;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), ClientError>> {
        self.inner.poll_ready(context).map_err(ClientError::from_inner)
    }

    fn call(&mut self, request: Request<ReqBody>) -> ResponseFuture {
        let next = Next::new(Next::take_ready(&mut self.inner));
        ResponseFuture(Box::pin(buy(self.payer.clone(), next, request.map(Into::into))))
    }
}

async fn buy(payer: Arc<Payer>, mut next: Next, request: Request<Bytes>) -> Outcome {
    if Wanted::has_receipt(&request) || request.extensions().get::<HasPaid>().is_some() {
        return next.send(request).await;
    }
    let (agent, wanted) = (&payer.agent, Wanted::new(request)?);
    // Only a quote tells which variant of a resource the request is for.
    let (mut variant, mut is_variant_known) = (None, false);
    // It goes round again only to try what is on the shelf, and each try takes one thing off it.
    loop {
        let shelf = payer.pocket.find(&wanted.resource);
        if let Some(shelf) = &shelf
            && let Some(is_pass) = shelf.next_is_pass(&variant, agent.now())
        {
            let _turn = if is_pass { Some(shelf.buying.lock().await) } else { None };
            if let Some(mut hand) = shelf.take_unfinished(&variant, agent.now()) {
                let outcome = redeem(&payer, &mut next, &wanted, &mut hand).await;
                let is_quoted =
                    outcome.as_ref().is_err_and(|e| e.kind() == ClientErrorKind::NotHonoured);
                let goes_on = match &hand.payment {
                    None => is_quoted,
                    Some(kept) => {
                        !is_variant_known && kept.last_refusal == Some(Code::ReceiptMismatch)
                    }
                };
                if !goes_on {
                    return outcome;
                }
            }
        }
        let pass = shelf.as_ref().and_then(|shelf| shelf.pass(&variant, agent.now()));
        let outcome = attempt(agent, &mut next, &wanted, pass.as_ref()).await;
        if let (Some(shelf), Some(pass)) = (&shelf, &pass)
            && (matches!(outcome, Ok(Verdict::Quoted(_))) || is_about_receipt(code_of(&outcome)))
        {
            shelf.forget_pass(pass);
        }
        let token = match outcome? {
            Verdict::Quoted(token) => token,
            Verdict::Served(response) | Verdict::Failed(response, _) => return Ok(response),
        };
        let quote = wanted.verify(agent, &token).await.map_err(ClientError::unverified)?;
        let shelf = payer.pocket.shelf(&wanted.resource, agent.now());
        let turn = if is_pass(&quote) { Some(shelf.buying.lock().await) } else { None };
        (variant, is_variant_known) = (variant_of(&quote), true);
        let now = agent.now();
        let has_pass = turn.is_some() && shelf.pass(&variant, now).is_some();
        if !has_pass && shelf.next_is_pass(&variant, now).is_none() {
            let mut hand = payer.start(quote, &shelf).await?;
            return redeem(&payer, &mut next, &wanted, &mut hand).await;
        }
    }
}

/// Sends the request with the payment's receipt. Unless that is served or the receipt is dead, the
/// payment stays in hand, and so goes back on its shelf.
async fn redeem(payer: &Payer, next: &mut Next, wanted: &Wanted, hand: &mut InHand) -> Outcome {
    let purchase = payer.finish(hand).await?;
    let may_have_run_out = hand.payment.iter().any(|paid| paid.may_have_run_out(payer.agent.now()));
    // Counted first, since the call can be dropped at any moment.
    hand.payment.iter_mut().for_each(|paid| paid.maybe_used = paid.maybe_used.saturating_add(1));
    let outcome = attempt(&payer.agent, next, wanted, Some(&purchase)).await;
    let refusal = match outcome {
        Ok(Verdict::Quoted(_)) => Some(Code::PaymentRequired),
        _ => code_of(&outcome),
    };
    hand.payment.iter_mut().for_each(|paid| paid.last_refusal = refusal);
    match outcome {
        Ok(Verdict::Served(_)) => {
            hand.payment = None;
            if is_pass(purchase.quote()) {
                hand.shelf.keep_pass(purchase.clone());
            }
        }
        Ok(Verdict::Quoted(_)) if may_have_run_out => hand.payment = None,
        _ if matches!(refusal, Some(Code::PaymentRequired | Code::ReceiptMismatch)) => {
            hand.payment.iter_mut().for_each(|paid| paid.maybe_used -= 1);
        }
        _ if ends_receipt(refusal) => hand.payment = None,
        _ => {}
    }
    match outcome? {
        Verdict::Served(response) | Verdict::Failed(response, _) => Ok(response),
        Verdict::Quoted(_) => {
            let why = format!("the server was paid {} and asks again", purchase.amount());
            let error = ClientError::new(ClientErrorKind::NotHonoured, why);
            Err(error.with_receipt(Some(purchase.receipt())))
        }
    }
}

async fn attempt(
    agent: &Agent,
    next: &mut Next,
    wanted: &Wanted,
    purchase: Option<&Purchase>,
) -> Result<Verdict, ClientError> {
    let with_receipt = |error: ClientError| error.with_receipt(purchase.map(Purchase::receipt));
    let request = wanted.attempt(purchase).map_err(with_receipt)?;
    let mut response = next.send(request).await.map_err(with_receipt)?;
    if let Some(purchase) = purchase {
        response.extensions_mut().insert(purchase.clone());
    }
    let is_json_rpc = purchase.is_some() && wanted.is_json_rpc();
    let verdict = Verdict::of(response, is_json_rpc, agent.limits().body_time).await;
    let mut verdict = verdict.map_err(with_receipt)?;
    if let (Verdict::Served(response), Some(_)) = (&mut verdict, purchase) {
        response.extensions_mut().insert(Served);
    }
    Ok(verdict)
}

fn code_of(outcome: &Result<Verdict, ClientError>) -> Option<Code> {
    match outcome {
        Ok(Verdict::Failed(_, code)) => *code,
        Ok(_) => None,
        Err(error) => error.code().filter(|_| error.kind() == ClientErrorKind::Refused),
    }
}

/// Whether a refusal means that the receipt will never work again.
fn ends_receipt(code: Option<Code>) -> bool {
    matches!(code, Some(Code::ReceiptSpent | Code::ReceiptExpired | Code::ReceiptRevoked))
}

/// A pass that has served before is given up on any complaint about it.
fn is_about_receipt(code: Option<Code>) -> bool {
    ends_receipt(code) || matches!(code, Some(Code::ReceiptInvalid | Code::ReceiptMismatch))
}
