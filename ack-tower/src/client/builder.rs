//! The settings of a client.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use tower_layer::Layer;
use tower_service::Service;

use super::handle::Stacks;
use super::pay::{Payer, Settings};
use super::transport::{self, Next};
use super::{Budget, Client, PayLayer, RemoteWallet, SignLayer, Wallet, a2a};
use crate::store::Key;
use crate::{Agent, Body, BoxError, Error, Trust};

/// The settings of a [`Client`], from [`Client::builder`].
///
/// Most buyers need only [`wallet`](Self::wallet), which lets the client pay. Without a wallet, a
/// seller's `402 Payment Required` is returned like any other response.
///
/// ```
/// # use ack_tower::{Agent, Trust, client::Client};
/// # async fn example(agent: Agent) -> Result<(), ack_tower::BoxError> {
/// let client = Client::builder(&agent).require_signed_responses(Trust::any()).build()?;
/// # Ok(()) }
/// ```
#[must_use]
pub struct ClientBuilder {
    agent: Agent,
    sign: SignLayer,
    wallet: Option<(Source, Budget)>,
    #[cfg(any(feature = "x402", feature = "mpp"))]
    evm_wallet: Option<(super::EvmWallet, Budget)>,
    layers: Vec<Box<dyn FnOnce(Next) -> Next + Send + Sync>>,
    transport: Option<Next>,
    timeout: Option<Duration>,
    settings: Settings,
}

enum Source {
    Service(String),
    Own(Arc<dyn Wallet>),
}

impl Client {
    /// A client that signs as `agent`, and pays nothing.
    pub fn new(agent: &Agent) -> Self {
        Self::builder(agent).assemble(None)
    }

    /// Starts a client with a wallet or other settings.
    pub fn builder(agent: &Agent) -> ClientBuilder {
        ClientBuilder::new(agent)
    }
}

impl ClientBuilder {
    fn new(agent: &Agent) -> Self {
        let (agent, sign) = (agent.clone(), SignLayer::new(agent));
        Self {
            agent,
            sign,
            wallet: None,
            #[cfg(any(feature = "x402", feature = "mpp"))]
            evm_wallet: None,
            layers: Vec::new(),
            transport: None,
            timeout: None,
            settings: Settings::default(),
        }
    }

    /// Pays through the payment service with this DID or URL, and never more than `budget` allows.
    /// The service moves the agent's money, and gets the receipt. See [`RemoteWallet`].
    pub fn wallet(mut self, service: impl AsRef<str>, budget: Budget) -> Self {
        self.wallet = Some((Source::Service(service.as_ref().to_owned()), budget));
        self
    }

    /// Like [`wallet`](Self::wallet), with a [`Wallet`] that you have made, such as the test kit's.
    pub fn custom_wallet(mut self, wallet: impl Wallet, budget: Budget) -> Self {
        self.wallet = Some((Source::Own(Arc::new(wallet)), budget));
        self
    }

    /// Pays x402 and MPP sellers from an account on EVM chains. Beside another wallet, the limits
    /// of both budgets make one, which holds for every protocol.
    ///
    /// Needs the feature `x402` or `mpp`.
    #[cfg(any(feature = "x402", feature = "mpp"))]
    pub fn evm_wallet(mut self, wallet: super::EvmWallet, budget: Budget) -> Self {
        self.evm_wallet = Some((wallet, budget));
        self
    }

    /// Pays only by these protocols, the preferred one first. The default is `ack`, `x402`, `mpp`.
    /// An offer that the budget or a wallet declines falls through to the next.
    pub fn protocols(mut self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        self.settings.prefer(names)?;
        Ok(self)
    }

    /// Takes only responses that a server which `trust` allows has signed; see
    /// [`SignLayer::require_signed_responses`]. Every redirect is then returned, not followed,
    /// since the signature does not cover its `Location`.
    pub fn require_signed_responses(mut self, trust: Trust) -> Self {
        self.sign = self.sign.require_signed_responses(trust);
        self
    }

    /// Also takes a signed response whose signature leaves the body out, as it does for a stream.
    pub fn allow_uncovered_bodies(mut self) -> Self {
        self.sign = self.sign.allow_uncovered_bodies();
        self
    }

