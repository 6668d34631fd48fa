//! The flags that describe the network, which hold for every request of one run.

use std::path::PathBuf;
use std::sync::OnceLock;

use ack_axum::resolve::Network;
use ack_services::NetworkSettings;
use url::Url;

use crate::failure::Failure;
use crate::output;

static CHOSEN: OnceLock<NetworkSettings> = OnceLock::new();

#[derive(clap::Args)]
#[command(next_help_heading = "Network")]
pub(crate) struct Flags {
    /// Fetch documents from this host or range too, though it is not public. It can be repeated
    #[arg(long, global = true, env = "ACK_ALLOW_HOST", value_name = "HOST", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// Also trust the certificate authorities in this PEM file
    #[arg(long, global = true, env = "ACK_CA_FILE", value_name = "FILE", alias = "cacert")]
    ca_file: Option<String>,
    /// Send every request through this HTTP proxy, in place of HTTPS_PROXY
    #[arg(long, global = true, env = "ACK_PROXY", hide_env_values = true, value_name = "URL")]
    proxy: Option<String>,
    /// Reach these hosts without --proxy
    #[arg(long, global = true, env = "ACK_NO_PROXY", value_name = "HOSTS", alias = "noproxy")]
    no_proxy: Option<String>,
}

impl Flags {
    pub(crate) fn choose(self) {
        // A variable that is empty is one that is not set.
        let is_given = |text: &String| !text.trim().is_empty();
        CHOSEN.get_or_init(|| NetworkSettings {
            allow: self.allow_host.into_iter().filter(is_given).collect(),
            // Some commands change the working folder.
            ca_file: (self.ca_file.filter(is_given))
                .map(|path| std::path::absolute(&path).unwrap_or(PathBuf::from(path))),
            proxy: self.proxy.filter(is_given).map(Into::into),
            no_proxy: self.no_proxy.into_iter().filter(is_given).collect(),
        });
    }
}

/// The network of a command that a person runs. It follows the environment's proxy, as curl does.
pub(crate) fn of_user() -> Result<Network, Failure> {
    with_flags(Network::new().proxy_from_env())
}

pub(crate) fn with_flags(network: Network) -> Result<Network, Failure> {
    Ok(CHOSEN.get_or_init(Default::default).apply(network)?)
}

/// Lets the documents of servers that the user has named be fetched, wherever those are.
pub(crate) fn with_servers(
    network: Network,
    urls: impl IntoIterator<Item = Url>,
) -> Result<Network, Failure> {
    let mut origins = urls.into_iter().map(|url| url.origin()).filter(url::Origin::is_tuple);
    Ok(origins.try_fold(network, |network, origin| network.allow(&origin.ascii_serialization()))?)
}

/// A server reaches what its file says, whatever the shell that started it has set.
pub(crate) fn note_if_chosen() {
    if CHOSEN.get().is_some_and(|chosen| *chosen != NetworkSettings::default()) {
        output::note(
            "the network's flags and ACK_ variables are ignored here; use [network] in the file",
        );
    }
}
