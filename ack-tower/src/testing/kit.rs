//! A server, its callers and their issuer, all in memory.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use tower_service::Service;

use super::TestClock;
use super::stand_ins::{PlayMoney, Web};
use crate::client::{Budget, Client, Next, Wallet};
use crate::proto::{Algorithm, Did, NewCredential, PrivateKey};
use crate::{Agent, AgentBuilder, Body, BoxError, Error, Price, Trust};

const ORIGIN: &str = "https://server.example";
const OWNER: &str = "did:web:owner.example";

/// A server's agent, a caller, and an issuer of credentials and play-money receipts. They share one
/// [`TestClock`], keep all in memory and never touch the network.
///
/// Needs the feature `testing`.
///
/// ```
/// # use ack_tower::{AckIdLayer, AckPayLayer, Body, testing::TestKit};
/// # #[tokio::main] async fn main() -> Result<(), ack_tower::BoxError> {
/// # let report = tower::service_fn(async |_: http::Request<Body>| {
/// #     Ok::<_, std::convert::Infallible>(http::Response::new(Body::from("the report")))
/// # });
/// let kit = TestKit::new().await?;
/// let app = tower::ServiceBuilder::new()
///     .layer(AckIdLayer::new(kit.server(), kit.trust()))
///     .layer(AckPayLayer::new(kit.server(), kit.price("0.05 USD")?))
///     .service(report);
/// let response = kit.client(app)?.get(kit.url("/report")).send().await?;
/// assert!(response.purchase().is_some());
/// assert_eq!(response.text().await?, "the report");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct TestKit {
    clock: TestClock,
    issuer: Agent,
    trust: Trust,
    server: Agent,
    caller: Agent,
    web: Arc<Web>,
}

impl TestKit {
    /// Makes the parties, with new keys. The server is `did:web:server.example`. It and the caller
    /// hold credentials that name `did:web:owner.example` as their owner.
    pub async fn new() -> Result<Self, Error> {
        let clock = TestClock::new();
        let issuer = agent(&clock, &Arc::default())?.build()?;
        let server = agent(&clock, &Arc::default())?.origin(ORIGIN).build()?;
        let web = Arc::new(Web { server: Some(server.clone()), ..Web::default() });
        let (caller, trust) = (agent(&clock, &web)?.build()?, Trust::issuers([issuer.did()])?);
        let kit = Self { clock, issuer, trust, server, caller, web };
        for party in [&kit.server, &kit.caller] {
            kit.vouch(party, &OWNER.parse()?).await?;
        }
        Ok(kit)
    }

    /// The agent to give to the layers under test.
    pub fn server(&self) -> &Agent {
        &self.server
    }

    /// The agent that [`client`](Self::client) calls as.
    pub fn caller(&self) -> &Agent {
        &self.caller
    }

    /// The agent that issues credentials and receipts.
    pub fn issuer(&self) -> &Agent {
        &self.issuer
    }

    /// The clock of all parties.
    pub fn clock(&self) -> &TestClock {
        &self.clock
    }

    /// Trusts the agents that the kit's issuer vouches for.
    pub fn trust(&self) -> Trust {
        self.trust.clone()
    }

    /// A price, such as `"0.05 USD"`, that play money pays.
    pub fn price(&self, amount: &str) -> Result<Price, Error> {
        Price::new(amount, self.issuer.did())
    }

    /// The server's URL with this path and query.
    pub fn url(&self, path: &str) -> String {
        format!("{ORIGIN}/{}", path.trim_start_matches('/'))
    }

    /// One more caller, with a credential that names this owner.
    pub async fn caller_of(&self, owner: impl AsRef<str>) -> Result<Agent, Error> {
        let caller = self.stranger()?;
        self.vouch(&caller, &owner.as_ref().parse()?).await?;
        Ok(caller)
    }

    /// One more caller, with no credential.
    pub fn stranger(&self) -> Result<Agent, Error> {
        agent(&self.clock, &self.web)?.build()
    }

    /// A wallet that pays anything, with receipts from the kit's issuer.
    pub fn wallet(&self) -> impl Wallet + use<> {
        PlayMoney(self.issuer.clone())
    }

    /// A client that sends all requests to `app`, such as an Axum router, and pays with play money:
    /// up to a million a day in each of USD, EUR and USDC.
    ///
    /// An agent card is looked for in the `app` that the kit was given last.
    pub fn client<S, B>(&self, app: S) -> Result<Client, Error>
    where
        S: Service<Request<Body>, Response = Response<B>> + Clone + Send + Sync + 'static,
        S::Future: Send + 'static,
        S::Error: Into<BoxError>,
        B: http_body::Body<Data = Bytes> + Send + 'static,
        B::Error: Into<BoxError>,
    {
        self.client_as(&self.caller, app)
    }

    /// Like [`client`](Self::client), for a caller from [`caller_of`](Self::caller_of) or
    /// [`stranger`](Self::stranger).
    pub fn client_as<S, B>(&self, caller: &Agent, app: S) -> Result<Client, Error>
    where
        S: Service<Request<Body>, Response = Response<B>> + Clone + Send + Sync + 'static,
        S::Future: Send + 'static,
        S::Error: Into<BoxError>,
        B: http_body::Body<Data = Bytes> + Send + 'static,
        B::Error: Into<BoxError>,
    {
        let plenty = |currency| Budget::per_day(&format!("1000000 {currency}"));
        let budget = plenty("USD")?.and(plenty("EUR")?).and(plenty("USDC")?);
        *self.web.app() = Some(Next::new::<_, Body, _>(app.clone()));
        Client::builder(caller).transport(app).custom_wallet(self.wallet(), budget).build()
    }

    async fn vouch(&self, party: &Agent, owner: &Did) -> Result<(), Error> {
        let credential = NewCredential::new(party.did(), owner);
        party.set_credential(self.issuer.issue_credential(&credential).await?)
    }
}

fn agent(clock: &TestClock, web: &Arc<Web>) -> Result<AgentBuilder, Error> {
    let mut agent = Agent::builder(PrivateKey::generate(Algorithm::EdDsa)?);
    agent.transport = Some(web.clone());
    Ok(agent.clock(clock.clone()).resolver(web.clone()))
}

impl fmt::Debug for TestKit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TestKit").field("clock", &self.clock).finish_non_exhaustive()
    }
}