    /// How long each attempt waits for the head of its response. The default is 60 s, and for a
    /// request that has been paid for, the [`patience`](Self::patience) if that is longer.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// How long a call waits for a payment that is held, and then for the answer that it has paid
    /// for. The default is five minutes. Nothing is lost after that: the same call goes on later.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.settings.patience = patience;
        self
    }

    /// How long to keep the receipts that are written from now on, the ids of paid invoices, and
    /// the `Idempotency-Key`s of served calls. By default they are kept for good. An id or a key
    /// that has been forgotten can be paid again.
    pub fn retention(mut self, time: Duration) -> Self {
        self.settings.retention = Some(time);
        self
    }

    /// Ends a paid call only at [`Purchase::confirm`](super::Purchase::confirm), and not when its
    /// answer has arrived. A program that is killed before it has stored the answer then gets it
    /// again by making the same call.
    pub fn wait_for_confirmation(mut self) -> Self {
        self.settings.waits_for_confirmation = true;
        self
    }

    /// For the `ack` command: where its release 0.1 kept the payment of this client's one call.
    #[doc(hidden)]
    pub fn former_record(mut self, key: Key) -> Self {
        self.settings.former_record = Some(key);
        self
    }

    /// Adds a layer between paying and signing. It sees every attempt, and an A2A message before
    /// it is signed. The first one added is the outermost.
    pub fn layer<L>(mut self, layer: L) -> Self
    where
        L: Layer<Next> + Send + Sync + 'static,
        L::Service: Service<Request<Bytes>, Response = Response<Body>> + Clone + Send + Sync,
        <L::Service as Service<Request<Bytes>>>::Future: Send + 'static,
        <L::Service as Service<Request<Bytes>>>::Error: Into<BoxError>,
    {
        self.layers.push(Box::new(move |next| Next::new(layer.layer(next))));
        self
    }

    /// Sends requests to this service in place of the network, such as a hyper client of your own
    /// or a router in a test. It must not follow redirects. Timeouts, and keeping URLs that others
    /// chose away from private addresses, are then up to it.
    pub fn transport<S, B>(mut self, service: S) -> Self
    where
        S: Service<Request<Body>, Response = Response<B>> + Clone + Send + Sync + 'static,
        S::Future: Send + 'static,
        S::Error: Into<BoxError>,
        B: http_body::Body<Data = Bytes> + Send + 'static,
        B::Error: Into<BoxError>,
    {
        self.transport = Some(Next::new(service));
        self
    }

    /// Makes the client.
    pub fn build(mut self) -> Result<Client, Error> {
        let mut payer = None;
        if let Some((source, budget)) = self.wallet.take() {
            let wallet = self.wallet_from(source)?;
            payer.insert(Payer::new(&self.agent, budget)).add_wallet(wallet);
        }
        #[cfg(any(feature = "x402", feature = "mpp"))]
        if let Some((wallet, budget)) = self.evm_wallet.take() {
            let payer = payer.get_or_insert_with(|| Payer::new(&self.agent, budget.clone()));
            payer.budget = payer.budget.clone().and(budget);
            payer.add_evm_wallet(&wallet);
        }
        let pay = payer.map(|mut payer| {
            payer.settings = self.settings.clone();
            PayLayer { payer: Arc::new(payer) }
        });
        Ok(self.assemble(pay))
    }

    fn wallet_from(&mut self, source: Source) -> Result<Arc<dyn Wallet>, Error> {
        Ok(match source {
            Source::Own(wallet) => wallet,
            Source::Service(service) => {
                let transport = self.take_transport();
                self.transport = Some(transport.clone());
                let wallet = RemoteWallet::over(&self.agent, &service, transport)?;
                Arc::new(wallet.patience(self.settings.patience))
            }
        })
    }

    fn take_transport(&mut self) -> Next {
        self.transport.take().unwrap_or_else(|| transport::network(&self.agent, self.timeout))
    }

    fn assemble(mut self, pay: Option<PayLayer>) -> Client {
        let transport = self.take_transport();
        let signing = transport.clone().signed(&self.sign);
        let layers = self.layers.into_iter().rev();
        let mut stack = layers.fold(a2a::sealing(signing.clone()), |next, wrap| wrap(next));
        if let Some(pay) = &pay {
            stack = Next::new::<_, Bytes, _>(pay.layer(stack));
        }
        let (agent, checks_responses) = (self.agent, self.sign.checks_responses());
        let payer = pay.map(|pay| pay.payer);
        Client(Arc::new(Stacks { agent, stack, signing, transport, payer, checks_responses }))
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder").field("agent", &self.agent).finish_non_exhaustive()
    }
}
