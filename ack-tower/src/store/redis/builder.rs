//! Settings of a Redis store, and the first connection.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use redis::cluster::ClusterClient;
use redis::io::tcp::TcpSettings;
use redis::sentinel::{SentinelClient, SentinelClientBuilder, SentinelServerType};
use redis::{
    Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisResult,
    TlsCertificates, TlsMode,
};
use tokio::sync::Mutex;
use url::{Position, Url};

use super::link::{Link, Target};
use super::repairs::Repairs;
use super::script::Script;
use super::topology::Topology;
use super::{RedisStore, settings};
use crate::Error;
use crate::proto::Timestamp;
use crate::store::Key;

/// Settings of a [`RedisStore`].
///
/// Needs the feature `redis`.
///
/// ```no_run
/// # use ack_tower::store::RedisStore;
/// # async fn run() -> Result<(), ack_tower::BoxError> {
/// let store = RedisStore::builder("rediss://one.example.com")
///     .cluster_node("rediss://two.example.com")
///     .tls_roots(std::fs::read("ca.pem")?)
///     .prefix("shop:")
///     .connect()
///     .await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct RedisStoreBuilder {
    url: String,
    more_nodes: Vec<String>,
    prefix: String,
    timeout: Duration,
    tls: Option<TlsCertificates>,
}

impl RedisStoreBuilder {
    pub(super) fn new(url: String) -> Self {
        let timeout = Duration::from_secs(2);
        Self { url, more_nodes: Vec::new(), prefix: "ack:".into(), timeout, tls: None }
    }

