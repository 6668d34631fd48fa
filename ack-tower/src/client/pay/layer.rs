//! Answers a quote by paying it and repeating the request.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use tower_layer::Layer;
use tower_service::Service;

use super::budget::Budget;
use super::call::Call;
use super::payer::Payer;
use super::wanted::Wanted;
use crate::client::ClientError;
use crate::client::transport::{Next, ResponseFuture};
use crate::ways::ack::wallet::Wallet;
use crate::{Agent, Body, BoxError, Error};

/// Pays the quote in a 402 within a budget, and repeats the request with the receipt.
///
/// Each purchase is written to the agent's store step by step. A call that does not get its answer
/// leaves its payment there, and the next call that makes the same request goes on with it. So a
/// retry layer further out does not pay again, and neither does a process that was restarted. The
/// [`Purchase`](crate::client::Purchase) is in the response's extensions, or in the error. A pass
/// is reused until it runs out.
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

impl PayLayer {
    /// Pays for `agent` through `wallet`.
    pub fn new(agent: &Agent, wallet: impl Wallet, budget: Budget) -> Self {
        let mut payer = Payer::new(agent, budget);
        payer.add_wallet(Arc::new(wallet));
        Self { payer: Arc::new(payer) }
    }

    /// Pays x402 and MPP sellers for `agent`, from `wallet`.
    ///
    /// Needs the feature `x402` or `mpp`.
    #[cfg(any(feature = "x402", feature = "mpp"))]
    pub fn evm(agent: &Agent, wallet: crate::client::EvmWallet, budget: Budget) -> Self {
        Self { payer: Arc::new(Payer::new(agent, budget)) }.or_evm(wallet)
    }

    /// Pays x402 and MPP sellers too, within the same budget.
    ///
    /// Needs the feature `x402` or `mpp`.
    #[cfg(any(feature = "x402", feature = "mpp"))]
    pub fn or_evm(mut self, wallet: crate::client::EvmWallet) -> Self {
        Arc::make_mut(&mut self.payer).add_evm_wallet(&wallet);
        self
    }

    /// Pays only by these protocols, the preferred one first. See
    /// [`ClientBuilder::protocols`](crate::client::ClientBuilder::protocols).
    pub fn protocols(mut self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        Arc::make_mut(&mut self.payer).settings.prefer(names)?;
        Ok(self)
    }

    /// How long a call waits for a held payment and its answer. See
    /// [`ClientBuilder::patience`](crate::client::ClientBuilder::patience).
    pub fn patience(mut self, patience: Duration) -> Self {
        Arc::make_mut(&mut self.payer).settings.patience = patience;
        self
    }

    /// How long receipts are kept. See
    /// [`ClientBuilder::retention`](crate::client::ClientBuilder::retention).
    pub fn retention(mut self, time: Duration) -> Self {
        Arc::make_mut(&mut self.payer).settings.retention = Some(time);
        self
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
        let mut next = Next::new(Next::take_ready(&mut self.inner));
        let (payer, request) = (self.payer.clone(), request.map(Into::into));
        ResponseFuture(Box::pin(async move {
            if Wanted::is_paid_for(&request) {
                return next.send(request).await;
            }
            Call::new(payer, next, Wanted::new(request)?).run().await
        }))
    }
}
