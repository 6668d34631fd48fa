//! Makes every HTTP client of the crate, and picks the one by which a URL is reached.

use std::error::Error as _;
use std::sync::OnceLock;

use http::header::ACCEPT_ENCODING;
use http::{HeaderMap, HeaderValue};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::{Client, ClientBuilder};
use url::Url;

use super::dns::{GuardedDns, Lookup, system_lookup};
use super::{FetchError, Network, address};
use crate::Error;
use crate::proto::did::is_loopback;

const USER_AGENT: &str = concat!("ack-tower/", env!("CARGO_PKG_VERSION"));

#[derive(Clone, Copy)]
enum Route {
    Direct,
    /// Direct, to addresses that the guard has seen.
    Guarded,
    Proxied,
}

/// The clients of one purpose. None follows a redirect.
pub(crate) struct Clients {
    pub(crate) network: Network,
    adjust: fn(ClientBuilder) -> ClientBuilder,
    dns: GuardedDns,
    proxies: Matcher,
    /// By route, and by whether the URL is HTTPS. Loading the root certificates is slow, and many
    /// agents never fetch.
    made: [[OnceLock<Result<Client, FetchError>>; 2]; 3],
}

impl Clients {
    pub(crate) fn new(network: &Network, adjust: fn(ClientBuilder) -> ClientBuilder) -> Self {
        Self::with_lookup(network, adjust, system_lookup)
    }

    pub(super) fn with_lookup(
        network: &Network,
        adjust: fn(ClientBuilder) -> ClientBuilder,
        lookup: Lookup,
    ) -> Self {
        let (dns, proxies) = (GuardedDns::new(lookup, &network.hosts), network.proxies());
        Self { network: network.clone(), adjust, dns, proxies, made: Default::default() }
    }

    /// For a URL that the operator or the user has named.
    pub(crate) fn named(&self, url: &Url) -> Result<&Client, FetchError> {
        self.client(if self.proxy_for(url).is_some() { Route::Proxied } else { Route::Direct }, url)
    }

    /// For a URL that another party has chosen.
    pub(crate) async fn guarded(&self, url: &Url) -> Result<&Client, FetchError> {
        self.network.check(url)?;
        if self.network.hosts.cover(url) {
            self.named(url)
        } else if self.network.proxies_strangers() && self.proxy_for(url).is_some() {
            self.dns.check_for_proxy(url).await?;
            self.client(Route::Proxied, url)
        } else {
            self.client(Route::Guarded, url)
        }
    }

    /// Whether a [guarded](Self::guarded) URL goes past a proxy that the environment names for it.
    pub(crate) fn ignores_proxy(&self, url: &Url) -> bool {
        !self.network.proxies_strangers()
            && !self.network.hosts.cover(url)
            && self.proxy_for(url).is_some()
    }

    fn proxy_for(&self, url: &Url) -> Option<Intercept> {
        let origin = url.origin().ascii_serialization().parse().ok();
        self.proxies.intercept(&origin.filter(|_| !is_loopback(url))?)
    }

    fn client(&self, route: Route, url: &Url) -> Result<&Client, FetchError> {
        let made = &self.made[route as usize][usize::from(url.scheme() == "https")];
        let make = || {
            self.build(route, url).map_err(|error| {
                tracing::error!(?error, "cannot make an HTTP client");
                FetchError::unavailable(
                    "this machine cannot make HTTPS requests; it needs CA certificates, as from \
                     the package ca-certificates or the file in SSL_CERT_FILE",
                )
            })
        };
        made.get_or_init(make).as_ref().map_err(Clone::clone)
    }

    fn build(&self, route: Route, url: &Url) -> reqwest::Result<Client> {
        // Without this header, a server is free to compress.
        let uncompressed = [(ACCEPT_ENCODING, HeaderValue::from_static("identity"))];
        let builder = (Client::builder().redirect(reqwest::redirect::Policy::none()))
            .user_agent(USER_AGENT)
            .default_headers(HeaderMap::from_iter(uncompressed));
        let mut has_tls = url.scheme() == "https";
        let builder = match route {
            Route::Direct => builder.no_proxy(),
            Route::Guarded => builder.no_proxy().dns_resolver(self.dns.clone()),
            Route::Proxied => {
                let proxy = self.proxy_for(url);
                has_tls |= proxy.is_some_and(|proxy| proxy.uri().scheme_str() == Some("https"));
                self.network.with_proxy(builder)?
            }
        };
        // A machine that only speaks plain HTTP need not have root certificates.
        let builder =
            if has_tls { self.network.with_roots(builder) } else { builder.tls_certs_only([]) };
        (self.adjust)(builder).build()
    }
}

/// For the crates of this workspace, which call services that their operator has named.
impl Network {
    /// A client for the origin of `url`, which follows no redirect.
    #[doc(hidden)]
    pub fn client_for(&self, url: &Url) -> Result<Client, Error> {
        let clients = Clients::new(self, |builder| builder);
        clients.named(url).cloned().map_err(|why| Error::invalid(why.to_string()))
    }

    /// The URL of a service that is sent a key. No message shows it, since it may hold one.
    #[doc(hidden)]
    pub fn service_url(what: &str, url: &str) -> Result<Url, Error> {
        let is_safe = |url: &Url| {
            url.scheme() == "https" || (url.scheme() == "http" && address::is_internal(url))
        };
        Url::parse(url.trim()).ok().filter(is_safe).ok_or_else(|| {
            Error::invalid(format!(
                "{what} must be an https URL; http is for loopback, a private address, a name \
                 without a dot, and one that ends in .internal, .local or .svc"
            ))
        })
    }

    /// The URL of a chain's node. Nodes seldom speak TLS, and private ones have any name.
    #[doc(hidden)]
    pub fn node_url(what: &str, url: &str) -> Result<Url, Error> {
        let url = Url::parse(url.trim()).ok().filter(|it| matches!(it.scheme(), "https" | "http"));
        let url = url.ok_or_else(|| {
            Error::invalid(format!(
                "{what} must look like https://node.example or http://geth:8545"
            ))
        })?;
        if url.scheme() == "http" && !address::is_internal(&url) {
            tracing::warn!(
                "a node is reached over plain HTTP; whoever is on the way can forge its word that \
                 a payment was made, so use https unless the network is yours"
            );
        }
        Ok(url)
    }
}

/// The guard's refusal, if that is why a client failed.
pub(crate) fn guard_refusal(error: &reqwest::Error) -> Option<FetchError> {
    let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.find_map(|cause| cause.downcast_ref().cloned())
}
