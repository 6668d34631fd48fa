//! What an operator says of the network around an agent.

use std::fmt;

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Certificate, ClientBuilder};
use url::Url;

use super::hosts::Hosts;
use super::{FetchError, address};
use crate::Error;

/// The private hosts, certificate authorities and proxy of the network that an agent is in.
///
/// The URLs of DID documents, status lists, callbacks and redirects are chosen by others. By
/// default they must be HTTPS at a public address, and are fetched without a proxy. URLs that you
/// name yourself may be anywhere, and follow `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. Loopback
/// never goes through a proxy.
///
/// ```
/// # use ack_tower::{Agent, proto::{Algorithm, PrivateKey}, resolve::Network};
/// # let key = PrivateKey::generate(Algorithm::EdDsa)?;
/// let network = Network::new().allow("*.corp.example")?.allow("10.20.0.0/16")?;
/// let agent = Agent::builder(key).network(network).build()?;
/// assert!(agent.fetcher().check("https://10.20.3.4/status/1").is_ok());
/// assert!(agent.fetcher().check("https://10.21.3.4/status/1").is_err());
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Network {
    pub(super) hosts: Hosts,
    pub(crate) allows_loopback: bool,
    roots: Vec<Certificate>,
    proxy: Proxy,
    no_proxy: Vec<String>,
}

#[derive(Clone, Default)]
enum Proxy {
    /// The environment's, for the hosts that the operator has named.
    #[default]
    ForNamedHosts,
    FromEnv,
    /// It may hold a password.
    At(Url),
}

impl Network {
    /// The public internet, and the system's certificate authorities.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fetches from a host, or a range of addresses, that is not public. Any caller can then make
    /// the agent send a GET there, and a payment service a callback, so list no more than you must.
    ///
    /// | Entry | Allows |
    /// |---|---|
    /// | `id.corp.example` | HTTPS to that name, at any address and port |
    /// | `*.corp.example` | The same for every name under it |
    /// | `id.corp.example:8443`, or that as a URL | That port alone |
    /// | `http://billing:8080` | That port, over plain HTTP too |
    /// | `10.20.0.0/16`, `10.20.3.4` | HTTPS to those addresses, under any name |
    pub fn allow(mut self, entry: &str) -> Result<Self, Error> {
        self.hosts.add(entry)?;
        Ok(self)
    }

    /// Trusts the certificate authorities in this PEM text, beside the system's.
    pub fn extra_roots(mut self, pem: impl AsRef<[u8]>) -> Result<Self, Error> {
        let pem = pem.as_ref();
        let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem);
        let are_usable = |roots: &Vec<Certificate>| {
            !roots.is_empty() && ClientBuilder::new().tls_certs_only(roots.clone()).build().is_ok()
        };
        self.roots.extend(Certificate::from_pem_bundle(pem).ok().filter(are_usable).ok_or_else(
            || Error::invalid("the CAs must be PEM, each from -----BEGIN CERTIFICATE----- on"),
        )?);
        Ok(self)
    }

    /// Sends every request through this HTTP proxy, such as `http://user:password@proxy:3128`,
    /// whatever the environment says.
    ///
    /// The proxy then looks names up itself. A name that is known here to be private is still
    /// refused, but only the proxy sees the address that is really connected to. So it must refuse
    /// private addresses too.
    pub fn proxy(mut self, url: &str) -> Result<Self, Error> {
        let url = url.trim();
        let url =
            Url::parse(&if url.contains("://") { url.into() } else { format!("http://{url}") });
        let is_usable = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url[url::Position::BeforePath..] == *"/"
                && url.as_str().parse::<http::Uri>().is_ok()
        };
        self.proxy = Proxy::At(url.ok().filter(is_usable).ok_or_else(|| {
            Error::invalid(
                "a proxy looks like http://proxy:3128 or http://user:password@proxy:3128",
            )
        })?);
        Ok(self)
    }

    /// Reaches these hosts without the [`proxy`](Self::proxy). It is written like `NO_PROXY`: names,
    /// which include the names under them, and ranges, with commas between.
    pub fn no_proxy(mut self, hosts: &str) -> Self {
        let entries = hosts.split(',').map(|entry| entry.trim().to_ascii_lowercase());
        self.no_proxy.extend(entries.map(|entry| entry.replace("*.", ".")));
        self
    }

    /// Follows `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` also for URLs that others chose. What
    /// [`proxy`](Self::proxy) says of private addresses holds for this too.
    pub fn proxy_from_env(mut self) -> Self {
        self.proxy = Proxy::FromEnv;
        self
    }

    /// The same network with nothing private in reach.
    pub(crate) fn public_part(&self) -> Self {
        Self { hosts: Hosts::default(), allows_loopback: false, ..self.clone() }
    }

    /// Refuses a URL that another party chose, as far as that shows without asking DNS.
    pub(crate) fn check(&self, url: &Url) -> Result<(), FetchError> {
        if self.hosts.cover(url) { Ok(()) } else { address::check(url, self.allows_loopback) }
    }

    pub(super) fn proxies_strangers(&self) -> bool {
        !matches!(self.proxy, Proxy::ForNamedHosts)
    }

    pub(super) fn proxies(&self) -> Matcher {
        match &self.proxy {
            Proxy::At(url) => {
                Matcher::builder().all(url.as_str()).no(self.no_proxy.join(",")).build()
            }
            _ => Matcher::from_system(),
        }
    }

    pub(super) fn with_proxy(&self, builder: ClientBuilder) -> reqwest::Result<ClientBuilder> {
        Ok(match &self.proxy {
            Proxy::At(url) => builder.proxy(reqwest::Proxy::all(url.clone())?),
            _ => builder,
        })
    }

    pub(super) fn with_roots(&self, builder: ClientBuilder) -> ClientBuilder {
        builder.tls_certs_merge(self.roots.clone())
    }
}

impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Network").field("hosts", &self.hosts))
            .field("allows_loopback", &self.allows_loopback)
            .finish_non_exhaustive()
    }
}
