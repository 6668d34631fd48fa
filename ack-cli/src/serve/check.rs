//! What can be found wrong with a file without running from it.

use ack_services::{Database, Services};
use url::Url;

use super::Config;
use crate::failure::Failure;
use crate::party;

impl Config {
    /// Builds the services on a key and a database that are thrown away.
    pub(crate) async fn try_out(&self) -> Result<(), Failure> {
        let agent =
            party::onlooker()?.origin(&self.origin).network(self.network.clone()).build()?;
        let database = Database::temporary().await?;
        let services = Services::open(&agent, &database, self.services.clone()).await;
        services.map_err(|error| self.in_file(error))?.shut_down().await;
        let found = self.contradictions()?;
        if found.is_empty() {
            return Ok(());
        }
        let failure = Failure::file(&self.name, found.join("; and "));
        Err(failure.with_findings(serde_json::json!({"contradictions": found})))
    }

    /// Settings with which the services start, and then do not do what was meant.
    pub(super) fn contradictions(&self) -> Result<Vec<String>, Failure> {
        let mut found = self.services.contradictions(&self.places()?.did);
        let local = self.services.parties().into_iter().find(|(_, did)| party::is_local(did));
        if let Some((key, did)) = local.filter(|_| !self.allow_loopback) {
            found.push(format!(
                "{key} has {did}, on this machine, from which nothing is fetched; \
                 add allow_loopback = true"
            ));
        }
        let origin = Url::parse(&self.origin).ok().filter(party::is_local_url);
        let port =
            origin.filter(|url| url.scheme() == "http").and_then(|url| url.port_or_known_default());
        if let Some(port) = port
            && self.listen.ip().is_loopback()
            && ![0, port].contains(&self.listen.port())
        {
            found.push(format!(
                "origin has the port {port}, and the service listens on {}; \
                 set listen = \"127.0.0.1:{port}\"",
                self.listen
            ));
        }
        Ok(found)
    }
}
