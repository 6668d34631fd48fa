//! Looks names up, and refuses those with an address that may not be fetched from.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::sync::Semaphore;
use url::Url;

use super::hosts::Hosts;
use super::{FetchError, address};
use crate::BoxError;

/// How long a name is looked up before it is left to a proxy. Behind one, DNS may never answer.
const WAIT_BEFORE_PROXY: Duration = Duration::from_secs(1);

/// Finds the addresses of a name. It may block.
pub(super) type Lookup = fn(&str) -> io::Result<Vec<SocketAddr>>;

pub(super) fn system_lookup(name: &str) -> io::Result<Vec<SocketAddr>> {
    Ok((name, 0).to_socket_addrs()?.collect())
}

/// A DNS hook that refuses names with an address that is neither public nor listed. The client
/// connects to the very addresses that were checked, so a second answer from DNS changes nothing.
#[derive(Debug, Clone)]
pub(super) struct GuardedDns {
    lookup: Lookup,
    listed: Arc<Hosts>,
    /// A lookup cannot be cancelled, so its thread counts until it really ends.
    threads: Arc<Semaphore>,
}

impl GuardedDns {
    pub(super) fn new(lookup: Lookup, listed: &Hosts) -> Self {
        let threads = Arc::new(Semaphore::new(super::AT_ONCE));
        Self { lookup, listed: Arc::new(listed.clone()), threads }
    }

    /// Refuses what can be known here to be private. A proxy is asked for the rest.
    pub(super) async fn check_for_proxy(&self, url: &Url) -> Result<(), FetchError> {
        let Some(name) = url.domain() else { return Ok(()) };
        let finding = tokio::time::timeout(WAIT_BEFORE_PROXY, self.clone().find(name.into()));
        match finding.await.map(|found| found.map_err(|why| why.downcast::<FetchError>())) {
            Ok(Ok(found)) if !found.is_empty() => Ok(()),
            Ok(Err(Ok(refusal))) => Err(*refusal),
            _ if address::is_internal(url) => Err(address::not_public()),
            _ => Ok(()),
        }
    }

    async fn find(self, name: String) -> Result<Vec<SocketAddr>, BoxError> {
        let Self { lookup, listed, threads } = self;
        let permit = threads.acquire_owned().await?;
        let look_up = move || -> Result<_, BoxError> {
            let _permit = permit;
            let found = lookup(&name)?;
            for address in found.iter().map(SocketAddr::ip).filter(|ip| !listed.have_address(*ip)) {
                address::check_resolved(&name, address)?;
            }
            Ok(found)
        };
        tokio::task::spawn_blocking(look_up).await?
    }
}

impl Resolve for GuardedDns {
    fn resolve(&self, name: Name) -> Resolving {
        let finding = self.clone().find(name.as_str().into());
        Box::pin(async move { Ok(Box::new(finding.await?.into_iter()) as Addrs) })
    }
}
