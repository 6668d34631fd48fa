//! The proxy in front of a seller.

mod assertion;
mod documents;
mod forward;
mod forwarded;
mod media_type;
mod overrides;
mod path;
mod redirect;
mod routes;
mod settings;
mod silence;
mod stack;
mod tunnel;
mod upstream;
mod usage;

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use ack_axum::books::SqlBooks;
use ack_axum::proto::{Algorithm, PrivateKey};
use ack_axum::server::{self, Site, Stream};
use ack_axum::store::RedisStore;
use ack_axum::{Agent, AgentBuilder, Body, Error, KeyFolder, Refusal, VerifiedPeer};
use arc_swap::ArcSwap;
use http::{Request, Response};
use ipnet::IpNet;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use self::documents::Documents;
use self::routes::Routes;
use self::settings::Fixed;
pub use self::settings::{ProxySettings, SettingsError};
use crate::headers::remove_connection_options;

/// A reverse proxy that checks callers and takes payment for the server behind it.
///
/// ```no_run
/// # use ack_gateway::{Proxy, ProxySettings};
/// # async fn example(text: &str) -> Result<(), ack_axum::BoxError> {
/// let settings = ProxySettings::parse(text)?;
/// let listener = tokio::net::TcpListener::bind(settings.listen()).await?;
/// Proxy::open(&settings).await?.serve(listener, std::future::pending()).await;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Proxy(Arc<Shared>);

struct Shared {
    agent: Agent,
    books: SqlBooks,
    fixed: Fixed,
    current: ArcSwap<Reloadable>,
}

/// A request keeps the one that it started with.
struct Reloadable {
    routes: Routes,
    documents: Documents,
    trusted_proxies: Vec<IpNet>,
    tls: Option<TlsAcceptor>,
}

impl Reloadable {
    fn new(agent: &Agent, settings: &ProxySettings) -> Result<Self, Error> {
        let documents = Documents::new(agent, settings);
        if let Some(origin) = agent.origin().filter(|_| documents.has_card()) {
            agent.set_service("AgentCard", &format!("{origin}{}", documents::CARD))?;
        }
        Ok(Self {
            routes: Routes::new(agent, &settings.routes)?,
            documents,
            trusted_proxies: settings.trusted_proxies.clone(),
            tls: settings.tls.clone(),
        })
    }
}

impl Proxy {
    /// Opens the key, the store and the books that the settings name, and makes those that are not
    /// there yet.
    pub async fn open(settings: &ProxySettings) -> Result<Self, Error> {
        let fixed = settings.fixed.clone();
        // Every JWT library reads ES256, and not all of them EdDSA.
        if fixed.agent.join("keys.json").symlink_metadata().is_err() {
            KeyFolder::create(&fixed.agent, PrivateKey::generate(Algorithm::Es256)?)?;
        }
        let mut builder = AgentBuilder::from_folder(&fixed.agent).origin(&fixed.origin);
        if fixed.shares_folder {
            builder = builder.share_folder();
        }
        if let Some(url) = &fixed.redis {
            builder = builder.store(RedisStore::builder(url.expose()).connect().await?);
        }
        builder = builder.network(fixed.network.clone());
        if fixed.allows_loopback {
            builder = builder.allow_loopback();
        }
        let books = SqlBooks::open(fixed.books.expose()).await?;
        let agent = builder.books(books.clone()).limits(fixed.library_limits()).build()?;
        let current = ArcSwap::from_pointee(Reloadable::new(&agent, settings)?);
        Ok(Self(Arc::new(Shared { agent, books, fixed, current })))
    }

    /// The agent that the proxy sells as.
    pub fn agent(&self) -> &Agent {
        &self.0.agent
    }

    /// Fails if the books could not take a sale now, as when their disk is full.
    pub async fn ping_books(&self) -> Result<(), Error> {
        self.0.books.ping().await
    }

    /// Reads the agent's keys again, and serves new requests by these settings. Those under way go
    /// on as they began. After an error, such as a change that needs a restart, the routes stay.
    pub fn reload(&self, settings: &ProxySettings) -> Result<(), Error> {
        if let Some(key) = self.0.fixed.first_difference(&settings.fixed) {
            return Err(Error::invalid(format!("a change of `{key}` needs a restart")));
        }
        self.0.agent.reload()?;
        self.0.current.store(Arc::new(Reloadable::new(&self.0.agent, settings)?));
        Ok(())
    }

    /// Serves until `stop` ends, and then until the requests under way have been answered.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        server::serve(listener, self.0.fixed.connections, self.0, stop).await;
    }
}

impl Site for Shared {
    async fn answer(&self, request: Request<Body>) -> Response<Body> {
        let (current, started) = (self.current.load_full(), Instant::now());
        let (mut head, body) = request.into_parts();
        let (method, uri) = (head.method.clone(), head.uri.clone());
        if let Some(document) = current.documents.answer(&method, uri.path()).await {
            return document;
        }
        forwarded::trace(&head.headers, &mut head.extensions, &current.trusted_proxies);
        // The checks must not rely on a header that the upstream will not get.
        remove_connection_options(&mut head.headers);
        let client = forwarded::client(&head.extensions);
        let (route, response) = match current.routes.find(uri.path()) {
            Ok(found) => (found.name.as_str(), found.answer(Request::from_parts(head, body)).await),
            Err(refusal) => ("", refusal.into()),
        };

        let (status, time) = (response.status().as_u16(), started.elapsed());
        let labels = [("route", route.to_owned()), ("status", status.to_string())];
        metrics::counter!("ack_proxy_requests_total", &labels).increment(1);
        metrics::histogram!("ack_proxy_request_seconds", "route" => route.to_owned()).record(time);
        // Not the query, which can hold secrets.
        tracing::info!(
            method = method.as_str(),
            path = uri.path(),
            status,
            code = response.extensions().get::<Refusal>().map(|refusal| refusal.code().as_str()),
            caller = response.extensions().get::<VerifiedPeer>().map(|peer| peer.did().as_str()),
            client = client.map(tracing::field::display),
            milliseconds = u64::try_from(time.as_millis()).ok(),
            "answered"
        );
        response
    }

    async fn secure(&self, stream: TcpStream) -> std::io::Result<Box<dyn Stream>> {
        let tls = self.current.load().tls.clone();
        Ok(match tls {
            Some(tls) => Box::new(tls.accept(stream).await?),
            None => Box::new(stream),
        })
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").field("agent", self.agent()).finish_non_exhaustive()
    }
}
