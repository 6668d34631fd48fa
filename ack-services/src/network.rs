//! The `[network]` table of a settings file, and the command's flags of the same names.

use std::path::PathBuf;

use ack_axum::Error;
use ack_axum::resolve::Network;
use serde::Deserialize;

use crate::Secret;

/// What a user writes for a [`Network`]. It is for the `ack` command, and is not public API.
#[doc(hidden)]
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkSettings {
    pub allow: Vec<String>,
    pub ca_file: Option<PathBuf>,
    pub proxy: Option<Secret>,
    pub no_proxy: Vec<String>,
}

impl NetworkSettings {
    /// Adds these settings to `network`, and reads the file that they name.
    pub fn apply(&self, mut network: Network) -> Result<Network, Error> {
        for (entry, number) in self.allow.iter().zip(1..) {
            network = (network.allow(entry))
                .map_err(|why| Error::invalid(format!("allowed host number {number}: {why}")))?;
        }
        if let Some(path) = &self.ca_file {
            let wrong = |why: String| Error::invalid(format!("{}: {why}", path.display()));
            let pem = std::fs::read(path).map_err(|why| wrong(why.to_string()))?;
            network = network.extra_roots(pem).map_err(|why| wrong(why.to_string()))?;
        }
        match &self.proxy {
            Some(url) => Ok(network.proxy(url.expose())?.no_proxy(&self.no_proxy.join(","))),
            None if self.no_proxy.is_empty() => Ok(network),
            None => Err(Error::invalid(
                "hosts are excepted from a proxy, and none is named; for the environment's, set \
                 NO_PROXY",
            )),
        }
    }
}

impl PartialEq for NetworkSettings {
    fn eq(&self, other: &Self) -> bool {
        (&self.allow, &self.ca_file, &self.no_proxy)
            == (&other.allow, &other.ca_file, &other.no_proxy)
            && self.proxy.as_ref().map(Secret::expose) == other.proxy.as_ref().map(Secret::expose)
    }
}
