//! The proxy's TOML file. All of it is checked as it is read, so each mistake has a place.

mod error;
mod grant;
mod meter;
mod offer;
mod route;
mod sale;
mod tls;
mod token;
mod upstream;
mod values;

use std::fmt;
use std::net::SocketAddr;
use std::num::{NonZeroU16, NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};

use ack_axum::grant::Owner;
use ack_axum::proto::{Algorithm, PrivateKey};
use ack_axum::server::ConnectionLimits;
use ack_axum::{Agent, Limits, resolve};
use ack_services::{NetworkSettings, Secret};
use ipnet::IpNet;
use serde::Deserialize;
use tokio_rustls::TlsAcceptor;
use toml::Spanned;

pub use self::error::SettingsError;
use self::error::at;
pub(super) use self::grant::Granting;
use self::offer::{Market, Passes};
pub(super) use self::route::{A2a, Callers, Route};
use self::route::{Defaults, RouteTable};
pub(super) use self::sale::{Repeats, Sale};
use self::tls::TlsTable;
use self::token::{Token, TokenTable};
use self::upstream::UpstreamTable;
use self::values::{Address, Network, Party, TextOr, TrustTable};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    origin: Spanned<String>,
    listen: Option<Address>,
    monitor: Option<Address>,
    agent: Option<PathBuf>,
    #[serde(default)]
    share_folder: bool,
    redis: Option<Secret>,
    books: Option<Secret>,
    #[serde(default)]
    allow_loopback: bool,
    network: Option<Spanned<NetworkSettings>>,
    #[serde(default)]
    key_directory: bool,
    #[serde(default)]
    trusted_proxies: Vec<Network>,
    tls: Option<Spanned<TlsTable>>,
    #[serde(default)]
    limits: LimitsTable,
    upstream: Option<Spanned<TextOr<UpstreamTable>>>,
    trust: Option<Spanned<TextOr<TrustTable>>>,
    receipt_issuer: Option<Party>,
    #[serde(default)]
    token: Vec<TokenTable>,
    #[serde(default)]
    owner: Vec<Spanned<Owner>>,
    #[serde(default)]
    route: Vec<Spanned<RouteTable>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct LimitsTable {
    connections: Option<NonZeroU16>,
    idle_seconds: Option<NonZeroU32>,
    body_mebibytes: Option<NonZeroU16>,
    stranger_records: Option<NonZeroUsize>,
}

/// What a [`Proxy`](crate::Proxy) serves, and how. `docs/settings.md` lists every key.
///
/// ```
/// let settings = ack_gateway::ProxySettings::parse(r#"
///     origin = "https://api.example.com"
///     upstream = "http://127.0.0.1:8000"
///     trust = "any"
///     receipt_issuer = "https://pay.example.com"
///
///     [[route]]
///     path = "/report"
///     price = "0.05 USD"
/// "#)?;
/// assert_eq!(settings.listen().port(), 3000);
/// # Ok::<(), ack_gateway::SettingsError>(())
/// ```
pub struct ProxySettings {
    pub(super) fixed: Fixed,
    pub(super) routes: Vec<Route>,
    pub(super) has_key_directory: bool,
    pub(super) trusted_proxies: Vec<IpNet>,
    pub(super) tls: Option<TlsAcceptor>,
}

/// What a reload cannot change.
#[derive(Clone)]
pub(super) struct Fixed {
    pub(super) origin: String,
    listen: SocketAddr,
    monitor: Option<SocketAddr>,
    pub(super) agent: PathBuf,
    pub(super) shares_folder: bool,
    pub(super) redis: Option<Secret>,
    pub(super) books: Secret,
    pub(super) allows_loopback: bool,
    pub(super) network: resolve::Network,
    network_table: NetworkSettings,
    pub(super) connections: ConnectionLimits,
    body_mebibytes: Option<NonZeroU16>,
    stranger_records: Option<NonZeroUsize>,
}

