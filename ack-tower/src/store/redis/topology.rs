//! What a Redis URL's query says about the other servers.

use std::num::NonZeroU8;

use url::Url;

use crate::Error;

#[derive(Default)]
pub(super) struct Topology {
    /// The name under which the hosts, which are then sentinels, know the primary.
    pub(super) sentinel: Option<String>,
    pub(super) sentinel_user: Option<String>,
    pub(super) sentinel_password: Option<String>,
    /// The URL again, with each further host in it.
    pub(super) more_nodes: Vec<String>,
    /// How many replicas must have a change before it counts.
    pub(super) wait: Option<NonZeroU8>,
}

impl Topology {
    /// No message here may quote the URL.
    pub(super) fn read(url: &str) -> Result<Self, Error> {
        let mut topology = Self::default();
        let Ok(url) = Url::parse(url) else { return Ok(topology) };
        for (name, value) in url.query_pairs().into_owned() {
            match name.to_ascii_lowercase().as_str() {
                "sentinel" => topology.sentinel = Some(value),
                "sentinel_user" => topology.sentinel_user = Some(value),
                "sentinel_password" => topology.sentinel_password = Some(value),
                "node" => topology.more_nodes.push(with_host(&url, &value).ok_or_else(|| {
                    Error::invalid("`node` in a Redis URL looks like node=two.example.com:6379")
                })?),
                "wait" => {
                    let wrong = |_| Error::invalid("`wait` in a Redis URL is a number of replicas");
                    topology.wait = NonZeroU8::new(value.parse().map_err(wrong)?);
                }
                // The client reads these itself.
                "protocol" | "db" | "user" | "pass" => {}
                _ => tracing::warn!(
                    "the Redis URL has a parameter that is not sentinel, sentinel_user, \
                     sentinel_password, node or wait, and that is ignored"
                ),
            }
        }
        Ok(topology)
    }
}

fn with_host(url: &Url, host: &str) -> Option<String> {
    let (other, mut url) = (Url::parse(&format!("redis://{host}")).ok()?, url.clone());
    url.set_host(Some(other.host_str()?)).ok()?;
    url.set_port(other.port()).ok()?;
    Some(url.into())
}