    /// Starts every key with this, `ack:` by default. Changing it forgets all records.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefix = prefix.into();
        self
    }

    /// How long to wait for a connection, and for each answer. Two seconds by default.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Names one more node of a cluster, so that connecting works while the first is down.
    pub fn cluster_node(mut self, url: impl Into<String>) -> Self {
        self.more_nodes.push(url.into());
        self
    }

    /// Trusts these PEM certificates in place of the system's.
    pub fn tls_roots(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.certificates().root_cert = Some(pem.into());
        self
    }

    /// Shows the server this certificate chain. It and its key are in PEM.
    pub fn tls_identity(mut self, chain: impl Into<Vec<u8>>, key: impl Into<Vec<u8>>) -> Self {
        let identity = ClientTlsConfig { client_cert: chain.into(), client_key: key.into() };
        self.certificates().client_tls = Some(identity);
        self
    }

    /// Connects, and fails if the server cannot be reached or used.
    ///
    /// With TLS, aws-lc-rs becomes the process's default `rustls` provider unless it has one.
    pub async fn connect(self) -> Result<RedisStore, Error> {
        if self.prefix.contains(['{', '}']) {
            return Err(Error::invalid("a Redis prefix cannot hold braces: they choose the node"));
        }
        let (first, topology) = (self.node(&self.url)?, Topology::read(&self.url)?);
        let mut nodes = vec![first.clone()];
        for url in self.more_nodes.iter().chain(&topology.more_nodes) {
            nodes.push(self.node(url)?);
        }
        let link = |target: RedisResult<Target>| match target {
            Ok(target) => Ok(Link::new(first.addr().to_string(), target, self.timeout)),
            Err(cause) => {
                Err(Error::invalid(format!("the Redis settings cannot be used: {cause}")))
            }
        };

        let single = link(self.single(first.clone()))?;
        let is_cluster = topology.sentinel.is_none()
            && (nodes.len() > 1 || settings::is_cluster(&single).await?);
        let link = match &topology.sentinel {
            Some(name) => link(
                nodes
                    .iter()
                    .map(|node| self.sentinel(node, name, &topology))
                    .collect::<RedisResult<_>>()
                    .map(Target::Sentinels),
            )?,
            None if is_cluster => link(self.cluster(nodes))?,
            None => single,
        };

        let script = Arc::new(Script { link, prefix: self.prefix, wait: topology.wait });
        // A single node must answer for several keys, in case it is part of a cluster that would not
        // say so. A cluster need only answer for one, since some of its nodes may be down.
        let mut outcome = Ok(None);
        for n in 0..8 {
            let key = Key::new(&["may we run scripts?", &n.to_string()]);
            outcome = script.get(key, Timestamp::MAX).await;
            if outcome.is_ok() == is_cluster {
                break;
            }
        }
        outcome?;
        settings::warn(&script.link).await;
        Ok(RedisStore { repairs: Arc::new(Repairs::new(script.clone())), script })
    }

    fn certificates(&mut self) -> &mut TlsCertificates {
        self.tls.get_or_insert(TlsCertificates { client_tls: None, root_cert: None })
    }

    /// No message here may quote the URL.
    fn node(&self, url: &str) -> Result<ConnectionInfo, Error> {
        // A stray `/`, `?` or `#` ends the host early, and the password would be taken for it.
        let url = Url::parse(url).ok().filter(|url| !url[Position::BeforePath..].contains('@'));
        let node = url.and_then(|url| url.into_connection_info().ok()).ok_or_else(|| {
            Error::invalid(
                "a Redis URL looks like redis://user:password@host:6379/0, or rediss:// for TLS, \
                 with its password percent-encoded",
            )
        })?;
        if matches!(node.addr(), ConnectionAddr::TcpTls { .. }) {
            // The client asks rustls for its default, and rustls panics if it has two to choose from.
            let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        } else if self.tls.is_some() {
            return Err(Error::invalid("TLS certificates need a Redis URL that starts rediss://"));
        }
        Ok(node.set_tcp_settings(tcp()))
    }

    fn single(&self, node: ConnectionInfo) -> RedisResult<Target> {
        let client = match self.tls.clone() {
            Some(certificates) => Client::build_with_tls(node, certificates),
            None => Client::open(node),
        };
        Ok(Target::Node(client?.into()))
    }

    /// The URL's user, password and database are the primary's.
    fn sentinel(
        &self,
        node: &ConnectionInfo,
        name: &str,
        topology: &Topology,
    ) -> RedisResult<Arc<Mutex<SentinelClient>>> {
        let (address, login) = (node.addr().clone(), node.redis_settings());
        let mut client = SentinelClientBuilder::new([address], name, SentinelServerType::Master)?
            .set_client_to_redis_db(login.db())
            .set_client_to_redis_tcp_settings(tcp());
        if let Some(user) = login.username() {
            client = client.set_client_to_redis_username(user);
        }
        if let Some(password) = login.password() {
            client = client.set_client_to_redis_password(password);
        }
        if let Some(user) = &topology.sentinel_user {
            client = client.set_client_to_sentinel_username(user);
        }
        if let Some(password) = &topology.sentinel_password {
            client = client.set_client_to_sentinel_password(password);
        }
        if matches!(node.addr(), ConnectionAddr::TcpTls { .. }) {
            client = client
                .set_client_to_redis_tls_mode(TlsMode::Secure)
                .set_client_to_sentinel_tls_mode(TlsMode::Secure);
        }
        if let Some(certificates) = &self.tls {
            client = client
                .set_client_to_redis_certificates(certificates.clone())
                .set_client_to_sentinel_certificates(certificates.clone());
        }
        Ok(Arc::new(Mutex::new(client.build()?)))
    }

    fn cluster(&self, nodes: Vec<ConnectionInfo>) -> RedisResult<Target> {
        // A node that is silent or down must leave time to use the others.
        let mut client = ClusterClient::builder(nodes)
            .tcp_settings(tcp())
            .connection_timeout(self.timeout / 2)
            .retries(3)
            .min_retry_wait(10)
            .max_retry_wait(100);
        if let Some(certificates) = self.tls.clone() {
            client = client.certs(certificates);
        }
        Ok(Target::Cluster(client.build()?.into()))
    }
}

fn tcp() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}

impl fmt::Debug for RedisStoreBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisStoreBuilder")
            .field("prefix", &self.prefix)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_url_is_refused_without_showing_the_password() {
        for url in [
            "",
            "hunter2",
            "https://:hunter2@127.0.0.1",
            "redis://:hunter2@127.0.0.1/first",
            "redis://:hunter2/x@127.0.0.1",
            "redis://:x@hunter2?x@127.0.0.1",
        ] {
            let builder = RedisStore::builder(url);
            let error = builder.node(url).unwrap_err();
            assert!(error.to_string().contains("percent-encoded"));
            assert!(!format!("{builder:?} {error:?}").contains("hunter2"));
        }
    }

    #[test]
    fn a_url_is_read_as_people_write_it() {
        for url in ["redis://127.0.0.1", " REDIS://127.0.0.1:6379/0\r\n", "valkey://127.0.0.1/"] {
            let node = RedisStore::builder(url).node(url).unwrap();
            assert_eq!(node.addr().to_string(), "127.0.0.1:6379");
        }
    }

    #[test]
    fn certificates_are_never_silently_unused() {
        let error = RedisStore::builder("").tls_roots("").node("redis://127.0.0.1").unwrap_err();
        assert!(error.to_string().contains("rediss://"));
    }

    #[tokio::test]
    async fn a_prefix_cannot_choose_the_node() {
        let error = RedisStore::builder("").prefix("{}").connect().await.unwrap_err();
        assert!(error.to_string().contains("braces"));
    }
}