impl ProxySettings {
    /// Reads TOML, and the policies, certificates and secrets that it names. Paths start at the
    /// working folder. The key, the store and the books are left alone.
    pub fn parse(text: &str) -> Result<Self, SettingsError> {
        let file: File = toml::from_str(text)
            .map_err(|error| SettingsError::new(error.span().unwrap_or(0..0), error.message()))?;
        let origin = at(&file.origin, |origin| {
            let agent = Agent::builder(PrivateKey::generate(Algorithm::EdDsa)?).origin(origin);
            agent.build().map(|agent| agent.origin().unwrap_or_default().to_owned())
        })?;
        let read_network =
            |table| at(table, |table: &NetworkSettings| table.apply(Default::default()));
        let network = file.network.as_ref().map(read_network).transpose()?.unwrap_or_default();
        let defaults = Defaults {
            upstream: file.upstream.map(|value| at(&value, TextOr::upstream)).transpose()?,
            trust: file.trust.map(|value| at(&value, TextOr::trust)).transpose()?,
            owners: grant::owners(file.owner)?,
            market: Market {
                receipt_issuer: file.receipt_issuer,
                tokens: file
                    .token
                    .iter()
                    .map(|table| Token::new(table, &network))
                    .collect::<Result<_, _>>()?,
            },
        };
        let (mut routes, mut passes) = (Vec::new(), Passes::default());
        for table in &file.route {
            routes.push(Route::new(table, &defaults, &routes, &mut passes)?);
        }
        if routes.is_empty() {
            let cause = "there is no [[route]], so nothing would be served";
            return Err(SettingsError::new(0..0, cause));
        }
        let agent = file.agent.unwrap_or_else(|| "agent".into());
        let beside_the_key = || agent.join("books.db").to_string_lossy().into_owned().into();
        let fixed = Fixed {
            books: file.books.unwrap_or_else(beside_the_key),
            origin,
            listen: file.listen.map_or(([127, 0, 0, 1], 3000).into(), |address| address.0),
            monitor: file.monitor.map(|address| address.0),
            agent,
            shares_folder: file.share_folder,
            redis: file.redis,
            allows_loopback: file.allow_loopback,
            network,
            network_table: file.network.map(Spanned::into_inner).unwrap_or_default(),
            connections: ConnectionLimits::new(file.limits.connections, file.limits.idle_seconds),
            body_mebibytes: file.limits.body_mebibytes,
            stranger_records: file.limits.stranger_records,
        };
        Ok(Self {
            fixed,
            routes,
            has_key_directory: file.key_directory,
            trusted_proxies: file.trusted_proxies.into_iter().map(|network| network.0).collect(),
            tls: file.tls.map(|table| at(&table, TlsTable::acceptor)).transpose()?,
        })
    }

    /// The public URL.
    pub fn origin(&self) -> &str {
        &self.fixed.origin
    }

    /// The folder with the proxy's key.
    pub fn folder(&self) -> &Path {
        &self.fixed.agent
    }

    /// Where callers connect.
    pub fn listen(&self) -> SocketAddr {
        self.fixed.listen
    }

    /// Where health and metrics are to be served.
    pub fn monitor(&self) -> Option<SocketAddr> {
        self.fixed.monitor
    }

    /// One line for each route: its methods and path, who may call it, and what it costs.
    pub fn routes(&self) -> impl Iterator<Item = &str> {
        self.routes.iter().map(|route| route.summary.as_str())
    }
}

impl Fixed {
    pub(super) fn library_limits(&self) -> Limits {
        let bytes = self.body_mebibytes.map(|size| usize::from(size.get()).saturating_mul(1 << 20));
        let limits = bytes.into_iter().fold(Limits::default(), Limits::body_bytes);
        self.stranger_records
            .into_iter()
            .map(NonZeroUsize::get)
            .fold(limits, Limits::stranger_records)
    }

    pub(super) fn first_difference(&self, other: &Self) -> Option<&'static str> {
        let differ = |a: &Option<Secret>, b: &Option<Secret>| {
            a.as_ref().map(Secret::expose) != b.as_ref().map(Secret::expose)
        };
        let limits =
            |fixed: &Self| (fixed.connections, fixed.body_mebibytes, fixed.stranger_records);
        let keys = [
            ("origin", self.origin != other.origin),
            ("listen", self.listen != other.listen),
            ("monitor", self.monitor != other.monitor),
            ("agent", self.agent != other.agent),
            ("share_folder", self.shares_folder != other.shares_folder),
            ("redis", differ(&self.redis, &other.redis)),
            ("books", self.books.expose() != other.books.expose()),
            ("allow_loopback", self.allows_loopback != other.allows_loopback),
            ("network", self.network_table != other.network_table),
            ("limits", limits(self) != limits(other)),
        ];
        keys.into_iter().find_map(|(key, differs)| differs.then_some(key))
    }
}

impl fmt::Debug for ProxySettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProxySettings").field("origin", &self.origin()).finish_non_exhaustive()
    }
}
