//! What SIGHUP does.

use std::path::PathBuf;

use ack_axum::Agent;
use ack_services::Services;
use ack_services::policy::PolicyService;
use toml::{Table, Value};

use super::Config;
use crate::failure::Failure;

/// The file that a service was started from.
pub(super) struct Source {
    /// Where it is from the working folder, and what the user calls it.
    path: PathBuf,
    name: PathBuf,
    fixed: Table,
}

impl Source {
    /// Standard input cannot be read again.
    pub(super) fn of(config: &Config) -> Option<Self> {
        let path = config.name.file_name().filter(|_| config.name != *"-")?.into();
        Some(Self { path, name: config.name.clone(), fixed: fixed(config) })
    }

    /// Yields the keys that have changed and stay as they were.
    fn reload(&self, services: &Services) -> Result<Vec<String>, Failure> {
        let config = Config::read(&self.path, &self.name)?;
        services.reload(config.services.clone()).map_err(|error| config.in_file(error))?;
        for contradiction in config.contradictions()? {
            tracing::warn!("{contradiction}");
        }
        let new = fixed(&config);
        let added = new.keys().filter(|key| !self.fixed.contains_key(*key));
        let changed = self.fixed.keys().filter(|key| new.get(*key) != self.fixed.get(*key));
        Ok(changed.chain(added).cloned().collect())
    }
}

/// The file without what `Services::reload` takes from it.
fn fixed(config: &Config) -> Table {
    let mut table = config.table.clone();
    if let Some(Value::Table(payments)) = table.get_mut("payments") {
        payments.remove("operators");
        payments.remove("limits");
        if let Some(Value::Table(allowances)) = payments.get_mut("allowances") {
            allowances.remove("owners");
        }
    }
    table
}

pub(super) fn all(agent: &Agent, services: &Services, source: Option<&Source>) {
    match agent.reload() {
        Ok(()) => tracing::info!("read the service's own keys again"),
        Err(error) => tracing::error!(%error, "the service's own keys stay as they were"),
    }
    if let Some(Err(error)) = services.policy().map(PolicyService::reload) {
        tracing::error!(%error, "a policy stays as it was");
    }
    match source.map(|source| source.reload(services)) {
        None => {}
        Some(Ok(changed)) => {
            if !changed.is_empty() {
                tracing::warn!(keys = changed.join(", "), "other changes need a restart");
            }
            if services.payments().is_some() {
                tracing::info!("read the operators, limits and allowances' owners again");
            }
        }
        Some(Err(failure)) => {
            tracing::error!(cause = failure.message, "the operators and limits stay as they were");
        }
    }
}
