//! The TOML file. Its top-level keys are the command's, and its tables are the services'.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use ack_axum::resolve::Network;
use ack_services::{Database, NetworkSettings, Secret, Settings};
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, Deserializer};

use crate::failure::Failure;
use crate::{party, settings_file};

const KEYS: [&str; 7] =
    ["origin", "listen", "agent", "database", "redis", "allow_loopback", "network"];

#[derive(Deserialize)]
pub(crate) struct Config {
    #[serde(deserialize_with = "origin")]
    pub(crate) origin: String,
    #[serde(default = "loopback", deserialize_with = "address")]
    pub(super) listen: SocketAddr,
    pub(super) agent: Option<PathBuf>,
    database: Option<Secret>,
    pub(super) redis: Option<Secret>,
    #[serde(default)]
    pub(super) allow_loopback: bool,
    #[serde(default, deserialize_with = "network")]
    pub(super) network: Network,
    #[serde(skip)]
    pub(super) services: Settings,
}

fn loopback() -> SocketAddr {
    ([127, 0, 0, 1], super::PORT).into()
}

fn origin<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let url = String::deserialize(deserializer)?;
    let agent = party::onlooker().and_then(|builder| Ok(builder.origin(&url).build()?));
    agent.map(|_| url).map_err(|failure| serde::de::Error::custom(failure.message))
}

fn network<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Network, D::Error> {
    NetworkSettings::deserialize(deserializer)?
        .apply(Network::new())
        .map_err(serde::de::Error::custom)
}

fn address<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    let address = String::deserialize(deserializer).ok();
    (address.and_then(|text| text.trim().replace("localhost:", "127.0.0.1:").parse().ok()))
        .ok_or_else(|| serde::de::Error::custom("`listen` looks like \"0.0.0.0:4000\""))
}

impl Config {
    /// Reads the file. Its folder becomes the working one, so that the paths in it start there.
    pub(crate) fn load(path: &Path) -> Result<Self, Failure> {
        let text = settings_file::read(path, path)?;
        settings_file::enter_folder(path)?;
        Self::parse(&text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            settings_file::mistake(path, &text, offset, &explain(error.message()))
        })
    }

    /// `#[serde(flatten)]` would lose both the places of errors and the check for unknown keys.
    fn parse(text: &str) -> Result<Self, toml::de::Error> {
        let whole = DeTable::parse(text)?;
        let span = whole.span();
        let (own, tables): (DeTable<'_>, DeTable<'_>) = (whole.into_inner().into_iter())
            .partition(|(key, _)| KEYS.contains(&key.get_ref().as_ref()));
        let part = |table| Deserializer::from(Spanned::new(span.clone(), table));
        let services = Settings::deserialize(part(tables))?;
        Ok(Self { services, ..Self::deserialize(part(own))? })
    }

    pub(crate) async fn database(&self) -> Result<Database, Failure> {
        Ok(Database::open(self.database.as_ref().map_or("ack.db", Secret::expose)).await?)
    }
}

/// serde's message, which knows nothing of the top-level keys.
fn explain(message: &str) -> String {
    let Some((found, wanted)) = message.rsplit_once(", expected ") else { return message.into() };
    match found.strip_prefix("unknown field `").map(|name| name.trim_end_matches('`')) {
        Some(name) if KEYS.contains(&name) => format!("`{name}` belongs above the first [table]"),
        Some(_) if wanted.starts_with("one of `identity`") => {
            format!("{message}, `{}`", KEYS.join("`, `"))
        }
        _ => message.into(),
    }
}
